-- The oldest write transactions, in this database: a node that starts waits for them.
SELECT string_agg(blocker, ', ')
FROM (
  SELECT format('process %s in database %I', pid, datname), age(backend_xid)
  FROM pg_stat_activity WHERE backend_xid IS NOT NULL AND datname = current_database()
  UNION ALL
  SELECT format('prepared transaction %L in database %I', gid, database), age(transaction)
  FROM pg_prepared_xacts WHERE database = current_database()
  ORDER BY 2 DESC LIMIT 3
) oldest (blocker)
