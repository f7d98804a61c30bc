SELECT json_build_object(
  'oid', proc.oid,
  'name', proname,
  'sql', proc.oid::regprocedure::text,
  'owner', proowner,
  'language', lanname,
  'is_builtin', pronamespace = 'pg_catalog'::regnamespace AND proc.oid < 16384,
  'is_user_id', proc.oid = 'ship.user_id'::regproc,
  'is_plain', prokind = 'f',
  'volatility', provolatile,
  'is_definer', prosecdef,
  'is_strict', proisstrict,
  'returns_set', proretset,
  'result', prorettype,
  'settings', coalesce(proconfig, '{}'),
  'types', proargtypes::oid[],
  'names', ARRAY(
    SELECT name FROM unnest(proargnames, proargmodes) WITH ORDINALITY argument (name, mode, place)
    WHERE name IS NOT NULL AND coalesce(mode, 'i') IN ('i', 'b', 'v') ORDER BY place),
  'has_modes', proargmodes IS NOT NULL,
  'defaults', proargdefaults::text,
  'analysed', prosqlbody::text,
  'source', prosrc)
FROM pg_proc proc JOIN pg_language language ON language.oid = prolang
WHERE proc.oid = $1
