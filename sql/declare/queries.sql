-- Declaring reads.

CREATE FUNCTION ship.live(
  function text, include text[] DEFAULT '{}', strategy text DEFAULT NULL, every interval DEFAULT NULL,
  security_definer boolean DEFAULT false
) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'live_wrapper';
COMMENT ON FUNCTION ship.live IS 'Lets clients subscribe to an SQL function';

CREATE FUNCTION ship.drop_live(function text) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'drop_live_wrapper';
COMMENT ON FUNCTION ship.drop_live IS 'Undoes ship.live, and keeps the function';

CREATE FUNCTION ship.query(function text, security_definer boolean DEFAULT false) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'query_wrapper';
COMMENT ON FUNCTION ship.query IS 'Lets clients run a read-only function once, on request';

CREATE FUNCTION ship.drop_query(function text) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'drop_query_wrapper';
COMMENT ON FUNCTION ship.drop_query IS 'Undoes ship.query, and keeps the function';

CREATE VIEW ship.queries WITH (security_barrier) AS
SELECT name, function::regprocedure::text AS function, purpose = 'live' AS is_live,
  ARRAY(SELECT jsonb_array_elements_text(options -> 'include')) AS include,
  (options ->> 'security_definer')::boolean IS TRUE AS security_definer,
  options ->> 'chosen' AS strategy, ARRAY(SELECT jsonb_array_elements_text(options -> 'reasons')) AS reasons,
  (options ->> 'every_ms')::bigint * interval '1 millisecond' AS every
FROM ship.declared_functions WHERE purpose IN ('live', 'query') AND ship.may_inspect(current_user, owner);
