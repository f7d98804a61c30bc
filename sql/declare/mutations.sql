-- Declaring mutations.

CREATE FUNCTION ship.mutation(
  function text, kind text DEFAULT NULL, offline text DEFAULT NULL, purges boolean DEFAULT false,
  supports_queued text[] DEFAULT NULL, undo text DEFAULT NULL
) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'mutation_wrapper';
COMMENT ON FUNCTION ship.mutation IS 'Lets clients call a function that writes';

CREATE FUNCTION ship.drop_mutation(function text) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'drop_mutation_wrapper';
COMMENT ON FUNCTION ship.drop_mutation IS 'Undoes ship.mutation, and keeps the function';

CREATE FUNCTION ship.proof(mutation text) RETURNS jsonb
  STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'proof_wrapper';

CREATE VIEW ship.mutations WITH (security_barrier) AS
SELECT name, coalesce(proof ->> 'kind', options ->> 'kind') AS kind, proof ->> 'provable_kind' AS provable_kind,
  ARRAY(SELECT jsonb_array_elements_text(proof -> 'reasons')) AS reasons, proof ->> 'contract_hash' AS contract_hash,
  proof ->> 'offline' AS offline, (options ->> 'purges')::boolean IS TRUE AS purges, function,
  ARRAY(SELECT jsonb_array_elements_text(options -> 'supports_queued')) AS supports_queued,
  proof ->> 'undo' AS undo, proof ->> 'undo_reason' AS undo_reason
FROM (
  SELECT name, options, function::regprocedure::text FROM ship.declared_functions WHERE purpose = 'mutation'
  UNION ALL
  SELECT format('patch:%s.%I', relnamespace::regnamespace, relname), NULL, NULL
  FROM ship.synced JOIN pg_class ON oid = relation WHERE writable <> '{}'
) declared, ship.proof(name) proof
WHERE proof IS NOT NULL;
