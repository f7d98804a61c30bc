-- The rows have been through the user's triggers once already, and foreign keys may form cycles.
SET session_replication_role = replica;

-- The dump also holds the rows that the schema file inserts. Set those aside, for tables that are new.
CREATE TEMPORARY TABLE schema_rows (target regclass, columns text, saved text);
DO $$
DECLARE
  target regclass;
  columns text;
  saved text;
BEGIN
  FOR target IN
    SELECT class.oid FROM pg_class class
    WHERE relkind = 'r' AND relpersistence <> 't'
      AND relnamespace::regnamespace::text NOT IN ('pg_catalog', 'information_schema', 'ship')
      AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = class.oid AND deptype = 'e')
      AND pg_relation_size(class.oid) > 0
  LOOP
    SELECT string_agg(quote_ident(attname), ', ') INTO columns
    FROM pg_attribute WHERE attrelid = target AND attnum > 0 AND NOT attisdropped AND attgenerated = '';
    saved := 'pg_temp.schema_rows_' || target::oid;
    EXECUTE format('CREATE TABLE %s AS TABLE ONLY %s', saved, target);
    EXECUTE format('DELETE FROM ONLY %s', target);
    INSERT INTO schema_rows VALUES (target, columns, saved);
  END LOOP;
END
$$;
