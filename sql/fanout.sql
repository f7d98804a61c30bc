-- What the fanout calls. The bytea arguments and results are the types of shiprel::rpc.

CREATE FUNCTION ship.apply(bytea) RETURNS bytea
  STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'apply_wrapper';

CREATE FUNCTION ship.join(bytea) RETURNS bytea
  STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'join_wrapper';

CREATE FUNCTION ship.rows(bytea) RETURNS SETOF bytea
  STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'rows_wrapper';

CREATE FUNCTION ship.fetch(bytea) RETURNS bytea
  STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'fetch_wrapper';

CREATE FUNCTION ship.barrier(bytea) RETURNS void
  STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'barrier_wrapper';

CREATE FUNCTION ship.is_published() RETURNS boolean
  STABLE
  RETURN EXISTS (
    SELECT FROM pg_publication publication JOIN pg_publication_rel member ON member.prpubid = publication.oid
    WHERE pubname = 'ship_sync' AND pubinsert AND prrelid = 'ship.log'::regclass);

-- A restore brings the publication back without its table, so each fanout calls this as it starts.
CREATE FUNCTION ship.publish() RETURNS void
  SECURITY DEFINER SET search_path = pg_catalog, pg_temp LANGUAGE plpgsql AS $$
BEGIN
  IF ship.is_published() THEN
    RETURN;
  END IF;
  LOCK ship.log IN SHARE UPDATE EXCLUSIVE MODE;
  IF NOT ship.is_published() THEN
    DROP PUBLICATION IF EXISTS ship_sync;
    CREATE PUBLICATION ship_sync FOR TABLE ship.log WITH (publish = 'insert');
  END IF;
END $$;

-- Changes to roles fire no event trigger, so the fanout compares this instead.
CREATE FUNCTION ship.role_fingerprint(role name) RETURNS text
  STABLE
  RETURN (
    SELECT string_agg((held.oid, held.rolname, held.rolsuper, held.rolbypassrls)::text, '' ORDER BY held.oid)
    FROM pg_roles held WHERE pg_has_role(role, held.oid, 'USAGE'));

REVOKE ALL ON FUNCTION ship.apply, ship.join, ship.rows, ship.fetch, ship.barrier, ship.publish FROM PUBLIC;
GRANT EXECUTE ON FUNCTION ship.apply, ship.join, ship.rows, ship.fetch, ship.barrier, ship.publish TO ship_fanout;
