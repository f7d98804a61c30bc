-- The constraints, indexes, triggers and rules that a write to table $1 or its partitions meets.
-- $2 says whether the write deletes.
WITH RECURSIVE family AS (
  SELECT unnest(ship.family($1)) AS member
), reached (relation) AS (
  -- Deleting a row deletes from all these.
  SELECT member FROM family
  UNION
  SELECT unnest(ship.family(conrelid)) FROM reached, ship.referrers(relation) WHERE $2 AND confdeltype = 'c'
), hooks AS (
  SELECT CASE tgconstraint WHEN 0 THEN 'trigger' ELSE 'constraint trigger' END AS word,
    tgname AS name, relation, verb, tgfoid AS function
  FROM reached JOIN ship.user_triggers ON tgrelid = relation
  JOIN (VALUES (4, 'insert'), (8, 'delete'), (16, 'update')) event (bit, verb) ON tgtype & bit <> 0
  WHERE tgenabled IN ('O', 'A')
  UNION
  SELECT 'rule', rulename, relation, verb, NULL
  FROM reached CROSS JOIN LATERAL (SELECT rulename, ev_type FROM pg_rewrite WHERE ev_class = relation OFFSET 0) rules
  JOIN (VALUES ('2', 'update'), ('3', 'insert'), ('4', 'delete')) event (code, verb) ON ev_type::text = code
), referrers AS (
  SELECT conname, conrelid, confdeltype = 'c' OR (confdeltype = 'n' AND NOT (
    -- Setting a key to null is an update, so it gives way only if nothing can refuse that.
    EXISTS (SELECT FROM pg_class WHERE oid = conrelid AND (relkind = 'p' OR relispartition OR relhasrules))
    OR EXISTS (
      SELECT FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid WHERE attrelid = conrelid AND attnum > 0
        AND (attgenerated <> '' OR (attnum = ANY (conkey) AND (attnotnull OR typtype = 'd'))))
    OR EXISTS (
      SELECT FROM pg_constraint other WHERE other.conrelid = key.conrelid AND other.oid <> key.oid
        AND (other.conkey && key.conkey OR 0 = ANY (other.conkey) OR NOT other.convalidated))
    OR EXISTS (
      SELECT FROM pg_index WHERE indrelid = conrelid AND (indisunique OR indisexclusion)
        AND (indkey::smallint[] && conkey OR indexprs IS NOT NULL OR indpred IS NOT NULL))
    OR EXISTS (
      SELECT FROM ship.user_triggers WHERE tgrelid = conrelid AND tgtype & 16 <> 0))) AS gives_way
  FROM reached, ship.referrers(relation) key WHERE $2
)
SELECT json_build_object(
  'reached', ARRAY(
    SELECT relation FROM reached UNION SELECT conrelid FROM referrers
    UNION SELECT confrelid FROM family JOIN pg_constraint ON conrelid = member WHERE contype = 'f'
    -- Dropping one of these can make a write accepted.
    UNION SELECT indexrelid FROM family JOIN pg_index ON indrelid = member
    WHERE NOT indisprimary AND (indisunique OR indexprs IS NOT NULL OR indpred IS NOT NULL)),
  'functions', ARRAY(SELECT DISTINCT function FROM hooks WHERE function IS NOT NULL),
  'required', ARRAY(SELECT DISTINCT attname FROM family JOIN pg_attribute ON attrelid = member WHERE attnotnull),
  'checks', ARRAY(
    SELECT json_build_object('name', conname, 'relation', conrelid, 'tree', conbin::text, 'is_validated', convalidated)
    FROM family JOIN pg_constraint ON conrelid = member WHERE contype = 'c' AND (conislocal OR member = $1)
    ORDER BY conname),
  'uniques', ARRAY(
    SELECT json_build_object(
      'name', relname, 'relation', indrelid, 'numbers', (indkey::smallint[])[0:indnkeyatts - 1],
      'is_plain', indisunique AND indexprs IS NULL AND indpred IS NULL AND 0 = ALL (indcollation::oid[])
        AND (SELECT bool_and(opcdefault) FROM pg_opclass WHERE oid = ANY (indclass::oid[])),
      'trees', array_remove(ARRAY[indexprs::text, indpred::text], NULL))
    FROM family JOIN pg_index ON indrelid = member JOIN pg_class ON oid = indexrelid
    WHERE (indisunique OR indisexclusion) AND NOT indisprimary AND NOT relispartition
      -- One that is being built concurrently counts once it is done, when its command can still fail.
      AND (indisvalid OR relkind = 'I')
    ORDER BY relname),
  'computed_indexes', ARRAY(
    SELECT json_build_object('name', relname, 'relation', indrelid, 'tree', tree, 'is_validated', true)
    FROM family JOIN pg_index ON indrelid = member JOIN pg_class ON oid = indexrelid,
      unnest(ARRAY[indexprs::text, indpred::text]) tree
    WHERE tree IS NOT NULL AND NOT relispartition ORDER BY relname),
  'foreign_keys', ARRAY(
    SELECT json_build_object(
      'name', conname, 'relation', conrelid, 'numbers', conkey, 'parent', confrelid::regclass::text,
      'parent_columns', ARRAY(
        SELECT (SELECT attname FROM pg_attribute WHERE (attrelid, attnum) = (confrelid, number))
        FROM unnest(confkey) number),
      -- MATCH FULL also refuses a key that is partly null.
      'parent_lasts', (confmatchtype <> 'f' OR cardinality(conkey) = 1) AND (
        confdeltype = 'c' OR EXISTS (SELECT FROM ship.synced WHERE relation = confrelid AND soft_delete IS NOT NULL)))
    FROM family JOIN pg_constraint ON conrelid = member WHERE contype = 'f' AND conparentid = 0 ORDER BY conname),
  'referrers', ARRAY(SELECT DISTINCT jsonb_build_array(conname, gives_way) FROM referrers),
  'hooks', ARRAY(
    SELECT json_build_object(
      'word', word, 'name', name, 'on', array_agg(DISTINCT verb),
      'is_vouched', EXISTS (
        SELECT FROM ship.vouched WHERE (vouched.relation, vouched.name) = (root::regclass, hooks.name::text COLLATE "default")
          AND (in_advance OR digest = ship.trigger_digest(root, vouched.name))),
      'vouch', format('SELECT ship.vouch(%L, %L%s)', root::regclass, quote_ident(name),
        CASE WHEN ship.is_new_trigger(root, name) THEN ', in_advance => true' END),
      'unsynced', (SELECT root::regclass::text WHERE NOT EXISTS (SELECT FROM ship.synced WHERE synced.relation = root)))
    FROM hooks, coalesce(pg_partition_root(relation)::oid, relation) root
    WHERE verb = 'delete' OR relation IN (SELECT member FROM family) GROUP BY word, name, root ORDER BY name))
