SELECT
  pg_current_snapshot()::text AS snapshot,
  ship.role_fingerprint($1) || ship.role_fingerprint('ship_guest') AS fingerprint,
  ship.is_published(),
  retained_wal_bytes
FROM ship.slots
