-- The row triggers that a declaration calls for.

CREATE TYPE ship.wanted_trigger AS (name text, event text, condition text, argument text);

-- Leaves a table with these triggers of a function, enabled, and no others. One is made anew if its
-- argument differs. Only the extension calls it, as its owner and with a safe search_path.
CREATE FUNCTION ship.settle_triggers(target regclass, function regproc, triggers ship.wanted_trigger[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  due record;
BEGIN
  FOR due IN
    WITH present AS (
      SELECT tgname::text COLLATE "default" AS name, tgenabled, tgargs FROM pg_trigger
      WHERE (tgrelid, tgfoid) = (target, function))
    -- A full join needs methods that the caller turns off.
    SELECT * FROM (SELECT name FROM unnest(triggers) UNION SELECT name FROM present) named
    LEFT JOIN unnest(triggers) wanted USING (name) LEFT JOIN present USING (name)
    WHERE (tgenabled IN ('O', 'A') AND tgargs = convert_to(argument, getdatabaseencoding()) || '\x00'::bytea) IS NOT TRUE
  LOOP
    IF due.tgenabled IS NOT NULL THEN
      EXECUTE format('DROP TRIGGER %I ON %s', due.name, target);
    END IF;
    IF due.event IS NOT NULL THEN
      EXECUTE format('CREATE TRIGGER %I AFTER %s ON %s FOR EACH ROW WHEN (%s) EXECUTE FUNCTION %s(%L)',
        due.name, due.event, target, due.condition, function, due.argument);
    END IF;
  END LOOP;
END $$;
