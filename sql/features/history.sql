-- Declaring history, and reading it.

CREATE FUNCTION ship.history("table" regclass, allow text DEFAULT NULL) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'history_wrapper';
COMMENT ON FUNCTION ship.history IS 'Lets the readers of a synced table''s rows read their history from now on';

CREATE FUNCTION ship.drop_history("table" regclass) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'drop_history_wrapper';
COMMENT ON FUNCTION ship.drop_history IS 'Undoes ship.history';

CREATE VIEW ship.histories WITH (security_barrier) AS
SELECT relation AS "table", since, allow FROM ship.historied JOIN pg_class ON oid = relation
WHERE ship.may_inspect(current_user, relowner);

-- Only the extension calls this, as its owner and with a safe search_path.
CREATE FUNCTION ship.start_history(target regclass, guard regprocedure) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  UPDATE ship.historied SET allow = guard::text WHERE relation = target;
  IF NOT FOUND THEN
    -- A writer that is under way would go on leaving no trail.
    EXECUTE format('LOCK TABLE %s IN SHARE ROW EXCLUSIVE MODE', target);
    INSERT INTO ship.historied VALUES (target, clock_timestamp(), guard::text);
  END IF;
END $$;

-- Takes and returns the JSON that a client's fetch does.
CREATE FUNCTION ship.read_history(regclass, text) RETURNS text
  STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'read_history_wrapper';

CREATE FUNCTION ship.changes(
  "table" regclass, key anycompatible, "column" text DEFAULT NULL, before bigint DEFAULT NULL, "limit" integer DEFAULT NULL
) RETURNS TABLE (
  id bigint, at timestamptz, user_id text, role text, mutation text, action text,
  field text, old_state text, old_value jsonb, new_state text, new_value jsonb
) LANGUAGE sql AS $$
  SELECT (change ->> 'id')::bigint, (change ->> 'at')::timestamptz, change ->> 'user', change ->> 'role',
    change ->> 'mutation', change ->> 'action', name, sides #>> '{before,state}',
    nullif(sides #> '{before,value}', 'null'), sides #>> '{after,state}', nullif(sides #> '{after,value}', 'null')
  FROM ship.read_history($1,
    json_build_object('key', to_json($2) #>> '{}', 'field', $3, 'before', $4::text, 'limit', $5)::text) page,
    jsonb_array_elements(page::jsonb -> 'changes') WITH ORDINALITY changes (change, place)
  LEFT JOIN jsonb_each((change -> 'fields') || (change -> 'properties')) fields (name, sides) ON true
  ORDER BY place, name COLLATE "C"
$$;
COMMENT ON FUNCTION ship.changes IS 'A page of one row''s changes, newest first, with a row for each field';

CREATE FUNCTION ship.as_of("table" regclass, key anycompatible, at timestamptz)
RETURNS TABLE (field text, state text, value jsonb) STRICT LANGUAGE sql AS $$
  SELECT name, cell ->> 'state', nullif(cell -> 'value', 'null')
  FROM ship.read_history($1, json_build_object('key', to_json($2) #>> '{}', 'at', $3)::text) version,
    jsonb_each(nullif(version::jsonb, 'null')) fields (name, cell)
  ORDER BY name COLLATE "C"
$$;
COMMENT ON FUNCTION ship.as_of IS 'One row as it was at a time, with a row for each field';
