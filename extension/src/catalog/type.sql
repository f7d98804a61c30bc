SELECT json_build_object(
  'name', typname,
  'sql', format_type(type.oid, NULL),
  'base', nullif(typbasetype, 0),
  'modifier', typtypmod,
  'element', CASE WHEN typlen = -1 AND typsubscript = 'array_subscript_handler'::regproc THEN typelem END,
  'labels', CASE typtype WHEN 'e' THEN ARRAY(
    SELECT enumlabel FROM pg_enum WHERE enumtypid = type.oid ORDER BY enumsortorder) END,
  'is_citext', typtype = 'b' AND (SELECT prosrc = 'textin' AND proname = 'citextin' FROM pg_proc WHERE oid = typinput),
  'not_null', typnotnull,
  'default', typdefaultbin::text,
  'checks', ARRAY(
    SELECT json_build_object('name', conname, 'tree', conbin::text, 'is_validated', convalidated)
    FROM pg_constraint WHERE contypid = type.oid AND contype = 'c' ORDER BY conname))
FROM pg_type type WHERE oid = $1
