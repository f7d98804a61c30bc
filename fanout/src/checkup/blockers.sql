-- The oldest write transactions, in any database: a new slot waits for them.
SELECT string_agg(blocker, ', ')
FROM (
  SELECT format('process %s in database %I', pid, datname), age(backend_xid)
  FROM pg_stat_activity WHERE backend_xid IS NOT NULL AND datname IS NOT NULL
  UNION ALL
  SELECT format('prepared transaction %L in database %I', gid, database), age(transaction)
  FROM pg_prepared_xacts
  ORDER BY 2 DESC LIMIT 3
) oldest (blocker)
