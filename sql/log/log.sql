-- The roles, and the log that every committed write is captured into.

DO $$
DECLARE
  role text;
BEGIN
  IF current_setting('server_encoding') <> 'UTF8' THEN
    RAISE 'ship_sync needs a UTF8 database, and this one is %', current_setting('server_encoding')
      USING ERRCODE = 'feature_not_supported', HINT = 'Create the database with ENCODING ''UTF8''.';
  END IF;

  -- The owner of the schema could replace any of its functions, which run as a superuser.
  IF NOT (SELECT rolsuper FROM pg_namespace JOIN pg_roles ON pg_roles.oid = nspowner WHERE nspname = 'ship') THEN
    RAISE 'schema "ship" exists, and its owner is not a superuser'
      USING ERRCODE = 'insufficient_privilege', HINT = 'Rename that schema or drop it, and the extension makes its own.';
  END IF;

  -- Roles belong to the cluster, so another database may have made them, or be making them now.
  FOREACH role IN ARRAY ARRAY['ship_user', 'ship_guest', 'ship_fanout'] LOOP
    BEGIN
      EXECUTE format('CREATE ROLE %I NOLOGIN', role);
      IF role = 'ship_fanout' THEN
        GRANT ship_user, ship_guest TO ship_fanout;
      END IF;
    EXCEPTION WHEN duplicate_object OR unique_violation THEN
      NULL;
    END;
  END LOOP;
END $$;

CREATE FUNCTION ship.user_id() RETURNS text
  STABLE PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'user_id_wrapper';
COMMENT ON FUNCTION ship.user_id IS 'The "sub" claim of the caller''s token, or NULL';

CREATE FUNCTION ship.share_token() RETURNS text
  STABLE PARALLEL SAFE
  RETURN nullif(current_setting('request.share_token', true), '');
COMMENT ON FUNCTION ship.share_token IS 'The token of the share link that the caller presents, or NULL';

CREATE SEQUENCE ship.log_id;
CREATE TABLE ship.log (
  id    bigint PRIMARY KEY DEFAULT nextval('ship.log_id'),
  xid   xid8 NOT NULL DEFAULT pg_current_xact_id(),
  -- A writer still holds its locks at this time, so each row's changes are in its order.
  at    timestamptz NOT NULL DEFAULT clock_timestamp(),
  -- A format byte, then facts in postcard. The fanout reads this as the last column.
  facts bytea NOT NULL
);
-- The default compression would cost writers more than all the rest of capture.
ALTER TABLE ship.log ALTER facts SET STORAGE EXTERNAL;
-- Statistics would keep samples, where row security does not reach.
ALTER TABLE ship.log ALTER facts SET STATISTICS 0;
SELECT pg_extension_config_dump('ship.log', '');
SELECT pg_extension_config_dump('ship.log_id', '');

-- Serves as both AFTER INSERT OR UPDATE OR DELETE FOR EACH ROW, and AFTER TRUNCATE.
CREATE FUNCTION ship.capture() RETURNS trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'capture_wrapper';
