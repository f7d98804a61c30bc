-- Who may use each of the extension's objects. Default privileges count for nothing: what is not listed here is its
-- owner's alone.

-- Leaves a relation, a function, a type or a schema with all rights for its owner, and none for anybody else.
CREATE FUNCTION ship.reset_rights(catalog regclass, object oid) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  target record;
BEGIN
  SELECT kind || ' ' || identity AS name, owner, ARRAY(
    SELECT DISTINCT grantee::regrole::text FROM unnest(items) item, aclexplode(ARRAY[item]) WHERE grantee NOT IN (0, owner)
  ) || 'PUBLIC'::text AS others INTO STRICT target
  FROM (
    SELECT CASE relkind WHEN 'S' THEN 'SEQUENCE' ELSE 'TABLE' END, relowner,
      relacl || ARRAY(SELECT unnest(attacl) FROM pg_attribute WHERE attrelid = object)
    FROM pg_class WHERE (tableoid, oid) = (catalog, object)
    UNION ALL SELECT 'ROUTINE', proowner, proacl FROM pg_proc WHERE (tableoid, oid) = (catalog, object)
    UNION ALL SELECT 'TYPE', typowner, typacl FROM pg_type WHERE (tableoid, oid) = (catalog, object)
    UNION ALL SELECT 'SCHEMA', nspowner, nspacl FROM pg_namespace WHERE (tableoid, oid) = (catalog, object)
  ) held (kind, owner, items), pg_identify_object(catalog, object, 0);
  EXECUTE format('REVOKE ALL ON %1$s FROM %2$s CASCADE; GRANT ALL ON %1$s TO %3$s',
    target.name, array_to_string(target.others, ', '), target.owner::regrole);
END $$;

-- The log holds rows of every table, so the database's owner may dump it only if no row of any table is hidden from them.
-- It raises an error for anybody else, since a dump must not come out incomplete.
CREATE FUNCTION ship.may_dump() RETURNS boolean STABLE SET search_path = pg_catalog, pg_temp LANGUAGE plpgsql AS $$
DECLARE
  hidden regclass := (
    SELECT oid FROM pg_class class
    WHERE relkind IN ('r', 'p') AND relpersistence <> 't' AND oid >= 16384 AND relnamespace <> 'ship'::regnamespace
      AND (row_security_active(oid) OR NOT has_table_privilege(oid, 'SELECT'))
      AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (class.tableoid, class.oid, 'e'))
    ORDER BY oid LIMIT 1);
BEGIN
  IF hidden IS NOT NULL THEN
    RAISE insufficient_privilege USING MESSAGE = 'permission denied to read the tables of ship_sync',
      DETAIL = format('They may hold rows of table %s, which role %I cannot read in full.', hidden, current_user),
      HINT = 'Dump the database as a role that has BYPASSRLS and pg_read_all_data.';
  END IF;
  RETURN true;
END $$;

DO $$
DECLARE
  extension record;
  member record;
BEGIN
  SELECT oid, extconfig INTO extension FROM pg_extension WHERE extname = 'ship_sync';
  PERFORM ship.reset_rights('pg_namespace', 'ship'::regnamespace);
  PERFORM ship.reset_rights(classid, objid) FROM pg_depend
  WHERE (refclassid, refobjid, deptype) = ('pg_extension'::regclass, extension.oid, 'e') AND (
    classid IN ('pg_class'::regclass, 'pg_proc'::regclass) OR objid = 'ship.wanted_trigger'::regtype);

  FOR member IN
    SELECT oid::regclass AS name, relkind, oid = ANY (extension.extconfig) AS is_dumped FROM pg_class
    WHERE relnamespace = 'ship'::regnamespace AND relkind IN ('r', 'S')
  LOOP
    -- No REVOKE keeps pg_read_all_data and pg_write_all_data out, but row security does.
    IF member.relkind = 'r' THEN
      EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', member.name);
    END IF;
    CONTINUE WHEN NOT member.is_dumped;
    EXECUTE format('GRANT SELECT ON %s TO pg_database_owner', member.name);
    IF member.relkind = 'r' THEN
      EXECUTE format('CREATE POLICY dump ON %s FOR SELECT TO pg_database_owner USING ((SELECT ship.may_dump()))', member.name);
    END IF;
  END LOOP;
END $$;

GRANT USAGE ON SCHEMA ship TO PUBLIC;
GRANT EXECUTE ON FUNCTION ship.may_dump TO pg_database_owner;

-- Declarations. Each checks that its caller owns what it names.
GRANT EXECUTE ON FUNCTION
  ship.sync, ship.unsync, ship.depends, ship.drop_depends, ship.live, ship.drop_live, ship.query, ship.drop_query,
  ship.mutation, ship.drop_mutation, ship.migrate, ship.drop_migrate, ship.presence, ship.drop_presence,
  ship.tree, ship.drop_tree, ship.properties, ship.drop_properties, ship.template, ship.drop_template,
  ship.vouch, ship.drop_vouch, ship.collab, ship.drop_collab, ship.history, ship.drop_history, ship.pii, ship.drop_pii, ship.shred,
  ship.retention, ship.drop_retention, ship.legal_hold, ship.drop_legal_hold, ship.import
TO PUBLIC;

-- What is declared. Each shows only what its caller may inspect.
GRANT SELECT ON
  ship.tables, ship.access, ship.depends, ship.queries, ship.mutations, ship.migrations, ship.presences, ship.trees,
  ship.vouches, ship.property_bags, ship.templates, ship.collabs, ship.histories, ship.pii_columns, ship.retentions, ship.legal_holds
TO PUBLIC;
GRANT EXECUTE ON FUNCTION
  ship.manifest, ship.model, ship.may_inspect, ship.type_list, ship.routing, ship.proof, ship.template_plan
TO PUBLIC;

-- What policies and applications call. All of it runs with the caller's own rights.
GRANT EXECUTE ON FUNCTION
  ship.user_id, ship.share_token, ship.share_uuid, ship.mutate, ship.undo(), ship.undo(text[]), ship.redo(),
  ship.redo(text[]), ship.fork, ship.fork_row, ship.changes, ship.as_of, ship.read_history, ship.plain_text, ship.read_text
TO PUBLIC;

-- What runs inside a write to a synced table. Whoever adds a partition needs the functions of the table's triggers.
GRANT EXECUTE ON FUNCTION
  ship.capture, ship.keep_tree, ship.follow_text, ship.refuse_tree, ship.refuse_reference, ship.subject_number,
  ship.subject_uuid
TO PUBLIC;

-- Upkeep. Each step checks that its caller owns the database or is the fanout.
GRANT EXECUTE ON ROUTINE
  ship.prune, ship.prune_log, ship.prune_secrets, ship.due_trash, ship.purge_trash,
  ship.settle_text, ship.settle_document, ship.lagging_text, ship.expiring_text
TO PUBLIC;

GRANT EXECUTE ON FUNCTION
  ship.apply, ship.resync, ship.rows, ship.read, ship.rerun, ship.fetch, ship.barrier, ship.arm, ship.publish,
  ship.is_published, ship.role_fingerprint, ship.listen, ship.notify, ship.relay_key, ship.confirmed, ship.stay_asynchronous,
  ship.next_log_id, ship.read_log
TO ship_fanout;
GRANT SELECT ON ship.slots TO ship_fanout;
GRANT SELECT ON ship.status TO pg_monitor, pg_database_owner, ship_fanout;
