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
