SELECT json_build_object(
  'name', format('%s.%I', pronamespace::regnamespace, proname),
  'is_variadic', provariadic <> 0,
  'relation', nullif(typrelid, 0),
  'columns', ARRAY(
    SELECT json_build_array(name, type, modifier) FROM (
      SELECT attname::text COLLATE "default", atttypid, atttypmod, attnum::bigint FROM pg_attribute
      WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped
      UNION ALL
      SELECT coalesce(nullif(name, ''), 'column' || place), type, -1, place
      FROM unnest(proargnames, proallargtypes, proargmodes) WITH ORDINALITY argument (name, type, mode, place)
      -- A lone OUT parameter is a bare value, but the lone column of a TABLE keeps its name.
      WHERE typrelid = 0 AND (mode = 't' OR (mode IN ('o', 'b') AND prorettype = 'record'::regtype))
    ) result (name, type, modifier, place) ORDER BY place))
FROM pg_proc proc JOIN pg_type ON pg_type.oid = prorettype
WHERE proc.oid = $1
