-- The synced table $1, and its shapes from the oldest. A document's edits have no past but themselves.
SELECT json_build_array(
  json_build_object(
    'id', (SELECT min(id) FROM ship.shapes WHERE relation = $1),
    'trash', soft_delete,
    'filled', server_fills || ARRAY(
      SELECT attname::text COLLATE "default" FROM pg_attribute WHERE attrelid = $1 AND attgenerated <> ''),
    'actions', ARRAY(
      SELECT json_build_object(
        'parent', (SELECT min(id) FROM ship.shapes WHERE relation = confrelid), 'is_cascade', confdeltype = 'c',
        'columns', ship.column_names(conrelid, conkey), 'parent_columns', ship.column_names(confrelid, confkey))
      FROM pg_constraint JOIN ship.synced ON relation = confrelid
      WHERE conrelid = $1 AND contype = 'f' AND conparentid = 0 AND confdeltype NOT IN ('a', 'r'))),
  ARRAY(SELECT json_build_array(id, present, synced) FROM ship.shapes WHERE relation = $1 ORDER BY id))
FROM ship.synced declared WHERE relation = $1 AND relation NOT IN (SELECT sidecar FROM ship.sidecars)
