-- Fields that users define.

CREATE FUNCTION ship.properties("table" regclass, scope text DEFAULT NULL, name text DEFAULT NULL) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'properties_wrapper';
COMMENT ON FUNCTION ship.properties IS 'Gives the rows of a synced table fields that users define';

CREATE FUNCTION ship.drop_properties("table" regclass) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'drop_properties_wrapper';
COMMENT ON FUNCTION ship.drop_properties IS 'Undoes ship.properties, and keeps its tables with their rows';

CREATE VIEW ship.property_bags WITH (security_barrier) AS
SELECT relation AS "table", name FROM ship.patterns JOIN pg_class ON oid = relation
WHERE kind = 'properties' AND ship.may_inspect(current_user, relowner);
