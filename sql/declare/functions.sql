-- The functions that clients may call, whatever for.

CREATE TABLE ship.functions (
  purpose     text CHECK (purpose IN ('live', 'query', 'mutation', 'migrate')),
  name        text,
  schema      text NOT NULL,
  arguments   text NOT NULL,
  -- Where the names in a body that is a string were found when it was declared.
  search_path text[] NOT NULL,
  -- The declaration's other arguments, by name.
  options     jsonb NOT NULL,
  PRIMARY KEY (purpose, name)
);

SELECT pg_extension_config_dump('ship.functions', '');

-- Each declared function with its oid, which is null if it is gone. A lookup by
-- regprocedure would need the caller to have USAGE on every schema.
CREATE VIEW ship.declared_functions AS
SELECT declared.*, found.oid AS function, found.proowner AS owner
FROM ship.functions declared
LEFT JOIN LATERAL (
  SELECT proc.oid, proowner FROM pg_proc proc JOIN pg_namespace space ON space.oid = pronamespace
  WHERE proname = declared.name::name AND nspname = declared.schema AND ship.type_list(proargtypes) = declared.arguments
) found ON true;
