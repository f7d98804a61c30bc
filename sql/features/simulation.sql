-- What the simulator reads.

CREATE FUNCTION ship.model() RETURNS bytea LANGUAGE c AS 'MODULE_PATHNAME', 'model_wrapper';
COMMENT ON FUNCTION ship.model IS 'The manifest with the constraints of its tables, encoded for ship test';
