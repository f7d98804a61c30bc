-- Declaring mutations.

CREATE FUNCTION ship.mutation(function text, kind text DEFAULT NULL) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'mutation_wrapper';
COMMENT ON FUNCTION ship.mutation IS 'Lets clients call an SQL function that writes';

CREATE FUNCTION ship.drop_mutation(function text) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'drop_mutation_wrapper';
COMMENT ON FUNCTION ship.drop_mutation IS 'Undoes ship.mutation, and keeps the function';

CREATE FUNCTION ship.proof(mutation text) RETURNS jsonb
  STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'proof_wrapper';

CREATE VIEW ship.mutations WITH (security_barrier) AS
SELECT name, coalesce(options ->> 'kind', proof ->> 'kind') AS kind, proof ->> 'kind' AS provable_kind,
  ARRAY(SELECT jsonb_array_elements_text(proof -> 'reasons')) AS reasons, function::regprocedure::text AS function
FROM ship.declared_functions, ship.proof(name) proof
WHERE purpose = 'mutation' AND proof IS NOT NULL;

GRANT SELECT ON ship.mutations TO PUBLIC;
