-- What the fanout calls. The bytea arguments and results are the types of shiprel::protocol::rpc.

CREATE FUNCTION ship.apply(bytea) RETURNS bytea
  STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'apply_wrapper';

CREATE FUNCTION ship.resync(bytea) RETURNS bytea
  STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'resync_wrapper';

CREATE FUNCTION ship.rows(bytea) RETURNS SETOF bytea
  STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'rows_wrapper';

CREATE FUNCTION ship.read(bytea) RETURNS bytea
  STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'read_wrapper';

CREATE FUNCTION ship.rerun(bytea) RETURNS bytea
  STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'rerun_wrapper';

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

-- Changes to roles and REASSIGN OWNED fire no event trigger, so the fanout compares this instead.
-- Views and SECURITY DEFINER functions read as their owners, so those count beside `role`. An owner
-- appears only if it is not the one that was checked, or each declaration would change the answer.
CREATE FUNCTION ship.role_fingerprint(role name) RETURNS text
  STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp LANGUAGE plpgsql AS $$
BEGIN
  RETURN (
    WITH owned AS MATERIALIZED (
      SELECT object, owner, ship.owner_of(object) AS present
      FROM (SELECT DISTINCT object, owner FROM ship.dependencies WHERE owner IS NOT NULL) checked)
    SELECT encode(sha256(convert_to(concat(
      ARRAY(
        SELECT (oid, rolname, rolsuper, rolbypassrls, pg_has_role(role, oid, 'USAGE')) FROM pg_roles
        WHERE rolsuper OR rolbypassrls OR pg_has_role(role, oid, 'USAGE') ORDER BY oid),
      ARRAY(SELECT (object, present) FROM owned WHERE present <> owner ORDER BY object),
      ARRAY(
        SELECT (holder.oid, held.oid) FROM pg_roles holder, pg_roles held
        WHERE holder.oid IN (SELECT present FROM owned) AND NOT holder.rolsuper
          AND held.oid <> holder.oid AND pg_has_role(holder.oid, held.oid, 'USAGE')
        ORDER BY holder.oid, held.oid)), 'UTF8')), 'hex'));
END $$;
