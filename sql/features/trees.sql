-- Trees: what is declared, and the triggers that keep it true.

CREATE TABLE ship.hierarchies (
  relation regclass PRIMARY KEY,
  parent   text NOT NULL,
  sort     text,
  scope    text
);
SELECT pg_extension_config_dump('ship.hierarchies', '');

CREATE FUNCTION ship.tree("table" regclass, parent text, sort text DEFAULT NULL, scope text DEFAULT NULL) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'tree_wrapper';
COMMENT ON FUNCTION ship.tree IS 'Keeps a synced table a tree, with no cycle and no parent in another scope';

CREATE FUNCTION ship.drop_tree("table" regclass) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'drop_tree_wrapper';
COMMENT ON FUNCTION ship.drop_tree IS 'Undoes ship.tree';

CREATE VIEW ship.trees WITH (security_barrier) AS
SELECT relation AS "table", parent, sort, scope FROM ship.hierarchies JOIN pg_class ON oid = relation
WHERE ship.may_inspect(current_user, relowner);

CREATE FUNCTION ship.keep_tree() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'ship_keep_tree';

CREATE FUNCTION ship.refuse_tree(schema text, "table" text, flaw text, message text, detail text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  RAISE check_violation USING SCHEMA = schema, TABLE = "table", CONSTRAINT = flaw, MESSAGE = message, DETAIL = detail;
END $$;

-- Gives a table the triggers and the index that its declaration calls for. Only the extension calls
-- it, as its owner and with a safe search_path, once it has checked the declaration.
CREATE FUNCTION ship.settle_tree(target regclass) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  tree record;
BEGIN
  SELECT parent, scope, soft_delete AS trash, attname::text AS key INTO tree
  FROM ship.hierarchies JOIN ship.synced USING (relation)
  JOIN pg_index ON indrelid = relation AND indisprimary JOIN pg_attribute ON (attrelid, attnum) = (relation, indkey[0])
  WHERE relation = target;

  -- Without it, each move would read the whole table.
  IF FOUND AND NOT EXISTS (
    SELECT FROM pg_index JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[0])
    WHERE indrelid = target AND attname = tree.parent AND indisvalid AND indcollation[0] = attcollation
      AND coalesce(pg_get_expr(indpred, indrelid) = format('(%I IS NOT NULL)', attname), true)
  ) THEN
    EXECUTE format('CREATE INDEX ON %s (%I)', target, tree.parent);
    RAISE NOTICE 'created an index on column "%" of table %, which its tree needs', tree.parent, target;
  END IF;

  -- A trigger's argument repeats its condition, which tells whether it is still the one wanted.
  PERFORM ship.settle_triggers(target, 'ship.keep_tree', ARRAY(
    WITH wanted (name, event, condition) AS (
      SELECT 'ship_tree_insert', 'INSERT', 'true' WHERE tree.key IS NOT NULL
      UNION ALL
      SELECT 'ship_tree_update', 'UPDATE', string_agg(format(test, name), ' OR ') FROM (VALUES
        (tree.key, 'OLD.%1$I <> NEW.%1$I'), (tree.parent, 'OLD.%1$I IS DISTINCT FROM NEW.%1$I'),
        (tree.scope, 'OLD.%1$I IS DISTINCT FROM NEW.%1$I'), (tree.trash, 'OLD.%1$I::text IS DISTINCT FROM NEW.%1$I::text')
      ) change (name, test) WHERE name IS NOT NULL HAVING count(*) > 0
      UNION ALL
      -- Triggers fire in the order of their names, and this one must come before the foreign key's "RI_…".
      SELECT 'Before_ship_tree_purge', 'DELETE', format('OLD.%I IS NOT NULL', trash)
      FROM (SELECT tree.trash) named WHERE trash IS NOT NULL
    )
    SELECT (name, event, condition, condition)::ship.wanted_trigger FROM wanted));
END $$;
