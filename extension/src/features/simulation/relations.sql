-- The synced tables and those that their shorthands read, each with what its invariants do not say.
SELECT json_build_object(
  'oid', member::oid,
  'on_delete', (
    SELECT coalesce(json_object_agg(conname, confdeltype), '{}') FROM pg_constraint
    WHERE conrelid = member AND contype = 'f'),
  'plain_uniques', ARRAY(
    SELECT relname FROM pg_index JOIN pg_class ON oid = indexrelid
    WHERE indrelid = member AND indisunique AND indexprs IS NULL AND indpred IS NULL),
  'shorthands', ARRAY(
    SELECT json_build_object(
      'kind', kind, 'is_own', relation = member, 'own_column', own_column,
      'other', other::oid, 'other_column', other_column, 'user_column', user_column)
    FROM ship.shorthands WHERE relation = member OR (other, kind) = (member, 'members') ORDER BY relation::text, kind))
FROM (SELECT relation FROM ship.synced UNION SELECT other FROM ship.shorthands WHERE other IS NOT NULL) listed (member)
ORDER BY member::text COLLATE "C"
