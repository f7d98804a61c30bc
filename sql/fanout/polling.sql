-- How a node reads the log while Postgres is still making its replication slot.

CREATE FUNCTION ship.unsealed(bytea) RETURNS bytea
  STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'unsealed_wrapper';

CREATE FUNCTION ship.next_log_id() RETURNS bigint
  SECURITY DEFINER SET search_path = pg_catalog, pg_temp
  RETURN (SELECT last_value + is_called::int FROM ship.log_id);

-- The rows whose ids are in these half-open ranges, by transaction. A writer inserts its last row while it still has
-- its locks, so transactions that touch the same row come in the order of their commits.
CREATE FUNCTION ship.read_log(starts bigint[], ends bigint[]) RETURNS TABLE (id bigint, xid bigint, facts bytea)
  STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off
BEGIN ATOMIC
  SELECT log.id, log.xid::text::bigint, ship.unsealed(log.facts)
  FROM unnest(starts, ends) wanted (first, past),
    LATERAL (SELECT * FROM ship.log WHERE log.id >= first AND log.id < past OFFSET 0) log
  ORDER BY max(log.id) OVER (PARTITION BY log.xid), log.id;
END;
