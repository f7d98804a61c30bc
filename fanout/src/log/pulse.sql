SELECT
  pg_current_snapshot()::text AS snapshot,
  ship.role_fingerprint($1) || ship.role_fingerprint('ship_guest') AS fingerprint,
  CASE
    WHEN NOT ship.is_published() THEN 'the publication ship_sync no longer has the log'
    WHEN current_setting('synchronous_standby_names') LIKE '%*%' THEN 'synchronous_standby_names has changed'
  END AS problem,
  retained_wal_bytes
FROM ship.slots
