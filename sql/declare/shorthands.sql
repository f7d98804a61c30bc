-- Checks and stores the shorthands of ship.sync.
--
-- Only the extension calls these, as its owner and with a safe search_path, once it has checked
-- that the caller owns the tables.

CREATE VIEW ship.single_foreign_keys AS
SELECT DISTINCT conrelid::regclass AS child, own.attname::text AS child_column,
  confrelid::regclass AS parent, its.attname::text AS parent_column
FROM pg_constraint
JOIN pg_attribute own ON (own.attrelid, own.attnum) = (conrelid, conkey[1])
JOIN pg_attribute its ON (its.attrelid, its.attnum) = (confrelid, confkey[1])
WHERE contype = 'f' AND cardinality(conkey) = 1 AND conparentid = 0;

-- The name that SQL would take this for.
CREATE FUNCTION ship.unquoted(given text) RETURNS text IMMUTABLE
  RETURN CASE WHEN given ~ '^"([^"]|"")+"$' THEN (parse_ident(given))[1] ELSE lower(given COLLATE "C") COLLATE "default" END;

-- A column's name, given as it is stored or as SQL would spell it.
CREATE FUNCTION ship.column_named(target regclass, given text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  stored text := (
    SELECT attname FROM pg_attribute
    WHERE attrelid = target AND attnum > 0 AND NOT attisdropped AND attname::text IN (given, ship.unquoted(given))
    ORDER BY attname::text = given DESC LIMIT 1);
BEGIN
  IF stored IS NULL THEN
    RAISE undefined_column USING MESSAGE = format('column "%s" of table %s does not exist', given, target);
  END IF;
  RETURN stored;
END $$;

-- The list's own policy would recurse into the list. A view reads it with its owner's rights, and unlike a SECURITY
-- DEFINER function it is part of the statement's cached plan. Postgres writes through no view that has two items in
-- FROM, whoever is granted what, and plans this one as if it had only the first.
CREATE FUNCTION ship.memberships_query(list regclass, key text, holder text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN format('WITH (security_barrier) AS SELECT %I AS id FROM %s, (SELECT) ship_read_only WHERE %s',
    key, list, ship.is_caller(list, holder));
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
      HINT = format('Write the policies yourself, or run ALTER TABLE %s NO FORCE ROW LEVEL SECURITY.', list);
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
  EXECUTE format('CREATE VIEW %s %s', view, ship.memberships_query(list, key.child_column, holder));
  PERFORM ship.undo_default_privileges('pg_class', view::regclass);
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
  IF old.kind = 'token' OR old.is_under_token THEN
    PERFORM ship.write_guest_policies(target);
  END IF;
  IF EXISTS (SELECT FROM pg_class WHERE oid = old.roster) THEN
    -- The policies of children may read the view.
    PERFORM ship.follow_parents(ARRAY[target::oid]);
    EXECUTE format('DROP VIEW %s', old.roster);
  END IF;
END $$;

-- Replaces a table's shorthands. Returns the tables whose policies that changes.
CREATE FUNCTION ship.set_shorthands(
  target regclass, list regclass, list_column text, via text, owner text, token text, public boolean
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
  IF token IS NOT NULL THEN
    PERFORM ship.check_token(target, ship.column_named(target, token));
    INSERT INTO ship.shorthands (relation, kind, own_column) VALUES (target, 'token', ship.column_named(target, token));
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
  FOR changed IN SELECT ship.set_shorthands(target, NULL, NULL, NULL, NULL, NULL, false) LOOP
    IF had_any AND NOT EXISTS (SELECT FROM pg_policy WHERE polrelid = changed) THEN
      EXECUTE format('REVOKE SELECT, INSERT, UPDATE, DELETE ON %s FROM ship_user', changed);
    END IF;
    RETURN NEXT changed;
  END LOOP;
END $$;
