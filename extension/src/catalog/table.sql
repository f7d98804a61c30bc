SELECT json_build_object(
  'oid', class.oid,
  'schema', nspname,
  'name', relname,
  'sql', class.oid::regclass::text,
  'kind', relkind,
  'owner', relowner,
  'owner_may_read', has_table_privilege(relowner, class.oid, 'SELECT') AND has_schema_privilege(relowner, relnamespace, 'USAGE'),
  'is_partition', relispartition,
  'is_temporary', relpersistence = 't',
  'row_security', relrowsecurity,
  'forces_row_security', relforcerowsecurity,
  'is_invoker_view', EXISTS (
    SELECT FROM pg_options_to_table(reloptions)
    WHERE CASE option_name WHEN 'security_invoker' THEN option_value::boolean END),
  'definition', (SELECT ev_action::text FROM pg_rewrite WHERE ev_class = class.oid AND ev_type = '1'),
  'family', ship.family(class.oid),
  'has_unseen_rows', relhassubclass AND (
    (relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = class.oid))
    OR EXISTS (SELECT FROM pg_class WHERE oid = ANY (ship.family(class.oid)) AND relkind = 'f')),
  'synced', (SELECT columns FROM ship.synced WHERE relation = class.oid),
  'writable', (SELECT writable FROM ship.synced WHERE relation = class.oid),
  'server_fills', (SELECT server_fills FROM ship.synced WHERE relation = class.oid),
  'soft_delete', (SELECT soft_delete FROM ship.synced WHERE relation = class.oid),
  'tree', (SELECT to_json(tree) FROM ship.hierarchies tree WHERE relation = class.oid),
  'has_pii', EXISTS (SELECT FROM ship.subjects WHERE relation = class.oid AND columns <> '{}'),
  'key', ARRAY(
    SELECT attname FROM pg_constraint, unnest(conkey) WITH ORDINALITY part (number, place), pg_attribute
    WHERE conrelid = class.oid AND contype = 'p' AND (attrelid, attnum) = (class.oid, number) ORDER BY place),
  'columns', ARRAY(
    SELECT json_build_object(
      'number', attnum, 'name', attname, 'sql', quote_ident(attname), 'type_oid', atttypid, 'modifier', atttypmod,
      'not_null', attnotnull, 'is_generated', attgenerated <> '',
      'is_identity', attidentity <> '', 'default', adbin::text)
    FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid = class.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
  'policies', ARRAY(
    SELECT json_build_object(
      'name', polname, 'command', polcmd, 'is_permissive', polpermissive, 'roles', polroles,
      'using', polqual::text, 'with_check', polwithcheck::text)
    FROM pg_policy WHERE polrelid = class.oid ORDER BY polname))
FROM pg_class class JOIN pg_namespace space ON space.oid = relnamespace
WHERE class.oid = $1
