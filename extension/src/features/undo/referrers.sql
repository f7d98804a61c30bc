-- The foreign keys that point at table $1, or at one of its partitions.
SELECT json_build_object(
  'table', root::oid, 'sql', root::regclass::text, 'owner', ship.owner_of(root),
  'targets', ship.column_names(confrelid, confkey),
  'is_tree', conrelid = confrelid
    AND ship.column_names(conrelid, conkey) = ARRAY(SELECT parent FROM ship.hierarchies WHERE relation = conrelid),
  'condition', (
    SELECT string_agg(format('parent.%I OPERATOR(%s.%s) child.%I', its, oprnamespace::regnamespace, oprname, own), ' AND ')
    FROM unnest(ship.column_names(conrelid, conkey), ship.column_names(confrelid, confkey), conpfeqop) pair (own, its, equality)
    JOIN pg_operator operator ON operator.oid = equality)
    -- What the user has typed into a row themselves does not hold it back.
    || CASE WHEN root IN (SELECT sidecar FROM ship.sidecars) THEN
      ' AND (child.author OPERATOR(pg_catalog.=) ship.user_id()) IS NOT TRUE' ELSE '' END)
FROM unnest(ship.family($1)) member, ship.referrers(member), coalesce(pg_partition_root(conrelid), conrelid::regclass) root
WHERE contype = 'f' AND conparentid = 0
