-- The shorthands of ship.sync, as policies and grants.
--
-- Only the extension calls these, as its owner and with a safe search_path, once it has checked
-- that the caller owns the tables.

-- A column's name, given as it is stored or as SQL would spell it.
CREATE FUNCTION ship.column_named(target regclass, given text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  stored text := (
    SELECT attname FROM pg_attribute
    WHERE attrelid = target AND attnum > 0 AND NOT attisdropped AND attname::text IN (
      given, CASE WHEN given ~ '^"([^"]|"")+"$' THEN (parse_ident(given))[1] ELSE lower(given COLLATE "C") END)
    ORDER BY attname::text = given DESC LIMIT 1);
BEGIN
  IF stored IS NULL THEN
    RAISE undefined_column USING MESSAGE = format('column "%s" of table %s does not exist', given, target);
  END IF;
  RETURN stored;
END $$;

-- The condition that a column holds the caller, in a form that its index serves.
CREATE FUNCTION ship.is_caller(target regclass, name text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  base regtype := (SELECT atttypid FROM pg_attribute WHERE attrelid = target AND attname = name);
BEGIN
  WHILE (SELECT typtype = 'd' FROM pg_type WHERE oid = base) LOOP
    base := (SELECT typbasetype FROM pg_type WHERE oid = base);
  END LOOP;
  IF base <> ALL ('{text,varchar,uuid,smallint,integer,bigint}'::regtype[]) THEN
    RAISE datatype_mismatch USING MESSAGE = format('column "%s" of table %s cannot hold a user', name, target),
      DETAIL = format('Its type is %s.', base), HINT = 'Use a column of type text, uuid or an integer type.';
  END IF;
  RETURN format('%I = ship.user_id()%s', name,
    CASE WHEN base = 'uuid'::regtype THEN '::uuid' WHEN base <> ALL ('{text,varchar}'::regtype[]) THEN '::bigint' END);
END $$;

CREATE VIEW ship.single_foreign_keys AS
SELECT DISTINCT conrelid::regclass AS child, own.attname::text AS child_column,
  confrelid::regclass AS parent, its.attname::text AS parent_column
FROM pg_constraint
JOIN pg_attribute own ON (own.attrelid, own.attnum) = (conrelid, conkey[1])
JOIN pg_attribute its ON (its.attrelid, its.attnum) = (confrelid, confkey[1])
WHERE contype = 'f' AND cardinality(conkey) = 1 AND conparentid = 0;

-- How a via shorthand finds out whether the caller may write the parent row.
--   none     He never may.
--   same     He may if he can read it.
--   listed   The same, and the parent's one policy is `members` as we wrote it. So the child can
--            go straight to the memberships, which saves every statement a lookup or two.
--   locking  The parent has other rules for writing, which Postgres applies to a row lock.
CREATE FUNCTION ship.via_writes(via ship.shorthands) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  parent regclass := via.other;
BEGIN
  IF NOT has_any_column_privilege('ship_user', parent, 'UPDATE')
    OR NOT EXISTS (SELECT FROM pg_policy WHERE polrelid = parent AND polpermissive AND polcmd IN ('*', 'w'))
  THEN
    RETURN 'none';
  ELSIF EXISTS (SELECT FROM pg_policy WHERE polrelid = parent AND polcmd IN ('r', 'w')) THEN
    RETURN 'locking';
  END IF;
  RETURN CASE WHEN has_column_privilege('ship_user', parent, via.other_column, 'SELECT') AND (
    SELECT count(*) = 1 AND bool_and(
      polroles = ARRAY['ship_user'::regrole::oid]
      AND regexp_replace(pg_get_expr(polqual, polrelid), 'SELECT (\S+\.)?id\s+FROM', 'SELECT id FROM')
        = format('(%I = ANY (ARRAY( SELECT id FROM %s)))', via.other_column, roster))
    FROM pg_policy JOIN ship.shorthands ON (relation, kind) = (parent, 'members') WHERE polrelid = parent
  ) THEN 'listed' ELSE 'same' END;
END $$;

-- How many via shorthands lie above a table, its own among them.
CREATE FUNCTION ship.via_depth(target regclass) RETURNS bigint STABLE LANGUAGE plpgsql AS $$
BEGIN
  RETURN (
    WITH RECURSIVE chain (link) AS (
      SELECT target UNION SELECT other FROM chain JOIN ship.shorthands ON (relation, kind) = (link, 'via'))
    SELECT count(*) - 1 FROM chain);
END $$;

CREATE FUNCTION ship.add_members(target regclass, list regclass, given text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  holder text := ship.column_named(list, given);
  keys ship.single_foreign_keys[] := ARRAY(
    SELECT key FROM ship.single_foreign_keys key
    WHERE (child, parent) = (list, target) AND child <> parent AND child_column <> holder);
  key ship.single_foreign_keys := keys[1];
  home regnamespace := (SELECT relnamespace FROM pg_class WHERE oid = list);
  stem text := (SELECT relname FROM pg_class WHERE oid = target);
  view text;
  attempt integer := 0;
BEGIN
  IF cardinality(keys) <> 1 THEN
    RAISE invalid_foreign_key USING MESSAGE = format('table %s cannot list the members of %s', list, target),
      DETAIL = format('It needs exactly one single-column foreign key to that table, and has %s.', cardinality(keys));
  END IF;
  IF (SELECT relforcerowsecurity FROM pg_class WHERE oid = list) THEN
    RAISE feature_not_supported USING MESSAGE = format('the members list %s forces row security on its owner', list),
      DETAIL = 'Memberships are read with the rights of that owner.',
      HINT = format('Run ALTER TABLE %s NO FORCE ROW LEVEL SECURITY, or write the policies yourself.', list);
  END IF;
  IF EXISTS (
    SELECT FROM ship.shorthands WHERE (relation, kind, own_column, other, other_column, user_column)
      = (target, 'members', key.parent_column, list, key.child_column, holder)
  ) THEN
    RETURN;
  END IF;
  PERFORM ship.drop_shorthand(target, 'members');

  WHILE octet_length(stem) > 40 LOOP
    stem := left(stem, -1);
  END LOOP;
  LOOP
    view := format('%s.%I', home, concat('ship_', stem, '_memberships', nullif(attempt, 0)));
    EXIT WHEN to_regclass(view) IS NULL;
    attempt := attempt + 1;
  END LOOP;
  -- The list's own policy would recurse into the list. A view reads it with its owner's rights,
  -- and unlike a SECURITY DEFINER function it is part of the statement's cached plan.
  EXECUTE format('CREATE VIEW %s WITH (security_barrier) AS SELECT %I AS id FROM %s WHERE %s',
    view, key.child_column, list, ship.is_caller(list, holder));
  EXECUTE format('COMMENT ON VIEW %s IS %L', view, 'Made by ship.sync: what the caller is a member of');
  INSERT INTO ship.shorthands (relation, kind, own_column, other, other_column, user_column, roster)
  VALUES (target, 'members', key.parent_column, list, key.child_column, holder, view::regclass);
END $$;

CREATE FUNCTION ship.add_via(target regclass, given text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  name text := ship.column_named(target, given);
  keys ship.single_foreign_keys[] := ARRAY(
    SELECT key FROM ship.single_foreign_keys key WHERE (child, child_column) = (target, name));
  key ship.single_foreign_keys := keys[1];
BEGIN
  IF cardinality(keys) <> 1 THEN
    RAISE invalid_foreign_key USING MESSAGE = format('table %s cannot sync via column "%s"', target, name),
      DETAIL = format('The column needs exactly one foreign key of its own, and has %s.', cardinality(keys));
  END IF;
  IF key.parent = target THEN
    RAISE invalid_recursion USING MESSAGE = format('table %s cannot sync via itself', target),
      HINT = 'Name a foreign key to another table.';
  END IF;
  IF NOT (SELECT relrowsecurity FROM pg_class WHERE oid = key.parent)
    OR NOT has_column_privilege('ship_user', key.parent, key.parent_column, 'SELECT')
  THEN
    RAISE object_not_in_prerequisite_state
      USING MESSAGE = format('table %s cannot sync via table %s', target, key.parent),
      DETAIL = 'That table has no row security, or ship_user may not read its key.',
      HINT = format('Run ship.sync for %s first.', key.parent);
  END IF;
  INSERT INTO ship.shorthands (relation, kind, own_column, other, other_column)
  VALUES (target, 'via', name, key.parent, key.parent_column);
END $$;

-- Removes a shorthand with all that was made for it. Some of that may have been dropped already.
CREATE FUNCTION ship.drop_shorthand(target regclass, which text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  old ship.shorthands;
BEGIN
  DELETE FROM ship.shorthands WHERE (relation, kind) = (target, which) RETURNING * INTO old;
  IF FOUND THEN
    PERFORM ship.drop_policies(old);
  END IF;
  IF EXISTS (SELECT FROM pg_class WHERE oid = old.roster) THEN
    -- The policies of children may read the view.
    PERFORM ship.follow_parents(ARRAY[target::oid]);
    EXECUTE format('DROP VIEW %s', old.roster);
  END IF;
END $$;

CREATE FUNCTION ship.drop_policies(shorthand ship.shorthands) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  policy record;
BEGIN
  FOR policy IN
    SELECT polname, polrelid::regclass FROM pg_policy
    WHERE polrelid = shorthand.relation AND polname ~ format('^ship_%s(_insert|_update|_delete)?$', shorthand.kind)
    UNION
    SELECT polname, polrelid::regclass FROM pg_policy JOIN pg_depend ON (classid, objid) = (pg_policy.tableoid, oid)
    WHERE polrelid = shorthand.other AND refobjid = shorthand.roster AND polname ~ '^ship_.*_memberships\d*$'
  LOOP
    EXECUTE format('DROP POLICY %I ON %s', policy.polname, policy.polrelid);
  END LOOP;
END $$;

-- Where reads and writes have one rule there is one policy, since Postgres checks equal rules once.
CREATE FUNCTION ship.write_policies(shorthand ship.shorthands) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  target regclass := shorthand.relation;
  policy text := 'ship_' || shorthand.kind;
  mode text := CASE shorthand.kind WHEN 'public' THEN 'none' WHEN 'via' THEN ship.via_writes(shorthand) ELSE 'same' END;
  among constant text := '%I = ANY (ARRAY(SELECT id FROM %s))';
  lookup text;
  rule text;
BEGIN
  PERFORM ship.drop_policies(shorthand);
  CASE shorthand.kind
    WHEN 'public' THEN
      rule := 'ship.user_id() IS NOT NULL';
    WHEN 'owner' THEN
      rule := ship.is_caller(target, shorthand.own_column);
    WHEN 'members' THEN
      rule := format(among, shorthand.own_column, shorthand.roster);
      EXECUTE format('ALTER VIEW %s OWNER TO %s', shorthand.roster,
        (SELECT relowner::regrole FROM pg_class WHERE oid = shorthand.other));
      EXECUTE format('GRANT SELECT ON %s TO ship_user', shorthand.roster);
      EXECUTE format('CREATE POLICY %I ON %s FOR SELECT TO ship_user USING (%s)',
        (SELECT relname FROM pg_class WHERE oid = shorthand.roster), shorthand.other,
        format(among, shorthand.other_column, shorthand.roster));
      PERFORM ship.open_table(shorthand.other, false);
    WHEN 'via' THEN
      UPDATE ship.shorthands SET writes = mode WHERE (relation, kind) = (target, 'via');
      lookup := format('SELECT FROM %s ship_parent WHERE ship_parent.%I = %s.%I',
        shorthand.other, shorthand.other_column, target, shorthand.own_column);
      -- A user has few memberships, and a list of them lets a read use an index. Further down
      -- he may have any number of parents, and a write must not have to list them.
      rule := CASE mode
        WHEN 'listed' THEN format(among, shorthand.own_column,
          (SELECT roster FROM ship.shorthands WHERE (relation, kind) = (shorthand.other, 'members')))
        -- Postgres plans an EXISTS twice, as a probe and as a hash, and all that is inside it with
        -- each. OFFSET 0 leaves only the probe, or a long chain would never finish planning.
        ELSE format('EXISTS (%s%s)', lookup, CASE WHEN ship.via_depth(target) > 3 THEN ' OFFSET 0' END) END;
  END CASE;

  -- Whoever could write a members list could add himself to it.
  IF EXISTS (SELECT FROM ship.shorthands WHERE (other, kind) = (target, 'members')) THEN
    mode := 'none';
  END IF;
  EXECUTE format('CREATE POLICY %I ON %s FOR %s TO ship_user USING (%s)',
    policy, target, CASE WHEN mode IN ('same', 'listed') THEN 'ALL' ELSE 'SELECT' END, rule);
  IF mode = 'locking' THEN
    EXECUTE format('
      CREATE POLICY ship_via_insert ON %1$s FOR INSERT TO ship_user WITH CHECK (EXISTS (%2$s FOR KEY SHARE));
      CREATE POLICY ship_via_update ON %1$s FOR UPDATE TO ship_user USING (EXISTS (%2$s FOR KEY SHARE));
      CREATE POLICY ship_via_delete ON %1$s FOR DELETE TO ship_user USING (EXISTS (%2$s FOR KEY SHARE))',
      target, lookup);
  END IF;
  PERFORM ship.open_table(target, mode <> 'none');
END $$;

-- Puts a table under row security, and only then lets ship_user at it.
CREATE FUNCTION ship.open_table(target regclass, writable boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  sequence regclass;
BEGIN
  IF NOT (SELECT relrowsecurity FROM pg_class WHERE oid = target) THEN
    EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', target);
  END IF;
  -- A grant of some columns is somebody's decision to keep the others back.
  IF NOT has_any_column_privilege('ship_user', target, 'SELECT') THEN
    EXECUTE format('GRANT SELECT ON %s TO ship_user', target);
  END IF;
  IF writable THEN
    EXECUTE format('GRANT %s DELETE ON %s TO ship_user', (
      SELECT string_agg(privilege || ',', ' ') FROM unnest('{INSERT,UPDATE}'::text[]) privilege
      WHERE NOT has_any_column_privilege('ship_user', target, privilege)), target);
    FOR sequence IN
      SELECT used.oid FROM pg_attrdef JOIN pg_depend ON (classid, objid) = (pg_attrdef.tableoid, pg_attrdef.oid)
      JOIN pg_class used ON (used.tableoid, used.oid) = (refclassid, refobjid)
      WHERE adrelid = target AND used.relkind = 'S'
        AND pg_has_role((SELECT relowner FROM pg_class WHERE oid = target), used.relowner, 'USAGE')
    LOOP
      EXECUTE format('GRANT USAGE ON SEQUENCE %s TO ship_user', sequence);
    END LOOP;
  END IF;
END $$;

-- Replaces a table's shorthands. Returns the tables whose policies that changes.
CREATE FUNCTION ship.set_shorthands(
  target regclass, list regclass, list_column text, via text, owner text, public boolean
) RETURNS SETOF regclass LANGUAGE plpgsql AS $$
DECLARE
  tables regclass[] := ARRAY[target, list] || ARRAY(
    SELECT other FROM ship.shorthands WHERE (relation, kind) = (target, 'members'));
BEGIN
  PERFORM ship.drop_shorthand(target, kind) FROM ship.shorthands
  WHERE relation = target AND (kind <> 'members' OR list IS NULL);
  IF list IS NOT NULL THEN
    PERFORM ship.add_members(target, list, list_column);
  END IF;
  IF via IS NOT NULL THEN
    PERFORM ship.add_via(target, via);
  END IF;
  IF owner IS NOT NULL THEN
    INSERT INTO ship.shorthands (relation, kind, own_column) VALUES (target, 'owner', ship.column_named(target, owner));
  END IF;
  IF public THEN
    INSERT INTO ship.shorthands (relation, kind) VALUES (target, 'public');
  END IF;
  PERFORM ship.write_policies(shorthand) FROM ship.shorthands shorthand WHERE relation = ANY (tables);
  RETURN QUERY SELECT DISTINCT unnest(array_remove(tables, NULL));
END $$;

-- Removes a table's shorthands, and the grants that no other shorthand needs.
CREATE FUNCTION ship.clear_shorthands(target regclass) RETURNS SETOF regclass LANGUAGE plpgsql AS $$
DECLARE
  had_any boolean := EXISTS (SELECT FROM ship.shorthands WHERE relation = target);
  changed regclass;
BEGIN
  FOR changed IN SELECT ship.set_shorthands(target, NULL, NULL, NULL, NULL, false) LOOP
    IF had_any AND NOT EXISTS (SELECT FROM pg_policy WHERE polrelid = changed) THEN
      EXECUTE format('REVOKE SELECT, INSERT, UPDATE, DELETE ON %s FROM ship_user', changed);
    END IF;
    RETURN NEXT changed;
  END LOOP;
END $$;

-- Grants ship_user the schemas of a table's shorthands. Returns those that `caller` may not grant.
CREATE FUNCTION ship.open_schemas(target regclass, caller oid) RETURNS SETOF regnamespace LANGUAGE plpgsql AS $$
DECLARE
  space regnamespace;
BEGIN
  FOR space IN
    SELECT DISTINCT relnamespace FROM ship.shorthands JOIN pg_class ON oid IN (relation, other)
    WHERE relation = target AND NOT has_schema_privilege('ship_user', relnamespace, 'USAGE')
  LOOP
    IF has_schema_privilege(caller, space, 'USAGE WITH GRANT OPTION') THEN
      EXECUTE format('GRANT USAGE ON SCHEMA %s TO ship_user', space);
    ELSE
      RETURN NEXT space;
    END IF;
  END LOOP;
END $$;

-- Brings the shorthands that lean on these tables up to date, to any depth. Returns whose changed.
CREATE FUNCTION ship.follow_parents(parents oid[]) RETURNS SETOF regclass LANGUAGE plpgsql AS $$
DECLARE
  shorthand ship.shorthands;
  changed oid[];
  move text;
BEGIN
  FOR move IN
    SELECT format('ALTER VIEW %s OWNER TO %s', roster, list.relowner::regrole)
    FROM ship.shorthands JOIN pg_class list ON list.oid = other JOIN pg_class view ON view.oid = roster
    WHERE other = ANY (parents) AND view.relowner <> list.relowner
  LOOP
    EXECUTE move;
  END LOOP;
  WHILE parents <> '{}' LOOP
    changed := '{}';
    FOR shorthand IN
      -- The running command may have dropped either table.
      SELECT via.* FROM ship.shorthands via
      WHERE other = ANY (parents) AND kind = 'via' AND (SELECT count(*) FROM pg_class WHERE oid IN (relation, other)) = 2
    LOOP
      CONTINUE WHEN shorthand.writes = ship.via_writes(shorthand);
      PERFORM ship.write_policies(shorthand);
      changed := changed || shorthand.relation::oid;
      RETURN NEXT shorthand.relation;
    END LOOP;
    parents := changed;
  END LOOP;
END $$;

REVOKE ALL ON FUNCTION
  ship.column_named, ship.is_caller, ship.via_writes, ship.via_depth, ship.add_members, ship.add_via,
  ship.drop_shorthand, ship.drop_policies, ship.write_policies, ship.open_table, ship.set_shorthands,
  ship.clear_shorthands, ship.open_schemas, ship.follow_parents
FROM PUBLIC;
