-- What is declared, and the functions and views that people use for it.

-- These tables are dumped. So they hold names and regclass, and never a bare oid.

CREATE TABLE ship.synced (
  relation     regclass PRIMARY KEY,
  columns      text[] NOT NULL,
  writable     text[] NOT NULL DEFAULT '{}',
  server_fills text[],
  soft_delete  text,
  -- In format 1, server_fills also vouched for every trigger. Arming converts it.
  format       smallint NOT NULL DEFAULT 1,
  -- The derived updates that were accepted at the last check, each as "set" or "inc", a space and its column.
  accepted     text[] NOT NULL DEFAULT '{}'
);

CREATE TABLE ship.shorthands (
  relation     regclass,
  kind         text CHECK (kind IN ('members', 'via', 'owner', 'token', 'public')),
  -- The column of `relation` that the policy reads, and the one in `other` that must match it.
  own_column   text,
  other        regclass,
  other_column text,
  -- For members: the column of `other` that holds the user, and the view of one's own memberships.
  user_column  text,
  roster       regclass,
  -- For via: what ship.via_writes said when the policies were written.
  writes       text,
  -- For via: whether a share link reached the parent then.
  is_under_token boolean NOT NULL DEFAULT false,
  PRIMARY KEY (relation, kind)
);
CREATE INDEX ON ship.shorthands (other);

-- Never deleted from, since facts in the log name a shape for good.
CREATE SEQUENCE ship.shape_id AS integer;
CREATE TABLE ship.shapes (
  id         integer PRIMARY KEY DEFAULT nextval('ship.shape_id'),
  table_name text NOT NULL,
  columns    text[] NOT NULL,
  -- How many of the columns synced.
  synced     integer NOT NULL,
  -- The table, for as long as it stays captured, and what each column is called now, or null once it is dropped.
  relation   regclass,
  present    text[] NOT NULL
);
CREATE INDEX ON ship.shapes (relation, id);

-- Each captured table's present shape.
CREATE TABLE ship.captures (
  relation regclass PRIMARY KEY,
  shape    integer NOT NULL
);

SELECT pg_extension_config_dump('ship.synced', '');
SELECT pg_extension_config_dump('ship.shorthands', '');
SELECT pg_extension_config_dump('ship.shape_id', '');
SELECT pg_extension_config_dump('ship.shapes', '');
SELECT pg_extension_config_dump('ship.captures', '');

-- The rest is derived, and is not dumped. While it is empty our event triggers find nothing to
-- check, which lets a restore pass through states with no keys or policies.

-- The cluster and the database that the derived rows were made in. pg_upgrade keeps them, but renumbers functions.
CREATE TABLE ship.armed (
  system_identifier bigint PRIMARY KEY,
  -- Counts the transactions that have changed or checked declarations.
  revision          bigint NOT NULL DEFAULT 0
);

CREATE TABLE ship.bindings (
  purpose  text,
  name     text,
  function oid NOT NULL,
  PRIMARY KEY (purpose, name),
  UNIQUE (function, purpose)
);

-- The objects that each declaration was compiled from. Its subject is a table or a function.
-- Two catalogs can use one oid, which costs no more than a needless check.
CREATE TABLE ship.dependencies (
  purpose   text,
  subject   oid,
  object    oid,
  -- The object is a table that the function's body names.
  is_target boolean NOT NULL,
  -- For what a table's policies or a live query read: who owned it then.
  owner     oid,
  PRIMARY KEY (subject, purpose, object)
);
CREATE INDEX ON ship.dependencies (object, is_target);
CREATE INDEX ON ship.dependencies (object, owner) WHERE owner IS NOT NULL;

-- The columns of `relation` that `reader` depends on: a synced table by its policies, or a function that is refreshed.
CREATE TABLE ship.needs (
  reader   oid,
  relation oid,
  columns  text[] NOT NULL,
  PRIMARY KEY (reader, relation)
);
CREATE INDEX ON ship.needs (relation);

-- What ship.layout said of each captured table, when it was last settled.
CREATE TABLE ship.layouts (
  relation oid PRIMARY KEY,
  layout   text NOT NULL
);

CREATE FUNCTION ship.sync(
  "table" regclass, members text DEFAULT NULL, via text DEFAULT NULL, owner text DEFAULT NULL,
  token text DEFAULT NULL, public boolean DEFAULT false, columns text[] DEFAULT NULL,
  writable text[] DEFAULT NULL, server_fills text[] DEFAULT NULL, soft_delete text DEFAULT NULL
) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'sync_wrapper';
COMMENT ON FUNCTION ship.sync IS 'Syncs a table, under its own row security or a shorthand for it';

CREATE FUNCTION ship.unsync("table" regclass) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'unsync_wrapper';
COMMENT ON FUNCTION ship.unsync IS 'Undoes ship.sync, and leaves row security enabled';

CREATE FUNCTION ship.manifest() RETURNS bytea LANGUAGE c AS 'MODULE_PATHNAME', 'manifest_wrapper';
COMMENT ON FUNCTION ship.manifest IS 'Every declaration, encoded for ship generate';

CREATE FUNCTION ship.arm() RETURNS void SECURITY DEFINER LANGUAGE c AS 'MODULE_PATHNAME', 'arm_wrapper';
COMMENT ON FUNCTION ship.arm IS 'Has DDL check the declarations again, after a restore or an upgrade';

-- Whether a role may see the declarations of what `owner` owns.
CREATE FUNCTION ship.may_inspect(role name, owner oid) RETURNS boolean
  STABLE
  RETURN pg_has_role(role, owner, 'USAGE') OR pg_has_role(role, 'ship_fanout', 'MEMBER')
    OR pg_has_role(role, (SELECT datdba FROM pg_database WHERE datname = current_database()), 'USAGE');

-- The same text under any settings.
CREATE FUNCTION ship.type_list(types oidvector) RETURNS text
  STABLE SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off
  RETURN oidvectortypes(types);

-- Who owns a relation or a function.
CREATE FUNCTION ship.owner_of(object oid) RETURNS oid
  STABLE
  RETURN coalesce(
    (SELECT relowner FROM pg_class WHERE oid = object), (SELECT proowner FROM pg_proc WHERE oid = object));

CREATE VIEW ship.tables WITH (security_barrier) AS
SELECT relation AS name, columns, members, via, owner, token, public, writable, server_fills, soft_delete
FROM ship.synced JOIN pg_class ON pg_class.oid = relation, LATERAL (
  SELECT min(other::text || '.' || quote_ident(user_column)) AS members,
    min(own_column) FILTER (WHERE kind = 'via') AS via,
    min(own_column) FILTER (WHERE kind = 'owner') AS owner,
    min(own_column) FILTER (WHERE kind = 'token') AS token,
    count(*) FILTER (WHERE kind = 'public') > 0 AS public
  FROM ship.shorthands WHERE shorthands.relation = synced.relation) options
WHERE ship.may_inspect(current_user, relowner);
