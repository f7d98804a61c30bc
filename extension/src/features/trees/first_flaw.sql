-- Describes one row that has no place in the tree. Rows in or under a cycle are those that no root leads to.
WITH RECURSIVE reached AS (
  SELECT id, scope, 1 AS level, false AS strays FROM $nodes WHERE up IS NULL
  UNION ALL
  SELECT child.id, child.scope, level + 1, child.scope IS DISTINCT FROM reached.scope
  FROM reached, LATERAL (SELECT node.id, node.scope FROM $nodes WHERE up = reached.id OFFSET 0) child
)
SELECT format('The row with key %s has a parent in another scope.', id) FROM reached WHERE strays
UNION ALL
SELECT format('The row with key %s is more than $limit levels deep.', id) FROM reached WHERE level > $limit
UNION ALL
SELECT format('The row with key %s is in or under a cycle, or under a missing parent.', id)
FROM (SELECT id FROM $nodes EXCEPT SELECT id FROM reached) lost
LIMIT 1
