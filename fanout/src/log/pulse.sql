SELECT
  pg_current_snapshot()::text AS snapshot,
  ship.role_fingerprint($1) || ship.role_fingerprint('ship_guest') AS fingerprint,
  CASE
    WHEN NOT ship.is_published() THEN 'the publication ship_sync no longer has the log'
    -- Postgres would take our acknowledgements for a standby's, and call commits safe that are not.
    WHEN current_setting('synchronous_standby_names') LIKE '%*%' THEN
      'synchronous_standby_names has *, which would count the fanout as a standby. Name the standbys instead'
  END AS problem
