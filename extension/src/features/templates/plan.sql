-- What a fork by role $2 needs to know of table $1.
WITH keys AS NOT MATERIALIZED (
  SELECT conname, conrelid, confrelid, conkey, confkey, CASE
    WHEN conrelid = confrelid THEN confdeltype = 'c' OR names = ARRAY(
      SELECT parent FROM ship.hierarchies WHERE relation = conrelid)
    WHEN EXISTS (SELECT FROM ship.shorthands WHERE relation = conrelid AND kind IN ('via', 'owner')) THEN names = ARRAY(
      SELECT own_column FROM ship.shorthands WHERE (relation, kind, other) = (conrelid, 'via', confrelid))
    ELSE confdeltype = 'c' OR EXISTS (
      SELECT FROM ship.needs WHERE (reader, relation) = (conrelid, conrelid) AND columns @> names)
    END AS is_under
  FROM pg_constraint, LATERAL (
    SELECT ARRAY(SELECT attname::text COLLATE "default" FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY (conkey))
  ) own (names)
  WHERE contype = 'f' AND conparentid = 0
)
SELECT json_build_object(
  'foreign', ARRAY(
    SELECT json_build_object('parent', confrelid, 'is_under', is_under, 'on', ARRAY(
      SELECT json_build_array(
        (SELECT attname FROM pg_attribute WHERE (attrelid, attnum) = (conrelid, own)),
        (SELECT attname FROM pg_attribute WHERE (attrelid, attnum) = (confrelid, its)))
      FROM unnest(conkey, confkey) pair (own, its)))
    FROM keys WHERE conrelid = $1 ORDER BY conname),
  'children', ARRAY(
    SELECT conrelid FROM keys JOIN ship.synced ON relation = conrelid
    WHERE conrelid IN (SELECT conrelid FROM ship.referrers($1)) AND confrelid = $1 AND is_under
      AND has_any_column_privilege($2, conrelid, 'SELECT') AND has_any_column_privilege($2, conrelid, 'INSERT')
      AND NOT ship.is_members_list(conrelid)
    ORDER BY conrelid::regclass::text COLLATE "C"),
  'deciders', ARRAY(SELECT relation FROM ship.needs WHERE reader = $1),
  'columns', ARRAY(
    SELECT json_build_object(
      'name', attname, 'type_sql', format_type(atttypid, -1), 'limited_type_sql', format_type(atttypid, atttypmod),
      'may_insert', has_column_privilege($2, $1, attnum, 'INSERT'),
      'is_owner', EXISTS (SELECT FROM ship.shorthands WHERE (relation, kind, own_column) = ($1, 'owner', attname::text)),
      'is_unique', EXISTS (
        SELECT FROM pg_index WHERE indrelid = $1 AND indisunique AND NOT indisprimary AND (indnkeyatts, indkey[0]) = (1, attnum)
          AND coalesce(pg_get_expr(indpred, indrelid) = format('(%I IS NOT NULL)', attname), true)),
      'default_sql', CASE WHEN attidentity <> '' THEN format('pg_catalog.nextval(%L)', pg_get_serial_sequence($1::regclass::text, attname))
        ELSE coalesce(pg_get_expr(adbin, adrelid), pg_get_expr(typdefaultbin, 0), 'NULL') END)
    FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped AND has_column_privilege($2, $1, attnum, 'SELECT')
    ORDER BY attnum))
