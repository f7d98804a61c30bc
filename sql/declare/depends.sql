-- What functions read, where their bodies do not tell.

CREATE TABLE ship.reads (
  schema    text,
  name      text,
  arguments text,
  -- Qualified names. A body finds its tables by name, so a table that is swapped in is the one it reads.
  tables    text[] NOT NULL,
  PRIMARY KEY (name, schema, arguments)
);
SELECT pg_extension_config_dump('ship.reads', '');

CREATE VIEW ship.depending_functions AS
SELECT proc.oid AS function, proowner AS owner, tables
FROM ship.reads JOIN pg_proc proc ON proname = name::name JOIN pg_namespace space ON space.oid = pronamespace
WHERE nspname = schema AND ship.type_list(proargtypes) = arguments;

-- Null for a function that is not declared.
CREATE FUNCTION ship.declared_reads(target oid) RETURNS text[]
  STABLE
  RETURN (SELECT tables FROM ship.depending_functions WHERE function = target);

CREATE FUNCTION ship.depends(function text, tables regclass[]) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'depends_wrapper';
COMMENT ON FUNCTION ship.depends IS 'Vouches that a function reads these tables, the caller''s settings, and nothing else';

CREATE FUNCTION ship.drop_depends(function text) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'drop_depends_wrapper';
COMMENT ON FUNCTION ship.drop_depends IS 'Undoes ship.depends';

CREATE VIEW ship.depends WITH (security_barrier) AS
SELECT function::regprocedure::text AS function, tables
FROM ship.depending_functions WHERE ship.may_inspect(current_user, owner);

CREATE FUNCTION ship.routing(relation oid) RETURNS jsonb
  STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'routing_wrapper';

CREATE VIEW ship.access WITH (security_barrier) AS
SELECT name AS "table", routes.*
FROM ship.tables, jsonb_to_recordset(ship.routing(name)) routes (role text, routing text, topic text[], depends_on text[]);
COMMENT ON VIEW ship.access IS 'How each synced table''s rows are routed, for each role that may read it';
