-- What lets a fanout start, and may hurt later.
SELECT risk
FROM (
  SELECT string_agg(DISTINCT quote_ident(pubname), ' and ') FROM pg_publication_tables
  WHERE schemaname = 'ship' AND tablename IN ('log', 'secrets') AND pubname <> 'ship_sync'
) others (publications),
LATERAL (VALUES
  (current_setting('max_slot_wal_keep_size') = '-1',
    'a fanout that hangs could hold WAL without limit. Run ALTER SYSTEM SET max_slot_wal_keep_size = ''10GB'', and reload'),
  ((SELECT count(*) FROM pg_replication_slots) >= current_setting('max_replication_slots')::int,
    'no replication slot is free for another fanout. Raise max_replication_slots, and restart Postgres'),
  ((SELECT count(*) FROM pg_stat_replication) >= current_setting('max_wal_senders')::int,
    'no WAL sender is free for another fanout. Raise max_wal_senders, and restart Postgres'),
  (current_setting('fsync') = 'off',
    'a power cut can lose confirmed writes. Run ALTER SYSTEM SET fsync = on, and reload'),
  (current_setting('synchronous_commit') = 'off',
    'a crash can lose writes that were answered. Set synchronous_commit = on for this role'),
  (current_setting('synchronous_standby_names') <> '' AND current_setting('synchronous_commit') NOT IN ('off', 'local')
    AND NOT EXISTS (
      SELECT pid FROM pg_stat_replication EXCEPT SELECT active_pid FROM pg_replication_slots WHERE slot_name LIKE 'ship\_%'),
    'no standby is connected, so writes wait and a fanout cannot start reading. Start one, or clear synchronous_standby_names'),
  (publications IS NOT NULL,
    format('publication %s also sends the log and the keys of ship_sync. That is right for moving the database. '
      'For change data capture, publish FOR TABLES IN SCHEMA instead, or leave schema ship out in the consumer', publications)),
  (current_setting('is_superuser') = 'on',
    'this role is a superuser. Run the fanout as a role that has only REPLICATION and ship_fanout')
) checks (is_found, risk)
WHERE is_found
