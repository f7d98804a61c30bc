-- Plays one interleaving in one round trip. Each schema defines battery.changes and battery.settle.

CREATE EXTENSION ship_sync;
CREATE EXTENSION citext;
CREATE SCHEMA battery;
CREATE SCHEMA truths;
GRANT USAGE ON SCHEMA battery TO ship_user;

CREATE FUNCTION battery.direct(statement text) RETURNS void SECURITY DEFINER LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE statement;
END $$;

-- Gives one outcome per step, after one that holds every row. A step is a statement, a call, or a probe: a call
-- that is made and undone. A probe is made twice if it says so, which takes an upsert down both of its branches.
CREATE FUNCTION battery.play(steps json) RETURNS SETOF json LANGUAGE plpgsql AS $$
DECLARE
  step record;
  seen text[] := '{}';
  outcome json;
  failed_constraint text;
BEGIN
  SET LOCAL ROLE ship_user;
  SELECT * INTO seen, outcome FROM battery.changes(seen);
  RETURN NEXT outcome;
  FOR step IN SELECT * FROM json_to_recordset(steps) AS (statement text, name text, args text, probes integer) LOOP
    BEGIN
      IF step.statement IS NOT NULL THEN
        PERFORM battery.direct(step.statement);
      ELSE
        FOR attempt IN 1..coalesce(step.probes, 1) LOOP
          PERFORM ship.mutate(step.name, step.args::jsonb);
        END LOOP;
      END IF;
      PERFORM battery.settle();
      IF step.probes IS NOT NULL THEN
        RAISE 'Postgres took it' USING ERRCODE = 'TOOK0';
      END IF;
      SELECT * INTO seen, outcome FROM battery.changes(seen);
    EXCEPTION WHEN OTHERS THEN
      GET STACKED DIAGNOSTICS failed_constraint = CONSTRAINT_NAME;
      outcome := json_build_object('sqlstate', SQLSTATE, 'message', SQLERRM, 'constraint', failed_constraint);
    END;
    RETURN NEXT outcome;
  END LOOP;
END $$;
