-- Vouching for triggers.

CREATE TABLE ship.vouched (
  relation   regclass REFERENCES ship.synced ON DELETE CASCADE,
  name       text,
  -- What ship.trigger_digest said of the definition that is vouched for.
  digest     bytea,
  -- The next definition is vouched for too.
  in_advance boolean NOT NULL,
  PRIMARY KEY (relation, name)
);
SELECT pg_extension_config_dump('ship.vouched', '');

CREATE FUNCTION ship.vouch("table" regclass, trigger text, in_advance boolean DEFAULT false) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'vouch_wrapper';
COMMENT ON FUNCTION ship.vouch IS 'Says that a trigger refuses nothing, and changes only the columns in server_fills';

CREATE FUNCTION ship.drop_vouch("table" regclass, trigger text) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'drop_vouch_wrapper';
COMMENT ON FUNCTION ship.drop_vouch IS 'Undoes ship.vouch';

CREATE VIEW ship.vouches WITH (security_barrier) AS
SELECT relation AS "table", name AS trigger, in_advance FROM ship.vouched JOIN pg_class ON oid = relation
WHERE ship.may_inspect(current_user, relowner);

-- Only the extension uses the rest, as its owner and with a safe search_path.

-- The triggers that may refuse or change a write. That of pg_repack only copies it.
CREATE VIEW ship.user_triggers AS
SELECT oid, tgrelid, tgname, tgfoid, tgtype, tgenabled, tgconstraint, tgattr, tgargs, xmin AS made_in
FROM pg_trigger, (SELECT) read_only
WHERE NOT tgisinternal AND tgfoid NOT IN (
  SELECT objid FROM pg_extension JOIN pg_depend ON (refclassid, refobjid) = (pg_extension.tableoid, pg_extension.oid)
  WHERE extname = 'pg_repack' AND (classid, deptype) = ('pg_proc'::regclass, 'e')
) AND (SELECT pronamespace FROM pg_proc WHERE oid = tgfoid) <> 'ship'::regnamespace;

-- Tells one definition of a trigger and its function from another, or is null if there is no such trigger. It holds no
-- oid, so a restore keeps it.
CREATE FUNCTION ship.trigger_digest(target regclass, name text) RETURNS bytea
STABLE LANGUAGE plpgsql SET TimeZone = 'UTC' SET DateStyle = 'ISO' SET IntervalStyle = 'postgres' AS $$
BEGIN
  RETURN (
    SELECT sha256(convert_to(string_agg(DISTINCT definition, '' ORDER BY definition), 'UTF8'))
    FROM ship.user_triggers hook JOIN pg_proc proc ON proc.oid = tgfoid, LATERAL (
      SELECT json_build_array(
        tgtype, encode(tgargs, 'hex'), cardinality(tgattr::smallint[]), prosrc, probin, proconfig, prosecdef,
        substring(pg_get_triggerdef(hook.oid) FROM ' WHEN \((.*)\) EXECUTE FUNCTION '))::text COLLATE "C"
    ) described (definition)
    WHERE tgrelid = ANY (ship.family(target)) AND tgname = trigger_digest.name::name);
END $$;

-- Whether this transaction has made or changed a trigger or its function, which an error would take back.
CREATE FUNCTION ship.is_new_trigger(target regclass, name text) RETURNS boolean STABLE LANGUAGE plpgsql AS $$
BEGIN
  RETURN EXISTS (
    SELECT FROM ship.user_triggers JOIN pg_proc proc ON proc.oid = tgfoid
    WHERE tgrelid = ANY (ship.family(target)) AND tgname = is_new_trigger.name::name
      AND least(age(made_in), age(proc.xmin)) <= 0);
END $$;

-- Ends the vouches of triggers that have changed or gone, and has a vouch in advance take the new definition.
-- Returns the functions of the triggers that are still vouched for.
CREATE FUNCTION ship.follow_triggers(target regclass) RETURNS SETOF oid LANGUAGE plpgsql AS $$
BEGIN
  UPDATE ship.vouched SET digest = ship.trigger_digest(target, name), in_advance = false
  WHERE relation = target AND in_advance AND ship.trigger_digest(target, name) <> coalesce(digest, '');
  DELETE FROM ship.vouched
  WHERE relation = target AND NOT in_advance AND digest IS DISTINCT FROM ship.trigger_digest(target, name);
  RETURN QUERY SELECT tgfoid FROM ship.vouched
  JOIN ship.user_triggers ON tgrelid = ANY (ship.family(target)) AND tgname = name::name WHERE relation = target;
END $$;

-- Vouches by name for the triggers that a declaration in format 1 vouched for. Returns whether there was any.
CREATE FUNCTION ship.carry_vouches_over() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO ship.vouched
  SELECT DISTINCT relation, tgname, ship.trigger_digest(relation, tgname), false
  FROM ship.synced JOIN ship.user_triggers ON tgrelid = ANY (ship.family(relation))
  WHERE format = 1 AND server_fills IS NOT NULL AND tgconstraint = 0 ON CONFLICT DO NOTHING;
  UPDATE ship.synced SET format = 2 WHERE format = 1;
  RETURN FOUND;
END $$;
