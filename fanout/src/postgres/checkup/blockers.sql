-- The oldest prepared transactions in this database: a node that starts waits for them.
SELECT string_agg(format('prepared transaction %L', gid), ', ')
FROM (SELECT gid FROM pg_prepared_xacts WHERE database = current_database() ORDER BY prepared LIMIT 3) oldest
