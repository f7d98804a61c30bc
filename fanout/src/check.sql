-- The first reason why a fanout of version $2 cannot serve role $1 here with pre-request function $3, or NULL.
SELECT CASE
  WHEN extension.oid IS NULL THEN
    format('database %I has no ship_sync extension. Run CREATE EXTENSION ship_sync', current_database())
  WHEN extension.extversion <> $2::text THEN
    format('the ship_sync extension is version %s, and this ship is %s. Run the same release of both', extension.extversion, $2)
  WHEN current_setting('wal_level') <> 'logical' THEN
    format('wal_level is %s. Run ALTER SYSTEM SET wal_level = logical, and restart Postgres', current_setting('wal_level'))
  WHEN pg_is_in_recovery() THEN
    'this server is a standby. Point DATABASE_URL at the primary'
  WHEN NOT (login.rolsuper OR login.rolreplication) THEN
    format('role %1$I cannot read the log. Run ALTER ROLE %1$I REPLICATION', login.rolname)
  WHEN NOT pg_has_role('ship_fanout', 'USAGE') THEN
    format('role %1$I cannot call the extension. Run GRANT ship_fanout TO %1$I', login.rolname)
  WHEN worker.oid IS NULL THEN
    format('role %I, which SHIP_ROLE names, does not exist', $1::text)
  WHEN worker.rolsuper OR worker.rolbypassrls THEN
    format('role %I bypasses row security. Set SHIP_ROLE to one that does not', $1)
  WHEN NOT pg_has_role(worker.oid, 'MEMBER') THEN
    format('role %1$I cannot act as %2$I. Run GRANT %2$I TO %1$I', login.rolname, $1)
  WHEN $3::text IS NOT NULL AND to_regprocedure($3 || '()') IS NULL THEN
    format('function %s(), which SHIP_PRE_REQUEST names, does not exist', $3)
  WHEN NOT has_function_privilege(worker.oid, to_regprocedure($3 || '()'), 'EXECUTE') THEN
    format('role %1$I cannot run SHIP_PRE_REQUEST. Run GRANT EXECUTE ON FUNCTION %2$s() TO %1$I', $1, $3)
END
FROM pg_roles login
LEFT JOIN pg_roles worker ON worker.rolname = $1::text
LEFT JOIN pg_extension extension ON extension.extname = 'ship_sync'
WHERE login.rolname = current_user
