-- The foreign keys from or to table $1 that $2 names: by a column, by the other table, or by the constraint.
SELECT json_build_object(
  'name', name, 'constraint', conname, 'other', other, 'on', pairs, 'is_backward', is_backward, 'is_exact', is_exact)
FROM (
  SELECT conname, confrelid, conkey, confkey, false FROM pg_constraint
  WHERE conrelid = $1 AND contype = 'f' AND conparentid = 0
  UNION ALL
  SELECT conname, conrelid, confkey, conkey, true FROM pg_constraint
  WHERE oid IN (SELECT objid FROM pg_depend WHERE (refclassid, refobjid, classid) = ('pg_class'::regclass, $1, 'pg_constraint'::regclass))
    AND confrelid = $1 AND contype = 'f' AND conparentid = 0
) link (conname, other, ours, theirs, is_backward),
LATERAL (
  SELECT json_agg(json_build_array(own.attname, its.attname) ORDER BY place) AS pairs, array_agg(own.attname) AS columns,
    NOT EXISTS (
      SELECT FROM pg_collation
      WHERE oid = ANY (array_agg(own.attcollation) || array_agg(its.attcollation)) AND NOT collisdeterministic) AS is_exact
  FROM unnest(ours, theirs) WITH ORDINALITY pair (own_number, its_number, place)
  JOIN pg_attribute own ON (own.attrelid, own.attnum) = ($1, own_number)
  JOIN pg_attribute its ON (its.attrelid, its.attnum) = (other, its_number)) key,
LATERAL (
  SELECT name FROM unnest(CASE
    WHEN NOT is_backward THEN columns || conname
    -- A key from a table to itself is followed forward by the constraint's name.
    ELSE ARRAY(SELECT relname FROM pg_class WHERE oid = other) || nullif(conname, CASE WHEN other = $1 THEN conname END)
  END) name
  WHERE lower(name) = lower($2 COLLATE "C") LIMIT 1) named
ORDER BY conname
