-- The claims that the database's code reads. That code may be in any language, so this goes by its text. A name too
-- many is harmless unless tokens have such a claim.
WITH RECURSIVE definition (name, body, takes_json, gives_json, is_compiled) AS MATERIALIZED (
  SELECT lower(proname), coalesce(pg_get_function_sqlbody(pg_proc.oid), prosrc), proargtypes::oid[] && '{114, 3802}',
    prorettype IN (114, 3802), pronargs = 0 AND lanname = 'c'
  FROM pg_proc JOIN pg_namespace ON pg_namespace.oid = pronamespace JOIN pg_language ON pg_language.oid = prolang
  WHERE nspname NOT IN ('pg_catalog', 'information_schema', 'ship') AND prokind IN ('f', 'p')
  UNION ALL SELECT NULL, body, false, false, false FROM (
    SELECT concat_ws(' ', pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid)) FROM pg_policy
    UNION ALL SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef
    UNION ALL SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE contype = 'c' AND oid >= 16384
    UNION ALL SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgqual IS NOT NULL
    UNION ALL SELECT pg_get_ruledef(oid) FROM pg_rewrite WHERE oid >= 16384
  ) other (body)
), parsed AS NOT MATERIALIZED (
  SELECT *, ARRAY(
    SELECT DISTINCT lower(coalesce(found[1], found[2])) FROM regexp_matches(body, '(?:"([^"]+)"|(\w+))\s*\(', 'g') found
  ) AS calls, ARRAY(
    SELECT found[1] FROM unnest(ARRAY[
      -- claims ->> 'name', claims ? 'name' and claims['name']
      $$(?:->>?|\?|(?<!ARRAY)\[|(?:VARIADIC|#>>?)[\s(]*ARRAY\[)[\s(]*'+([^'\s()]+)'$$,
      -- claims #>> '{name,part}'
      $$#>>?[\s(]*'+\{\s*"?([^,}"']+)$$,
      -- The first part of this one asks for the shortest match.
      $$(?:extract_path){1,1}?[^;]*?,\s*'+([^'\s()]+)'$$,
      -- claims @> '{"name": true}', and JSON paths
      $$"([^"']+)"\s*:[^:=]$$, $$\$\.(\w+)$$, $$\$\."([^"]+)"$$,
      $$request\.jwt\.claim\.([^']+)'$$
    ]) pattern, regexp_matches(body, pattern, 'gi') found
  ) AS names
  FROM definition
), reader AS (
  SELECT * FROM parsed WHERE body ~* 'request\.jwt\.claim' OR (is_compiled AND gives_json)
  UNION
  -- A function that looks nothing up leaves that to its callers, and a caller may hand the claims on.
  SELECT other.* FROM reader JOIN parsed other
    ON ((reader.gives_json OR reader.names = '{}') AND strpos(lower(other.body), reader.name) > 0
      AND reader.name = ANY (other.calls))
    OR (other.name = ANY (reader.calls) AND other.takes_json)
), named (name) AS (
  SELECT unnest(names) FROM reader
  UNION
  -- claim('name')
  SELECT found[2] FROM reader, regexp_matches(body, $$(\w+)"?\s*\(\s*'+([^']+)'$$, 'g') found
  WHERE lower(found[1]) IN (SELECT name FROM reader WHERE names = '{}' OR gives_json)
)
SELECT json_build_object(
  'names', ARRAY(
    SELECT name FROM named WHERE name NOT IN ('sub', 'exp', 'iat', 'nbf', 'jti') ORDER BY name COLLATE "C"),
  'may_be_any', EXISTS (
    SELECT FROM reader WHERE names = '{}' AND body ~* 'jsonb?_(each|object_keys|populate_record|to_record|table)'))
