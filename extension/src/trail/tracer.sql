-- The identity, name, history and key of the captured table that $1 is, or is a partition of.
SELECT json_build_array(
  (SELECT min(id) FROM ship.shapes WHERE relation = class.oid),
  json_build_object('schema', nspname, 'name', relname),
  EXISTS (SELECT FROM ship.historied WHERE relation = class.oid),
  ARRAY(
    SELECT attname FROM ship.synced, pg_constraint, unnest(conkey) WITH ORDINALITY part (number, place), pg_attribute
    WHERE relation = class.oid AND conrelid = class.oid AND contype = 'p' AND (attrelid, attnum) = (class.oid, number)
    ORDER BY place))
FROM pg_class class JOIN pg_namespace space ON space.oid = relnamespace
WHERE class.oid = coalesce(pg_partition_root($1), $1)
