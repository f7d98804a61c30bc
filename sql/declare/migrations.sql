-- Rewriting writes that were queued under an earlier contract.

CREATE FUNCTION ship.migrate(function text, contracts text[], mutation text) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'migrate_wrapper';
COMMENT ON FUNCTION ship.migrate IS 'Has a function turn the writes of earlier contracts into calls of a mutation';

CREATE FUNCTION ship.drop_migrate(function text) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'drop_migrate_wrapper';
COMMENT ON FUNCTION ship.drop_migrate IS 'Undoes ship.migrate, and keeps the function';

CREATE VIEW ship.migrations WITH (security_barrier) AS
SELECT function::regprocedure::text AS function,
  ARRAY(SELECT value FROM jsonb_each_text(options -> 'from')) AS contracts, options ->> 'mutation' AS mutation,
  ARRAY(SELECT value FROM jsonb_each_text(options -> 'to')) AS into_contracts
FROM ship.declared_functions WHERE purpose = 'migrate' AND ship.may_inspect(current_user, owner);
