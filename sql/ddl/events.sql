-- Following DDL. The extension calls all but the last as its owner, with a safe search_path.

-- An object, and the tables that DDL on it recurses to.
CREATE FUNCTION ship.lineage(target oid) RETURNS SETOF oid STABLE LANGUAGE plpgsql AS $$
BEGIN
  RETURN QUERY
    WITH RECURSIVE lineage (member) AS (
      SELECT target UNION SELECT inhrelid FROM lineage JOIN pg_inherits ON inhparent = member)
    TABLE lineage;
END $$;

-- The functions that a table's foreign keys can get in the way of: those that name a table it
-- points to, or one whose changes cascade there. Those that merely read such a table can be many.
CREATE FUNCTION ship.writers_above(target oid) RETURNS SETOF oid STABLE LANGUAGE plpgsql AS $$
BEGIN
  RETURN QUERY
    WITH RECURSIVE above (parent) AS (
      SELECT confrelid FROM pg_constraint WHERE conrelid = target AND contype = 'f'
      UNION
      SELECT confrelid FROM above JOIN pg_constraint ON conrelid = parent
      WHERE contype = 'f' AND (confdeltype NOT IN ('a', 'r') OR confupdtype NOT IN ('a', 'r')))
    SELECT subject FROM above JOIN ship.dependencies ON object = parent AND is_target;
END $$;

-- The objects that the running command made or altered. One that is not `loud` can change what a
-- mutation may be refused for, but not what anybody reads.
CREATE FUNCTION ship.altered_objects() RETURNS TABLE (object oid, loud boolean) LANGUAGE plpgsql AS $$
DECLARE
  command record;
  target oid;
BEGIN
  FOR command IN SELECT classid, objid, command_tag FROM pg_event_trigger_ddl_commands() LOOP
    CONTINUE WHEN command.objid IS NULL OR command.command_tag IN ('COMMENT', 'SECURITY LABEL');
    target := coalesce(CASE command.classid
      WHEN 'pg_class'::regclass THEN (SELECT indrelid FROM pg_index WHERE indexrelid = command.objid)
      WHEN 'pg_policy'::regclass THEN (SELECT polrelid FROM pg_policy WHERE oid = command.objid)
      WHEN 'pg_trigger'::regclass THEN (SELECT tgrelid FROM pg_trigger WHERE oid = command.objid)
      WHEN 'pg_rewrite'::regclass THEN (SELECT ev_class FROM pg_rewrite WHERE oid = command.objid)
      WHEN 'pg_constraint'::regclass THEN (
        SELECT greatest(conrelid, contypid) FROM pg_constraint WHERE oid = command.objid)
    END, command.objid);
    RETURN QUERY
      SELECT ship.lineage(target), command.command_tag NOT LIKE '% INDEX'
      UNION ALL
      SELECT inhparent, true FROM pg_inherits WHERE inhrelid = target
      UNION ALL
      SELECT ship.writers_above(target), false;
  END LOOP;
END $$;

-- What the running command dropped that a declaration depends on, or a part of which it dropped.
CREATE VIEW ship.dropped_dependencies AS
SELECT holder, object_type, address_names
FROM pg_event_trigger_dropped_objects(), LATERAL (
  SELECT CASE WHEN object_type IN ('policy', 'trigger', 'table constraint', 'rule', 'default value') THEN (
    SELECT class.oid FROM pg_class class JOIN pg_namespace space ON space.oid = relnamespace
    WHERE nspname = address_names[1]::name AND relname = address_names[2]::name
  ) ELSE objid END AS holder OFFSET 0) whole
WHERE NOT is_temporary AND (SELECT true FROM ship.dependencies WHERE object = holder LIMIT 1);

-- Removes the declarations of what the running command dropped, and returns the objects concerned.
CREATE FUNCTION ship.forget_dropped() RETURNS SETOF oid LANGUAGE plpgsql AS $$
DECLARE
  gone record;
  holder oid;
  lost text;
BEGIN
  FOR gone IN TABLE ship.dropped_dependencies LOOP
    holder := gone.holder;
    RETURN NEXT holder;
    CASE gone.object_type
      WHEN 'table column' THEN
        lost := gone.address_names[3];
        PERFORM ship.follow_personal(ARRAY[holder], lost, NULL);
        UPDATE ship.shapes SET present = array_replace(present, lost, NULL) WHERE relation = holder;
        UPDATE ship.synced SET columns = array_remove(columns, lost), writable = array_remove(writable, lost),
          server_fills = array_remove(server_fills, lost), soft_delete = nullif(soft_delete, lost)
        WHERE relation = holder;
        PERFORM ship.drop_shorthand(relation, kind) FROM ship.shorthands
        WHERE (relation = holder AND own_column = lost) OR (other = holder AND lost IN (other_column, user_column))
        ORDER BY kind DESC;
      WHEN 'table', 'view' THEN
        -- A body that is a string outlives its table, but means nothing without it.
        WITH orphan AS (
          SELECT purpose, name FROM ship.bindings JOIN ship.dependencies USING (purpose)
          WHERE function = subject AND object = holder AND is_target)
        DELETE FROM ship.functions USING orphan
        WHERE (functions.purpose, functions.name) = (orphan.purpose, orphan.name);
        DELETE FROM ship.synced WHERE relation = holder;
        RETURN QUERY SELECT unnest(ARRAY[relation, other]::oid[]) FROM ship.shorthands
        WHERE holder IN (relation, other, roster) AND other IS NOT NULL;
        -- A via goes before the members whose view it may read.
        PERFORM ship.drop_shorthand(relation, kind) FROM ship.shorthands WHERE holder IN (relation, other, roster)
        ORDER BY kind DESC;
      WHEN 'function' THEN
        DELETE FROM ship.functions USING ship.bindings
        WHERE function = holder AND (functions.purpose, functions.name) = (bindings.purpose, bindings.name);
      ELSE
    END CASE;
  END LOOP;
END $$;

-- Follows the running command, which renamed a column of a table and of its inheritance children.
CREATE FUNCTION ship.follow_column(old text, new text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  tables oid[] := ARRAY(SELECT ship.lineage(objid) FROM pg_event_trigger_ddl_commands());
BEGIN
  UPDATE ship.synced SET columns = array_replace(columns, old, new), writable = array_replace(writable, old, new),
    server_fills = array_replace(server_fills, old, new),
    soft_delete = CASE soft_delete WHEN old THEN new ELSE soft_delete END
  WHERE relation = ANY (tables);
  UPDATE ship.shapes SET present = array_replace(present, old, new) WHERE relation = ANY (tables);
  UPDATE ship.hierarchies SET parent = CASE parent WHEN old THEN new ELSE parent END,
    sort = CASE sort WHEN old THEN new ELSE sort END, scope = CASE scope WHEN old THEN new ELSE scope END
  WHERE relation = ANY (tables);
  PERFORM ship.follow_personal(tables, old, new);
  UPDATE ship.shorthands SET own_column = new WHERE relation = ANY (tables) AND own_column = old;
  UPDATE ship.shorthands SET other_column = new WHERE other = ANY (tables) AND other_column = old;
  UPDATE ship.shorthands SET user_column = new WHERE other = ANY (tables) AND user_column = old;
END $$;

-- Stores a declared function's present name. Returns that, or null if it is no longer declared.
CREATE FUNCTION ship.follow_function(declared_as text, subject oid) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  old text := (SELECT name FROM ship.bindings WHERE (function, purpose) = (subject, declared_as));
  new record;
BEGIN
  SELECT proname::text AS name, nspname::text AS schema, ship.type_list(proargtypes) AS arguments INTO new
  FROM pg_proc JOIN pg_namespace space ON space.oid = pronamespace WHERE pg_proc.oid = subject;
  IF NOT FOUND OR NOT EXISTS (SELECT FROM ship.functions WHERE (purpose, name) = (declared_as, old)) THEN
    DELETE FROM ship.bindings WHERE (function, purpose) = (subject, declared_as);
    RETURN NULL;
  END IF;
  IF new.name <> old AND EXISTS (SELECT FROM ship.functions WHERE (purpose, name) = (declared_as, new.name)) THEN
    RAISE duplicate_object USING MESSAGE = format('another function is already declared as "%s"', new.name),
      DETAIL = 'Clients call a function by its name alone.';
  END IF;
  UPDATE ship.functions SET (name, schema, arguments) = (new.name, new.schema, new.arguments)
  WHERE (purpose, name) = (declared_as, old) AND (name, schema, arguments) <> (new.name, new.schema, new.arguments);
  UPDATE ship.bindings SET name = new.name WHERE (purpose, name) = (declared_as, old) AND name <> new.name;
  RETURN new.name;
END $$;

-- Replaces all that is derived with the least: each declaration depends on its own subject.
CREATE FUNCTION ship.start_over(system_identifier bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM ship.armed;
  DELETE FROM ship.bindings;
  DELETE FROM ship.dependencies;
  DELETE FROM ship.needs;
  DELETE FROM ship.layouts;
  INSERT INTO ship.armed VALUES (system_identifier);
  INSERT INTO ship.bindings SELECT purpose, name, function FROM ship.declared_functions WHERE function IS NOT NULL;
  INSERT INTO ship.dependencies
  SELECT purpose, function, function, false FROM ship.bindings
  UNION ALL
  SELECT 'table', relation, relation, false FROM ship.synced;

  -- Logical replication copies rows, and not the sequences that numbered them.
  PERFORM setval(counter, highest) FROM (VALUES
    ('ship.log_id'::regclass, (SELECT max(id) FROM ship.log)), ('ship.shape_id', (SELECT max(id) FROM ship.shapes)),
    ('ship.subject_id', (SELECT max(id) FROM ship.subjects)), ('ship.secret_id', (SELECT max(id) FROM ship.secrets))
  ) numbered (counter, highest) WHERE highest > coalesce(pg_sequence_last_value(counter), 0);
END $$;

CREATE FUNCTION ship.on_ddl() RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'on_ddl_wrapper';

CREATE EVENT TRIGGER ship_ddl_start ON ddl_command_start EXECUTE FUNCTION ship.on_ddl();
CREATE EVENT TRIGGER ship_table_rewrite ON table_rewrite EXECUTE FUNCTION ship.on_ddl();
CREATE EVENT TRIGGER ship_sql_drop ON sql_drop EXECUTE FUNCTION ship.on_ddl();
CREATE EVENT TRIGGER ship_ddl_end ON ddl_command_end EXECUTE FUNCTION ship.on_ddl();
ALTER EVENT TRIGGER ship_ddl_start ENABLE ALWAYS;
ALTER EVENT TRIGGER ship_table_rewrite ENABLE ALWAYS;
ALTER EVENT TRIGGER ship_sql_drop ENABLE ALWAYS;
ALTER EVENT TRIGGER ship_ddl_end ENABLE ALWAYS;
