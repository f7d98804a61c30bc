-- Copying a row with everything under it.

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
