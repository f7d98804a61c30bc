-- What a DBA watches.

-- Each node reads this once a second, so it leaves the log alone.
CREATE VIEW ship.slots AS
SELECT count(*) AS readers, coalesce(max(wal_end - restart_lsn), 0)::bigint AS retained_wal_bytes,
  coalesce(max(wal_end - confirmed_flush_lsn), 0)::bigint AS unread_wal_bytes
FROM pg_replication_slots, LATERAL (SELECT CASE WHEN NOT pg_is_in_recovery() THEN pg_current_wal_lsn() END AS wal_end) wal
WHERE database = current_database() AND temporary AND slot_name LIKE 'ship\_%';

CREATE VIEW ship.status AS
SELECT
  (SELECT extversion FROM pg_extension WHERE extname = 'ship_sync') AS version,
  readers, retained_wal_bytes, unread_wal_bytes,
  pg_total_relation_size('ship.log') AS log_bytes,
  (SELECT at FROM ship.log ORDER BY id LIMIT 1) AS oldest_change,
  (SELECT at FROM ship.log ORDER BY id DESC LIMIT 1) AS latest_change
FROM ship.slots;
COMMENT ON VIEW ship.status IS 'The readers of the log, the WAL that they hold, and the size of the log';
