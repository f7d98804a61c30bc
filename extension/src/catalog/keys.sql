-- How to compare values with the primary key of table $1, and with the targets of its foreign keys to synced tables.
WITH part AS NOT MATERIALIZED (
  SELECT attnum, operator.oid AS operator, jsonb_build_object(
    'name', attname, 'type_sql', format_type(atttypid, atttypmod),
    'equals', format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname)) AS json
  FROM pg_attribute, pg_operator operator WHERE attrelid = $1
)
SELECT json_build_object(
  'primary', ARRAY(
    SELECT json FROM pg_index
    CROSS JOIN unnest(indkey::smallint[], indclass::oid[]) WITH ORDINALITY key (number, class, place)
    JOIN pg_opclass ON pg_opclass.oid = class
    JOIN pg_amop ON (amopfamily, amoplefttype, amoprighttype, amopstrategy) = (opcfamily, opcintype, opcintype, 3)
    JOIN part ON (attnum, operator) = (number, amopopr)
    WHERE indrelid = $1 AND indisprimary ORDER BY place),
  'foreign', ARRAY(
    SELECT json_build_object(
      'name', conname, 'parent', confrelid, 'is_deferred', condeferred,
      'parts', ARRAY(
        SELECT json_build_array(json, (SELECT attname FROM pg_attribute WHERE (attrelid, attnum) = (confrelid, its)))
        FROM unnest(conkey, confkey, conpfeqop) WITH ORDINALITY key (own, its, equality, place)
        JOIN part ON (attnum, operator) = (own, equality) ORDER BY place))
    FROM pg_constraint
    WHERE conrelid = $1 AND contype = 'f' AND conparentid = 0
      AND EXISTS (SELECT FROM ship.synced WHERE relation = confrelid)
    ORDER BY conname))
