-- Applying mutations exactly once.

-- One counter per client, never pruned: only the next number applies.
CREATE TABLE ship.clients (
  user_id      text COLLATE "C",
  client       text COLLATE "C",
  settled      bigint NOT NULL DEFAULT 0,
  -- The size of its rows in ship.outcomes.
  held_bytes   bigint NOT NULL DEFAULT 0,
  -- The first four bytes of the SHA-256 of each of the latest writes, oldest first.
  recent       bytea NOT NULL DEFAULT '',
  PRIMARY KEY (user_id, client)
) WITH (fillfactor = 50);
ALTER TABLE ship.clients ALTER recent SET STORAGE EXTERNAL;

-- Kept until the client acknowledges them. A settled write that is not here was applied, with no result.
CREATE TABLE ship.outcomes (
  user_id         text COLLATE "C",
  client          text COLLATE "C",
  n               bigint,
  -- Null for a result.
  sqlstate        text,
  -- A refusal's message, or a result's rows as JSON.
  body            text NOT NULL,
  constraint_name text,
  -- The size that the body had at first.
  bytes           integer NOT NULL,
  is_erased       boolean NOT NULL DEFAULT false,
  PRIMARY KEY (user_id, client, n)
);

-- The idempotency keys of ship.mutate, private to each role and user.
CREATE TABLE ship.keys (
  role    text COLLATE "C",
  user_id text COLLATE "C",
  -- Its SHA-256, since callers make keys out of personal data.
  key     bytea,
  digest  bytea NOT NULL,
  -- What the first call returned.
  result  text,
  is_erased boolean NOT NULL DEFAULT false,
  at      timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (role, user_id, key)
);
CREATE INDEX ON ship.keys (at);

-- Statistics would keep samples, where neither row security nor a purge reaches.
ALTER TABLE ship.outcomes ALTER body SET STATISTICS 0;
ALTER TABLE ship.keys ALTER result SET STATISTICS 0;

SELECT pg_extension_config_dump('ship.clients', '');
SELECT pg_extension_config_dump('ship.outcomes', '');
SELECT pg_extension_config_dump('ship.keys', '');

CREATE FUNCTION ship.mutate(name text, args jsonb DEFAULT '{}', key text DEFAULT NULL) RETURNS json
  LANGUAGE c AS 'MODULE_PATHNAME', 'ship_mutate';
COMMENT ON FUNCTION ship.mutate IS 'Applies a declared mutation as the caller, at most once per key. A server mutation returns its result';

-- Raises the error that Postgres does when a foreign key has no target, and row security hides the key.
CREATE FUNCTION ship.refuse_reference(schema text, child text, foreign_key text, parent text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  RAISE foreign_key_violation USING SCHEMA = schema, TABLE = child, CONSTRAINT = foreign_key,
    MESSAGE = pg_catalog.format('insert or update on table "%s" violates foreign key constraint "%s"', child, foreign_key),
    DETAIL = pg_catalog.format('Key is not present in table "%s".', parent);
END $$;
