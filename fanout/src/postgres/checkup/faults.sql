-- Each reason why a fanout of version $2 cannot serve role $1 here with pre-request function $3.
SELECT fault
FROM pg_roles login
LEFT JOIN pg_roles worker ON worker.rolname = $1::text
LEFT JOIN pg_roles fanout ON fanout.rolname = 'ship_fanout'
LEFT JOIN pg_extension extension ON extension.extname = 'ship_sync',
LATERAL (VALUES
  (extension.oid IS NULL,
    format('database %I has no ship_sync extension. %s CREATE EXTENSION ship_sync', current_database(),
      CASE WHEN EXISTS (SELECT FROM pg_available_extensions WHERE name = 'ship_sync') THEN 'Run'
        ELSE 'Install its files on the server, then run' END)),
  (extension.extversion <> $2::text,
    format('the ship_sync extension is version %s, and this ship is %s. Install the same release of both, and run '
      'ALTER EXTENSION ship_sync UPDATE', extension.extversion, $2)),
  (current_setting('wal_level') <> 'logical',
    format('wal_level is %s. Run ALTER SYSTEM SET wal_level = logical, and restart Postgres', current_setting('wal_level'))),
  (pg_is_in_recovery(),
    'this server is a standby. Point DATABASE_URL at the primary, or name both'),
  (NOT (login.rolsuper OR login.rolreplication),
    format('role %1$I cannot read the log. Run ALTER ROLE %1$I REPLICATION', login.rolname)),
  (NOT pg_has_role(fanout.oid, 'USAGE'),
    format('role %1$I cannot call the extension. Run GRANT ship_fanout TO %1$I', login.rolname)),
  (worker.oid IS NULL AND extension.oid IS NOT NULL,
    format('role %I, which SHIP_ROLE names, does not exist', $1::text)),
  (worker.rolsuper OR worker.rolbypassrls,
    format('role %I bypasses row security. Set SHIP_ROLE to one that does not', $1)),
  (pg_has_role(fanout.oid, 'USAGE') AND NOT pg_has_role(worker.oid, 'MEMBER'),
    format('role %1$I cannot act as %2$I. Run GRANT %2$I TO %1$I', login.rolname, $1)),
  ($3::text IS NOT NULL AND to_regprocedure($3 || '()') IS NULL,
    format('function %s(), which SHIP_PRE_REQUEST names, does not exist', $3)),
  (NOT has_function_privilege(worker.oid, to_regprocedure($3 || '()'), 'EXECUTE'),
    format('role %1$I cannot run SHIP_PRE_REQUEST. Run GRANT EXECUTE ON FUNCTION %2$s() TO %1$I', $1, $3))
) checks (is_found, fault)
WHERE login.rolname = current_user AND is_found
