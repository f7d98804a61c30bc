-- A table that the dump left empty gets the rows that the schema file gave it.
DO $$
DECLARE
  kept record;
BEGIN
  FOR kept IN TABLE pg_temp.schema_rows LOOP
    EXECUTE format(
      'INSERT INTO %1$s (%2$s) OVERRIDING SYSTEM VALUE SELECT %2$s FROM %3$s WHERE NOT EXISTS (SELECT FROM ONLY %1$s)',
      kept.target, kept.columns, kept.saved);
  END LOOP;
END
$$;

-- Foreign keys were off during the copy, and the new schema may have one that the rows break.
DO $$
DECLARE
  key record;
  is_broken boolean;
BEGIN
  FOR key IN
    SELECT conname, conrelid::regclass AS child, confrelid::regclass AS parent,
      (SELECT CASE relkind WHEN 'r' THEN 'ONLY' END FROM pg_class WHERE oid = conrelid) AS scope,
      string_agg(format('child.%I', own.attname), ', ') AS columns,
      string_agg(
        format('parent.%I OPERATOR(%s.%s) child.%I', theirs.attname, oprnamespace::regnamespace, oprname, own.attname),
        ' AND ') AS condition
    FROM pg_constraint, unnest(conkey, confkey, conpfeqop) pair (own_number, their_number, operator),
      pg_attribute own, pg_attribute theirs, pg_operator
    WHERE contype = 'f' AND convalidated AND conparentid = 0 AND pg_operator.oid = pair.operator
      AND (own.attrelid, own.attnum) = (conrelid, own_number) AND (theirs.attrelid, theirs.attnum) = (confrelid, their_number)
    GROUP BY conname, conrelid, confrelid
  LOOP
    EXECUTE format(
      'SELECT EXISTS (SELECT FROM %s %s child WHERE num_nulls(%s) = 0 AND NOT EXISTS (SELECT FROM %s parent WHERE %s))',
      key.scope, key.child, key.columns, key.parent, key.condition) INTO is_broken;
    IF is_broken THEN
      RAISE foreign_key_violation USING MESSAGE = format('a row of %s violates foreign key "%s"', key.child, key.conname);
    END IF;
  END LOOP;
END
$$;
