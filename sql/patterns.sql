-- Property bags, templates and collaborative columns, which are made of ordinary tables and functions, and forks.

CREATE TABLE ship.patterns (
  kind     text CHECK (kind IN ('properties', 'template', 'collab')),
  name     text,
  relation regclass NOT NULL,
  -- For a template: the columns that a call gives, and the tables that it does not copy. For text: its column.
  given    text[] NOT NULL DEFAULT '{}',
  left_out regclass[] NOT NULL DEFAULT '{}',
  -- For text: the table of its edits, then that of the rows whose column lags behind those.
  sidecars regclass[] NOT NULL DEFAULT '{}',
  PRIMARY KEY (kind, name)
);
CREATE INDEX ON ship.patterns (relation);
SELECT pg_extension_config_dump('ship.patterns', '');

CREATE VIEW ship.sidecars AS
SELECT unnest(sidecars) AS sidecar, relation AS holder, given[1] AS text_column FROM ship.patterns WHERE kind = 'collab';

CREATE FUNCTION ship.properties("table" regclass, scope text DEFAULT NULL, name text DEFAULT NULL) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'properties_wrapper';
COMMENT ON FUNCTION ship.properties IS 'Gives the rows of a synced table fields that users define';

CREATE FUNCTION ship.drop_properties("table" regclass) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'drop_properties_wrapper';
COMMENT ON FUNCTION ship.drop_properties IS 'Undoes ship.properties, and keeps its tables with their rows';

CREATE VIEW ship.property_bags WITH (security_barrier) AS
SELECT relation AS "table", name FROM ship.patterns JOIN pg_class ON oid = relation
WHERE kind = 'properties' AND ship.may_inspect(current_user, relowner);

CREATE FUNCTION ship.fork_row("table" regclass, key text, set text, leave_out regclass[]) RETURNS text
  STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'ship_fork_row';

CREATE FUNCTION ship.fork("table" regclass, key anycompatible, set jsonb DEFAULT '{}', leave_out regclass[] DEFAULT '{}')
RETURNS anycompatible LANGUAGE plpgsql AS $$
BEGIN
  IF "table" IS NULL OR key IS NULL THEN
    RAISE null_value_not_allowed USING MESSAGE = 'arguments "table" and "key" must not be null';
  END IF;
  RETURN ship.fork_row("table", key::pg_catalog.text, coalesce(set, '{}')::pg_catalog.text, coalesce(leave_out, '{}'));
END $$;
COMMENT ON FUNCTION ship.fork IS 'Copies a row with everything under it, as the caller, and returns the key of the copy';

CREATE FUNCTION ship.template(
  name text, "table" regclass, given text[] DEFAULT '{}', leave_out regclass[] DEFAULT '{}', offline text DEFAULT NULL
) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'template_wrapper';
COMMENT ON FUNCTION ship.template IS 'Lets clients fork the rows of a table';

CREATE FUNCTION ship.drop_template(name text) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'drop_template_wrapper';
COMMENT ON FUNCTION ship.drop_template IS 'Undoes ship.template, and drops its functions';

CREATE FUNCTION ship.template_plan(name text) RETURNS jsonb
  STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'template_plan_wrapper';

CREATE VIEW ship.templates WITH (security_barrier) AS
SELECT name, relation AS "table", given, tables, reason IS NULL AS expands_on_client, reason
FROM ship.patterns JOIN pg_class ON oid = relation,
  jsonb_to_record(ship.template_plan(name)) plan (tables text[], reason text)
WHERE kind = 'template' AND ship.may_inspect(current_user, relowner);
