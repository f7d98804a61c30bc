-- The identity, name, history and key of the captured table that $1 is, or is a partition of.
SELECT json_build_array(
  (SELECT min(id) FROM ship.shapes WHERE relation = class.oid),
  json_build_object('schema', nspname, 'name', relname),
  EXISTS (SELECT FROM ship.historied WHERE relation = class.oid),
  -- If it has the values of another table's properties, and that table has history: that table's identity.
  (SELECT min(shapes.id) FROM ship.patterns pattern JOIN ship.historied USING (relation) JOIN ship.shapes USING (relation)
   JOIN pg_class owner ON owner.oid = relation
   WHERE kind = 'properties' AND (owner.relnamespace, pattern.name || '_values') = (class.relnamespace, class.relname::text)),
  class.oid IN (SELECT sidecar FROM ship.sidecars),
  ship.column_names(class.oid, (
    SELECT conkey FROM ship.synced, pg_constraint WHERE relation = class.oid AND conrelid = class.oid AND contype = 'p')))
FROM pg_class class JOIN pg_namespace space ON space.oid = relnamespace
WHERE class.oid = coalesce(pg_partition_root($1), $1)
