-- The policies and grants that each shorthand stands for.
--
-- Only the extension calls these, as its owner and with a safe search_path, once it has checked
-- that the caller owns the tables.

-- A column's type, under any domains.
CREATE FUNCTION ship.base_type(target regclass, name text) RETURNS regtype STABLE LANGUAGE plpgsql AS $$
DECLARE
  base regtype := (SELECT atttypid FROM pg_attribute WHERE attrelid = target AND attname = name);
BEGIN
  WHILE (SELECT typtype = 'd' FROM pg_type WHERE oid = base) LOOP
    base := (SELECT typbasetype FROM pg_type WHERE oid = base);
  END LOOP;
  RETURN base;
END $$;

CREATE FUNCTION ship.is_members_list(target regclass) RETURNS boolean STABLE LANGUAGE plpgsql AS $$
BEGIN
  RETURN EXISTS (SELECT FROM ship.shorthands WHERE (other, kind) = (target, 'members'));
END $$;

-- The condition that a column holds the caller, in a form that its index serves.
CREATE FUNCTION ship.is_caller(target regclass, name text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  base regtype := ship.base_type(target, name);
BEGIN
  IF base <> ALL ('{text,varchar,uuid,smallint,integer,bigint}'::regtype[]) THEN
    RAISE datatype_mismatch USING MESSAGE = format('column "%s" of table %s cannot hold a user', name, target),
      DETAIL = format('Its type is %s.', base), HINT = 'Use a column of type text, uuid or an integer type.';
  END IF;
  RETURN format('%I = ship.user_id()%s', name,
    CASE WHEN base = 'uuid'::regtype THEN '::uuid' WHEN base <> ALL ('{text,varchar}'::regtype[]) THEN '::bigint' END);
END $$;

-- How a via shorthand finds out whether the caller may write the parent row.
--   none     The caller never may.
--   same     They may if they can read it.
--   listed   The same, and the parent's one policy is `members` as we wrote it. So the child can
--            go straight to the memberships, which saves every statement a lookup or two.
--   locking  The parent has other rules for writing, which Postgres applies to a row lock.
CREATE FUNCTION ship.via_writes(via ship.shorthands) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  parent regclass := via.other;
BEGIN
  IF NOT has_any_column_privilege('ship_user', parent, 'UPDATE') OR via.relation IN (SELECT sidecar FROM ship.sidecars)
    OR NOT EXISTS (SELECT FROM pg_policy WHERE polrelid = parent AND polpermissive AND polcmd IN ('*', 'w'))
  THEN
    RETURN 'none';
  ELSIF EXISTS (
    -- What a share link adds to reads does not count, since no write has one.
    SELECT FROM pg_policy
    WHERE polrelid = parent AND polcmd IN ('r', 'w') AND polname NOT IN ('ship_token', 'ship_token_trash', 'ship_guest')
  ) THEN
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

-- The condition that the caller can read a row's parent or, with `locks`, update it.
CREATE FUNCTION ship.has_parent(via ship.shorthands, locks boolean DEFAULT false) RETURNS text
STABLE LANGUAGE plpgsql AS $$
BEGIN
  RETURN format('EXISTS (SELECT FROM %s ship_parent WHERE ship_parent.%I = %s.%I%s)',
    via.other, via.other_column, via.relation, via.own_column,
    -- Postgres plans an EXISTS twice, as a probe and as a hash, and all that is inside it with
    -- each. OFFSET 0 leaves only the probe, or a long chain would never finish planning.
    CASE WHEN locks THEN ' FOR KEY SHARE' WHEN ship.via_depth(via.relation) > 3 THEN ' OFFSET 0' END);
END $$;

CREATE FUNCTION ship.drop_policies(shorthand ship.shorthands) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  policy record;
BEGIN
  FOR policy IN
    SELECT polname, polrelid::regclass FROM pg_policy
    WHERE polrelid = shorthand.relation
      AND polname ~ format('^ship_%s(_insert|_update|_delete|_parent)?$', shorthand.kind)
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
  mode text := CASE shorthand.kind
    WHEN 'public' THEN 'none' WHEN 'token' THEN 'none' WHEN 'via' THEN ship.via_writes(shorthand) ELSE 'same' END;
  among constant text := '%I = ANY (ARRAY(SELECT id FROM %s))';
  is_shared boolean := shorthand.kind = 'token';
  rule text;
BEGIN
  PERFORM ship.drop_policies(shorthand);
  CASE shorthand.kind
    WHEN 'public' THEN
      rule := 'ship.user_id() IS NOT NULL';
    WHEN 'owner' THEN
      rule := ship.is_caller(target, shorthand.own_column);
    WHEN 'token' THEN
      rule := ship.is_presented(target, shorthand.own_column);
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
      is_shared := EXISTS (SELECT FROM ship.shares(shorthand.other));
      UPDATE ship.shorthands SET (writes, is_under_token) = (mode, is_shared) WHERE (relation, kind) = (target, 'via');
      -- A user has few memberships, and a list of them lets a read use an index. Further down
      -- they may have any number of parents, and a write must not have to list them.
      rule := CASE mode
        WHEN 'listed' THEN format(among, shorthand.own_column,
          (SELECT roster FROM ship.shorthands WHERE (relation, kind) = (shorthand.other, 'members')))
        ELSE ship.has_parent(shorthand) END;
      -- Owning a row would be enough to put it under anybody's parent.
      IF EXISTS (SELECT FROM ship.shorthands WHERE (relation, kind) = (target, 'owner')) THEN
        EXECUTE format('CREATE POLICY ship_via_parent ON %s AS RESTRICTIVE TO ship_user WITH CHECK (%I IS NULL OR %s)',
          target, shorthand.own_column, rule);
      END IF;
      -- A link would show a signed-in holder who the members are.
      IF is_shared AND ship.is_members_list(target) THEN
        rule := 'ship.share_token() IS NULL AND ' || rule;
      END IF;
  END CASE;

  -- Whoever could write a members list could add themselves to it.
  IF ship.is_members_list(target) THEN
    mode := 'none';
  END IF;
  EXECUTE format('CREATE POLICY %I ON %s FOR %s TO ship_user USING (%s)',
    policy, target, CASE WHEN mode IN ('same', 'listed') THEN 'ALL' ELSE 'SELECT' END, rule);
  IF mode = 'locking' THEN
    EXECUTE format('
      CREATE POLICY ship_via_insert ON %1$s FOR INSERT TO ship_user WITH CHECK (%2$s);
      CREATE POLICY ship_via_update ON %1$s FOR UPDATE TO ship_user USING (%2$s);
      CREATE POLICY ship_via_delete ON %1$s FOR DELETE TO ship_user USING (%2$s)',
      target, ship.has_parent(shorthand, locks => true));
  END IF;
  PERFORM ship.open_table(target, mode <> 'none');
  IF is_shared OR shorthand.is_under_token THEN
    PERFORM ship.write_guest_policies(target);
  END IF;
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
      WHERE other = ANY (parents) AND kind = 'via'
        AND (SELECT count(*) FROM pg_class WHERE oid IN (relation, other)) = 2
    LOOP
      CONTINUE WHEN shorthand.writes = ship.via_writes(shorthand)
        AND shorthand.is_under_token = EXISTS (SELECT FROM ship.shares(shorthand.other));
      PERFORM ship.write_policies(shorthand);
      changed := changed || shorthand.relation::oid;
      RETURN NEXT shorthand.relation;
    END LOOP;
    parents := changed;
  END LOOP;
END $$;
