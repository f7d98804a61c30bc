-- Updates ship_sync from 0.1.0 to 0.2.0.

-- As this command ends, arming derives everything anew, and brings what declarations have generated up to date.
ALTER TABLE ship.armed ADD revision bigint NOT NULL DEFAULT 0, ADD PRIMARY KEY (system_identifier);
DELETE FROM ship.armed;

ALTER TABLE ship.synced ADD format smallint NOT NULL DEFAULT 1, ADD accepted text[] NOT NULL DEFAULT '{}';
DROP FUNCTION ship.relay_key;
DROP TABLE ship.bus;

DO $$
BEGIN
  IF NOT (SELECT rolsuper FROM pg_namespace JOIN pg_roles ON pg_roles.oid = nspowner WHERE nspname = 'ship') THEN
    ALTER SCHEMA ship OWNER TO CURRENT_USER;
  END IF;
END $$;

DROP ROUTINE ship.join, ship.lagging_text, ship.live, ship.query;

ALTER TABLE ship.log ALTER facts SET STATISTICS 0;

CREATE FUNCTION ship.confirmed() RETURNS bigint[]
  LANGUAGE c AS 'MODULE_PATHNAME', 'confirmed_wrapper';

CREATE FUNCTION ship.stay_asynchronous() RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'stay_asynchronous_wrapper';

CREATE FUNCTION ship.types_within(target regclass, columns text[]) RETURNS SETOF pg_type STABLE ROWS 2 LANGUAGE plpgsql AS $$
BEGIN
  RETURN QUERY
    WITH RECURSIVE within (type) AS (
      SELECT atttypid FROM pg_attribute WHERE attrelid = target AND attname = ANY (columns) AND atttypid >= 16384
      UNION
      SELECT part FROM within JOIN pg_type ON oid = type, unnest(ARRAY[typelem, typbasetype]
        || ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid)
        || ARRAY(SELECT rngsubtype FROM pg_range WHERE typtype IN ('r', 'm') AND type IN (rngtypid, rngmultitypid))) part
      WHERE part >= 16384)
    SELECT pg_type.* FROM within JOIN pg_type ON oid = type;
END $$;

CREATE OR REPLACE FUNCTION ship.layout(target regclass, columns text[]) RETURNS text STABLE LANGUAGE plpgsql AS $$
BEGIN
  RETURN ship.family(target)::text || ARRAY(
    SELECT conkey::text FROM pg_constraint WHERE conrelid = target AND contype = 'p')::text || ARRAY(
    SELECT (atttypid, atttypmod, (SELECT oid FROM pg_attrdef WHERE (adrelid, adnum, attgenerated) = (target, attnum, 'v')))
    FROM pg_attribute WHERE attrelid = target AND attname = ANY (columns) ORDER BY attnum)::text || ARRAY(
    SELECT (ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = type.oid ORDER BY enumsortorder),
      ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0 ORDER BY attnum))
    FROM ship.types_within(target, columns) type ORDER BY oid)::text;
END $$;

CREATE OR REPLACE FUNCTION ship.settle(target regclass, OUT changed boolean, OUT reset integer) LANGUAGE plpgsql AS $$
DECLARE
  shown text[] := (SELECT columns FROM ship.synced WHERE relation = target);
  wanted boolean := shown IS NOT NULL OR EXISTS (SELECT FROM ship.needs WHERE relation = target);
  names text[] := shown || ARRAY(
    SELECT attname::text COLLATE "default" FROM pg_attribute
    WHERE attrelid = target AND attname <> ALL (coalesce(shown, '{}'))
      AND attname IN (SELECT unnest(columns) FROM ship.needs WHERE relation = target)
    ORDER BY attnum);
  before text := (SELECT layout FROM ship.layouts WHERE relation = target);
  after text;
  old record;
  latest integer;
BEGIN
  SELECT shape, synced, columns, table_name INTO old FROM ship.captures JOIN ship.shapes ON id = shape
  WHERE captures.relation = target;
  latest := old.shape;
  IF NOT wanted OR NOT EXISTS (SELECT FROM pg_class WHERE oid = target) THEN
    DELETE FROM ship.layouts WHERE relation = target;
    UPDATE ship.shapes SET relation = NULL WHERE relation = target;
    DELETE FROM ship.captures WHERE relation = target;
    changed := FOUND;
    -- A partition's triggers are those of the table that it belongs to.
    PERFORM ship.set_triggers(target, false) FROM pg_class WHERE oid = target AND NOT relispartition;
    RETURN;
  END IF;

  changed := (old.columns, old.synced, old.table_name)
    IS DISTINCT FROM (names, coalesce(cardinality(shown), 0), target::text);
  IF changed THEN
    -- A writer that is under way would go on capturing in the old shape.
    EXECUTE format('LOCK TABLE %s IN SHARE ROW EXCLUSIVE MODE', target);
    INSERT INTO ship.shapes (table_name, columns, synced, relation, present)
    VALUES (target::text, names, coalesce(cardinality(shown), 0), target, names) RETURNING id INTO latest;
    INSERT INTO ship.captures VALUES (target, latest) ON CONFLICT (relation) DO UPDATE SET shape = excluded.shape;
  END IF;
  changed := ship.set_triggers(target, true) OR changed;

  IF before <> ship.layout(target, old.columns) THEN
    reset := latest;
  END IF;
  -- An upsert would lock the row even if it changed nothing, and hold up other migrations.
  after := ship.layout(target, names);
  IF after IS DISTINCT FROM before THEN
    INSERT INTO ship.layouts VALUES (target, after) ON CONFLICT (relation) DO UPDATE SET layout = excluded.layout;
  END IF;
END $$;

CREATE FUNCTION ship.unquoted(given text) RETURNS text IMMUTABLE
  RETURN CASE WHEN given ~ '^"([^"]|"")+"$' THEN (parse_ident(given))[1] ELSE lower(given COLLATE "C") COLLATE "default" END;

CREATE OR REPLACE FUNCTION ship.column_named(target regclass, given text) RETURNS text LANGUAGE plpgsql AS $$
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

CREATE FUNCTION ship.memberships_query(list regclass, key text, holder text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN format('WITH (security_barrier) AS SELECT %I AS id FROM %s, (SELECT) ship_read_only WHERE %s',
    key, list, ship.is_caller(list, holder));
END $$;

CREATE OR REPLACE FUNCTION ship.add_members(target regclass, list regclass, given text) RETURNS void LANGUAGE plpgsql AS $$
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

CREATE OR REPLACE FUNCTION ship.via_writes(via ship.shorthands) RETURNS text LANGUAGE plpgsql AS $$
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

CREATE OR REPLACE FUNCTION ship.write_policies(shorthand ship.shorthands) RETURNS void LANGUAGE plpgsql AS $$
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

CREATE FUNCTION ship.withhold_token(target regclass) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
  RETURN QUERY
    UPDATE ship.synced SET columns = array_remove(columns, own_column), writable = array_remove(writable, own_column)
    FROM ship.shorthands token
    WHERE (synced.relation, token.relation, kind) = (target, target, 'token') AND own_column = ANY (columns)
    RETURNING own_column;
END $$;

CREATE FUNCTION ship.write_trash_policy(target regclass, is_reached boolean) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  wanted text := (
    SELECT soft_delete FROM ship.synced JOIN pg_attribute ON (attrelid, attname) = (relation, soft_delete::name)
    WHERE relation = target AND is_reached AND target NOT IN (SELECT sidecar FROM ship.sidecars));
  present text := (
    SELECT coalesce(min(attname::text COLLATE "default"), '') FROM pg_policy
    LEFT JOIN pg_depend ON (classid, objid, refobjid) = (pg_policy.tableoid, pg_policy.oid, polrelid) AND refobjsubid > 0
    LEFT JOIN pg_attribute ON (attrelid, attnum) = (polrelid, refobjsubid)
    WHERE (polrelid, polname) = (target, 'ship_token_trash') HAVING count(*) > 0);
BEGIN
  IF wanted IS NOT DISTINCT FROM present THEN
    RETURN false;
  END IF;
  IF present IS NOT NULL THEN
    EXECUTE format('DROP POLICY ship_token_trash ON %s', target);
  END IF;
  IF wanted IS NOT NULL THEN
    EXECUTE format('
      CREATE POLICY ship_token_trash ON %s AS RESTRICTIVE FOR SELECT
      USING (%I IS NULL OR ship.share_token() IS NULL)', target, wanted);
  END IF;
  RETURN true;
END $$;

CREATE OR REPLACE FUNCTION ship.write_guest_policies(target regclass) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  space regnamespace := (SELECT relnamespace FROM pg_class WHERE oid = target);
  rule text := (
    SELECT string_agg(CASE kind WHEN 'token' THEN ship.is_presented(target, own_column)
      ELSE ship.has_parent(share) END, ' OR ')
    FROM ship.shares(target) share);
  policy name;
BEGIN
  FOR policy IN
    SELECT polname FROM pg_policy WHERE polrelid = target AND polname IN ('ship_guest', 'ship_guest_only')
  LOOP
    EXECUTE format('DROP POLICY %I ON %s', policy, target);
  END LOOP;
  PERFORM ship.write_trash_policy(target, rule IS NOT NULL);
  IF rule IS NOT NULL THEN
    -- The restrictive twin keeps the table's policies for PUBLIC from adding anything.
    EXECUTE format('
      CREATE POLICY ship_guest ON %1$s FOR SELECT TO ship_guest USING (%2$s);
      CREATE POLICY ship_guest_only ON %1$s AS RESTRICTIVE TO ship_guest USING (%2$s) WITH CHECK (false);
      GRANT SELECT ON %1$s TO ship_guest', target, rule);
    -- ship.sync fails unless ship_user may use the schema too.
    IF NOT has_schema_privilege('ship_guest', space, 'USAGE') THEN
      EXECUTE format('GRANT USAGE ON SCHEMA %s TO ship_guest', space);
    END IF;
  ELSIF space IS NOT NULL
    AND NOT EXISTS (SELECT FROM pg_policy WHERE polrelid = target AND 'ship_guest'::regrole = ANY (polroles))
  THEN
    EXECUTE format('REVOKE SELECT ON %s FROM ship_guest', target);
  END IF;
END $$;

CREATE FUNCTION ship.undo_default_privileges(catalog regclass, object oid) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  target record;
  defaults record;
  grantee text;
BEGIN
  SELECT word || ' ' || identity AS name, code::"char", space, owner, items INTO STRICT target FROM (
    SELECT 'TABLE', 'r', relnamespace, relowner, relacl FROM pg_class WHERE (tableoid, oid) = (catalog, object)
    UNION ALL SELECT 'ROUTINE', 'f', pronamespace, proowner, proacl FROM pg_proc WHERE (tableoid, oid) = (catalog, object)
    UNION ALL SELECT 'TYPE', 'T', typnamespace, typowner, typacl FROM pg_type WHERE (tableoid, oid) = (catalog, object)
  ) held (word, code, space, owner, items), pg_identify_object(catalog, object, 0);
  -- Those of any role count, since a restore makes an object as one role and gives it to another.
  SELECT count(*) > 0 AS exist,
    array_agg(item.grantee) FILTER (WHERE item.grantee NOT IN (defaclrole, target.owner)) AS grantees,
    bool_or(defaclnamespace = 0 AND 0 NOT IN (SELECT (aclexplode(nullif(defaclacl, '{}'))).grantee)) AS close_to_public
  INTO defaults FROM pg_default_acl LEFT JOIN aclexplode(nullif(defaclacl, '{}')) item ON true
  WHERE defaclobjtype = target.code AND defaclnamespace IN (0, target.space);
  IF NOT defaults.exist THEN
    RETURN false;
  END IF;

  -- Functions and types are open to PUBLIC in any database.
  FOR grantee IN
    SELECT DISTINCT coalesce(nullif(role, 0)::regrole::text, 'PUBLIC') FROM unnest(defaults.grantees) role
    WHERE role <> 0 OR target.code = 'r'
  LOOP
    EXECUTE format('REVOKE ALL ON %s FROM %s CASCADE', target.name, grantee);
  END LOOP;
  EXECUTE format('GRANT ALL ON %s TO %s', target.name, target.owner::regrole);
  -- A grant by hand shows that somebody chose who may use it.
  IF target.code <> 'r' AND defaults.close_to_public AND NOT EXISTS (
    SELECT FROM aclexplode(nullif(target.items, '{}')) item WHERE item.grantee <> ALL (defaults.grantees || target.owner)
  ) THEN
    EXECUTE format('GRANT ALL ON %s TO PUBLIC', target.name);
  END IF;
  RETURN true;
END $$;

CREATE FUNCTION ship.settle_grants(target regclass) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF ship.undo_default_privileges('pg_class', target) THEN
    PERFORM ship.write_policies(shorthand) FROM ship.shorthands shorthand WHERE relation = target;
  END IF;
  -- The policies of a document's table may be for any role. This one's subquery checks them, and the privileges.
  IF EXISTS (SELECT FROM pg_policy WHERE (polrelid, polname) = (target, 'ship_text')) THEN
    EXECUTE format('GRANT SELECT ON %s TO PUBLIC', target);
  END IF;
  IF target IN (SELECT sidecar FROM ship.sidecars) THEN
    EXECUTE format('REVOKE INSERT, UPDATE, DELETE ON %s FROM ship_user', target);
  END IF;
END $$;

CREATE FUNCTION ship.renew_memberships(view regclass) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF pg_relation_is_updatable(view, false) <> 0 THEN
    EXECUTE format('CREATE OR REPLACE VIEW %s %s', view, (
      SELECT ship.memberships_query(other, other_column, user_column) FROM ship.shorthands WHERE roster = view));
  END IF;
  IF ship.undo_default_privileges('pg_class', view) THEN
    EXECUTE format('GRANT SELECT ON %s TO ship_user', view);
  END IF;
END $$;

CREATE FUNCTION ship.live(
  function text, include text[] DEFAULT '{}', strategy text DEFAULT NULL, every interval DEFAULT NULL,
  security_definer boolean DEFAULT false
) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'live_wrapper';

COMMENT ON FUNCTION ship.live IS 'Lets clients subscribe to an SQL function';

CREATE FUNCTION ship.query(function text, security_definer boolean DEFAULT false) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'query_wrapper';

COMMENT ON FUNCTION ship.query IS 'Lets clients run a read-only function once, on request';

CREATE OR REPLACE VIEW ship.queries WITH (security_barrier) AS
SELECT name, function::regprocedure::text AS function, purpose = 'live' AS is_live,
  ARRAY(SELECT jsonb_array_elements_text(options -> 'include')) AS include,
  (options ->> 'security_definer')::boolean IS TRUE AS security_definer,
  options ->> 'chosen' AS strategy, ARRAY(SELECT jsonb_array_elements_text(options -> 'reasons')) AS reasons,
  (options ->> 'every_ms')::bigint * interval '1 millisecond' AS every
FROM ship.declared_functions WHERE purpose IN ('live', 'query') AND ship.may_inspect(current_user, owner);

CREATE TABLE ship.vouched (
  relation   regclass REFERENCES ship.synced ON DELETE CASCADE,
  name       text,
  -- What ship.trigger_digest said of the definition that is vouched for.
  digest     bytea,
  -- The next definition is vouched for too.
  in_advance boolean NOT NULL,
  PRIMARY KEY (relation, name)
);

SELECT pg_extension_config_dump('ship.vouched', '');

CREATE FUNCTION ship.vouch("table" regclass, trigger text, in_advance boolean DEFAULT false) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'vouch_wrapper';

COMMENT ON FUNCTION ship.vouch IS 'Says that a trigger refuses nothing, and changes only the columns in server_fills';

CREATE FUNCTION ship.drop_vouch("table" regclass, trigger text) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'drop_vouch_wrapper';

COMMENT ON FUNCTION ship.drop_vouch IS 'Undoes ship.vouch';

CREATE VIEW ship.vouches WITH (security_barrier) AS
SELECT relation AS "table", name AS trigger, in_advance FROM ship.vouched JOIN pg_class ON oid = relation
WHERE ship.may_inspect(current_user, relowner);

CREATE VIEW ship.user_triggers AS
SELECT oid, tgrelid, tgname, tgfoid, tgtype, tgenabled, tgconstraint, tgattr, tgargs, xmin AS made_in
FROM pg_trigger, (SELECT) read_only
WHERE NOT tgisinternal AND tgfoid NOT IN (
  SELECT objid FROM pg_extension JOIN pg_depend ON (refclassid, refobjid) = (pg_extension.tableoid, pg_extension.oid)
  WHERE extname = 'pg_repack' AND (classid, deptype) = ('pg_proc'::regclass, 'e')
) AND (SELECT pronamespace FROM pg_proc WHERE oid = tgfoid) <> 'ship'::regnamespace;

CREATE FUNCTION ship.trigger_digest(target regclass, name text) RETURNS bytea
STABLE LANGUAGE plpgsql SET TimeZone = 'UTC' SET DateStyle = 'ISO' SET IntervalStyle = 'postgres' AS $$
BEGIN
  RETURN (
    SELECT sha256(convert_to(string_agg(DISTINCT definition, '' ORDER BY definition), 'UTF8'))
    FROM ship.user_triggers hook JOIN pg_proc proc ON proc.oid = tgfoid, LATERAL (
      SELECT json_build_array(
        tgtype, encode(tgargs, 'hex'), cardinality(tgattr::smallint[]), prosrc, probin, proconfig, prosecdef,
        substring(pg_get_triggerdef(hook.oid) FROM ' WHEN \((.*)\) EXECUTE FUNCTION '))::text COLLATE "C"
    ) described (definition)
    WHERE tgrelid = ANY (ship.family(target)) AND tgname = trigger_digest.name::name);
END $$;

CREATE FUNCTION ship.is_new_trigger(target regclass, name text) RETURNS boolean STABLE LANGUAGE plpgsql AS $$
BEGIN
  RETURN EXISTS (
    SELECT FROM ship.user_triggers JOIN pg_proc proc ON proc.oid = tgfoid
    WHERE tgrelid = ANY (ship.family(target)) AND tgname = is_new_trigger.name::name
      AND least(age(made_in), age(proc.xmin)) <= 0);
END $$;

CREATE FUNCTION ship.follow_triggers(target regclass) RETURNS SETOF oid LANGUAGE plpgsql AS $$
BEGIN
  UPDATE ship.vouched SET digest = ship.trigger_digest(target, name), in_advance = false
  WHERE relation = target AND in_advance AND ship.trigger_digest(target, name) <> coalesce(digest, '');
  DELETE FROM ship.vouched
  WHERE relation = target AND NOT in_advance AND digest IS DISTINCT FROM ship.trigger_digest(target, name);
  RETURN QUERY SELECT tgfoid FROM ship.vouched
  JOIN ship.user_triggers ON tgrelid = ANY (ship.family(target)) AND tgname = name::name WHERE relation = target;
END $$;

CREATE FUNCTION ship.carry_vouches_over() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO ship.vouched
  SELECT DISTINCT relation, tgname, ship.trigger_digest(relation, tgname), false
  FROM ship.synced JOIN ship.user_triggers ON tgrelid = ANY (ship.family(relation))
  WHERE format = 1 AND server_fills IS NOT NULL AND tgconstraint = 0 ON CONFLICT DO NOTHING;
  UPDATE ship.synced SET format = 2 WHERE format = 1;
  RETURN FOUND;
END $$;

CREATE OR REPLACE FUNCTION ship.start_over(system_identifier bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM ship.armed;
  DELETE FROM ship.bindings;
  DELETE FROM ship.dependencies;
  DELETE FROM ship.needs;
  DELETE FROM ship.layouts;
  INSERT INTO ship.armed VALUES (system_identifier);
  INSERT INTO ship.bindings SELECT purpose, name, function FROM ship.declared_functions WHERE function IS NOT NULL;
  INSERT INTO ship.dependencies
  SELECT purpose, function, function, false FROM ship.bindings
  UNION ALL
  SELECT 'table', relation, relation, false FROM ship.synced;

  -- Logical replication copies rows, and not the sequences that numbered them.
  PERFORM setval(counter, highest) FROM (VALUES
    ('ship.log_id'::regclass, (SELECT max(id) FROM ship.log)), ('ship.shape_id', (SELECT max(id) FROM ship.shapes)),
    ('ship.subject_id', (SELECT max(id) FROM ship.subjects)), ('ship.secret_id', (SELECT max(id) FROM ship.secrets))
  ) numbered (counter, highest) WHERE highest > coalesce(pg_sequence_last_value(counter), 0);
END $$;

ALTER TABLE ship.outcomes ALTER body SET STATISTICS 0;

ALTER TABLE ship.keys ALTER result SET STATISTICS 0;

CREATE FUNCTION ship.resync(bytea) RETURNS bytea
  STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'resync_wrapper';

CREATE FUNCTION ship.read(bytea) RETURNS bytea
  STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'read_wrapper';

CREATE FUNCTION ship.rerun(bytea) RETURNS bytea
  STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'rerun_wrapper';

CREATE FUNCTION ship.unsealed(bytea) RETURNS bytea
  STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'unsealed_wrapper';

CREATE FUNCTION ship.next_log_id() RETURNS bigint
  SECURITY DEFINER SET search_path = pg_catalog, pg_temp
  RETURN (SELECT last_value + is_called::int FROM ship.log_id);

CREATE FUNCTION ship.read_log(starts bigint[], ends bigint[]) RETURNS TABLE (id bigint, xid bigint, facts bytea)
  STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off
BEGIN ATOMIC
  SELECT log.id, log.xid::text::bigint, ship.unsealed(log.facts)
  FROM unnest(starts, ends) wanted (first, past),
    LATERAL (SELECT * FROM ship.log WHERE log.id >= first AND log.id < past OFFSET 0) log
  ORDER BY max(log.id) OVER (PARTITION BY log.xid), log.id;

END;

CREATE FUNCTION ship.lagging_text(waits boolean) RETURNS TABLE (name text, key text, is_due boolean)
  STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'lagging_text_wrapper';

CREATE OR REPLACE PROCEDURE ship.settle_text(only_paused boolean DEFAULT false, INOUT has_more boolean DEFAULT NULL)
LANGUAGE plpgsql AS $$
DECLARE
  lagging record;
BEGIN
  has_more := false;
  FOR lagging IN SELECT * FROM ship.lagging_text(NOT only_paused) LOOP
    has_more := only_paused;
    CONTINUE WHEN only_paused AND NOT lagging.is_due;
    PERFORM ship.settle_document(lagging.name, lagging.key, false, NOT only_paused);
    COMMIT;
  END LOOP;
END $$;

ALTER TABLE ship.windows REPLICA IDENTITY FULL;

ALTER TABLE ship.holds REPLICA IDENTITY FULL;

COMMENT ON FUNCTION ship.shred IS 'Shreds a subject''s keys as this transaction commits, though their rows stay';

CREATE UNLOGGED TABLE ship.bus (channel text NOT NULL);

ALTER TABLE ship.bus ALTER channel SET STATISTICS 0;

CREATE UNIQUE INDEX bus_has_one_row ON ship.bus ((true));

CREATE FUNCTION ship.channel() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  IF NOT EXISTS (TABLE ship.bus) THEN
    INSERT INTO ship.bus VALUES ('ship_' || replace(gen_random_uuid()::text, '-', '')) ON CONFLICT DO NOTHING;
  END IF;
  RETURN (TABLE ship.bus);
END $$;

CREATE OR REPLACE FUNCTION ship.listen() RETURNS void
  SECURITY DEFINER SET search_path = pg_catalog, pg_temp LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('LISTEN %I', ship.channel());
END $$;

CREATE OR REPLACE FUNCTION ship.notify(payloads text[]) RETURNS void
  SECURITY DEFINER SET search_path = pg_catalog, pg_temp LANGUAGE plpgsql AS $$
BEGIN
  PERFORM pg_notify((SELECT ship.channel()), payload) FROM unnest(payloads) payload;
END $$;

CREATE FUNCTION ship.relay_key() RETURNS bytea
  SECURITY DEFINER SET search_path = pg_catalog, pg_temp
  RETURN sha256(convert_to('relay ' || ship.channel(), 'UTF8'));

CREATE OR REPLACE FUNCTION ship.changes(
  "table" regclass, key anycompatible, "column" text DEFAULT NULL, before bigint DEFAULT NULL, "limit" integer DEFAULT NULL
) RETURNS TABLE (
  id bigint, at timestamptz, user_id text, role text, mutation text, action text,
  field text, old_state text, old_value jsonb, new_state text, new_value jsonb
) LANGUAGE sql AS $$
  SELECT (change ->> 'id')::bigint, (change ->> 'at')::timestamptz, change ->> 'user', change ->> 'role',
    change ->> 'mutation', change ->> 'action', name, sides #>> '{before,state}',
    nullif(sides #> '{before,value}', 'null'), sides #>> '{after,state}', nullif(sides #> '{after,value}', 'null')
  FROM ship.read_history($1,
    json_build_object('key', to_json($2) #>> '{}', 'field', $3, 'before', $4::text, 'limit', $5)::text) page,
    jsonb_array_elements(page::jsonb -> 'changes') WITH ORDINALITY changes (change, place)
  LEFT JOIN jsonb_each((change -> 'fields') || (change -> 'properties')) fields (name, sides) ON true
  ORDER BY place, name COLLATE "C"
$$;

CREATE OR REPLACE FUNCTION ship.settle_tree(target regclass) RETURNS void LANGUAGE plpgsql AS $$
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

-- Who may use each of the extension's objects. Default privileges count for nothing: what is not listed here is its
-- owner's alone.

-- Leaves a relation, a function, a type or a schema with all rights for its owner, and none for anybody else.
CREATE FUNCTION ship.reset_rights(catalog regclass, object oid) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  target record;
BEGIN
  SELECT kind || ' ' || identity AS name, owner, ARRAY(
    SELECT DISTINCT grantee::regrole::text FROM unnest(items) item, aclexplode(ARRAY[item]) WHERE grantee NOT IN (0, owner)
  ) || 'PUBLIC'::text AS others INTO STRICT target
  FROM (
    SELECT CASE relkind WHEN 'S' THEN 'SEQUENCE' ELSE 'TABLE' END, relowner,
      relacl || ARRAY(SELECT unnest(attacl) FROM pg_attribute WHERE attrelid = object)
    FROM pg_class WHERE (tableoid, oid) = (catalog, object)
    UNION ALL SELECT 'ROUTINE', proowner, proacl FROM pg_proc WHERE (tableoid, oid) = (catalog, object)
    UNION ALL SELECT 'TYPE', typowner, typacl FROM pg_type WHERE (tableoid, oid) = (catalog, object)
    UNION ALL SELECT 'SCHEMA', nspowner, nspacl FROM pg_namespace WHERE (tableoid, oid) = (catalog, object)
  ) held (kind, owner, items), pg_identify_object(catalog, object, 0);
  EXECUTE format('REVOKE ALL ON %1$s FROM %2$s CASCADE; GRANT ALL ON %1$s TO %3$s',
    target.name, array_to_string(target.others, ', '), target.owner::regrole);
END $$;

-- The log holds rows of every table, so the database's owner may dump it only if no row of any table is hidden from them.
-- It raises an error for anybody else, since a dump must not come out incomplete.
CREATE FUNCTION ship.may_dump() RETURNS boolean STABLE SET search_path = pg_catalog, pg_temp LANGUAGE plpgsql AS $$
DECLARE
  hidden regclass := (
    SELECT oid FROM pg_class class
    WHERE relkind IN ('r', 'p') AND relpersistence <> 't' AND oid >= 16384 AND relnamespace <> 'ship'::regnamespace
      AND (row_security_active(oid) OR NOT has_table_privilege(oid, 'SELECT'))
      AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (class.tableoid, class.oid, 'e'))
    ORDER BY oid LIMIT 1);
BEGIN
  IF hidden IS NOT NULL THEN
    RAISE insufficient_privilege USING MESSAGE = 'permission denied to read the tables of ship_sync',
      DETAIL = format('They may hold rows of table %s, which role %I cannot read in full.', hidden, current_user),
      HINT = 'Dump the database as a role that has BYPASSRLS and pg_read_all_data.';
  END IF;
  RETURN true;
END $$;

DO $$
DECLARE
  extension record;
  member record;
BEGIN
  SELECT oid, extconfig INTO extension FROM pg_extension WHERE extname = 'ship_sync';
  PERFORM ship.reset_rights('pg_namespace', 'ship'::regnamespace);
  PERFORM ship.reset_rights(classid, objid) FROM pg_depend
  WHERE (refclassid, refobjid, deptype) = ('pg_extension'::regclass, extension.oid, 'e') AND (
    classid IN ('pg_class'::regclass, 'pg_proc'::regclass) OR objid = 'ship.wanted_trigger'::regtype);

  FOR member IN
    SELECT oid::regclass AS name, relkind, oid = ANY (extension.extconfig) AS is_dumped FROM pg_class
    WHERE relnamespace = 'ship'::regnamespace AND relkind IN ('r', 'S')
  LOOP
    -- No REVOKE keeps pg_read_all_data and pg_write_all_data out, but row security does.
    IF member.relkind = 'r' THEN
      EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', member.name);
    END IF;
    CONTINUE WHEN NOT member.is_dumped;
    EXECUTE format('GRANT SELECT ON %s TO pg_database_owner', member.name);
    IF member.relkind = 'r' THEN
      EXECUTE format('CREATE POLICY dump ON %s FOR SELECT TO pg_database_owner USING ((SELECT ship.may_dump()))', member.name);
    END IF;
  END LOOP;
END $$;

GRANT USAGE ON SCHEMA ship TO PUBLIC;
GRANT EXECUTE ON FUNCTION ship.may_dump TO pg_database_owner;

-- Declarations. Each checks that its caller owns what it names.
GRANT EXECUTE ON FUNCTION
  ship.sync, ship.unsync, ship.depends, ship.drop_depends, ship.live, ship.drop_live, ship.query, ship.drop_query,
  ship.mutation, ship.drop_mutation, ship.migrate, ship.drop_migrate, ship.presence, ship.drop_presence,
  ship.tree, ship.drop_tree, ship.properties, ship.drop_properties, ship.template, ship.drop_template,
  ship.vouch, ship.drop_vouch, ship.collab, ship.drop_collab, ship.history, ship.drop_history, ship.pii, ship.drop_pii, ship.shred,
  ship.retention, ship.drop_retention, ship.legal_hold, ship.drop_legal_hold, ship.import
TO PUBLIC;

-- What is declared. Each shows only what its caller may inspect.
GRANT SELECT ON
  ship.tables, ship.access, ship.depends, ship.queries, ship.mutations, ship.migrations, ship.presences, ship.trees,
  ship.vouches, ship.property_bags, ship.templates, ship.collabs, ship.histories, ship.pii_columns, ship.retentions, ship.legal_holds
TO PUBLIC;
GRANT EXECUTE ON FUNCTION
  ship.manifest, ship.model, ship.may_inspect, ship.type_list, ship.routing, ship.proof, ship.template_plan
TO PUBLIC;

-- What policies and applications call. All of it runs with the caller's own rights.
GRANT EXECUTE ON FUNCTION
  ship.user_id, ship.share_token, ship.share_uuid, ship.mutate, ship.undo(), ship.undo(text[]), ship.redo(),
  ship.redo(text[]), ship.fork, ship.fork_row, ship.changes, ship.as_of, ship.read_history, ship.plain_text, ship.read_text
TO PUBLIC;

-- What runs inside a write to a synced table. Whoever adds a partition needs the functions of the table's triggers.
GRANT EXECUTE ON FUNCTION
  ship.capture, ship.keep_tree, ship.follow_text, ship.refuse_tree, ship.refuse_reference, ship.subject_number,
  ship.subject_uuid
TO PUBLIC;

-- Upkeep. Each step checks that its caller owns the database or is the fanout.
GRANT EXECUTE ON ROUTINE
  ship.prune, ship.prune_log, ship.prune_secrets, ship.due_trash, ship.purge_trash,
  ship.settle_text, ship.settle_document, ship.lagging_text, ship.expiring_text
TO PUBLIC;

GRANT EXECUTE ON FUNCTION
  ship.apply, ship.resync, ship.rows, ship.read, ship.rerun, ship.fetch, ship.barrier, ship.arm, ship.publish,
  ship.is_published, ship.role_fingerprint, ship.listen, ship.notify, ship.relay_key, ship.confirmed, ship.stay_asynchronous,
  ship.next_log_id, ship.read_log
TO ship_fanout;
GRANT SELECT ON ship.slots TO ship_fanout;
GRANT SELECT ON ship.status TO pg_monitor, pg_database_owner, ship_fanout;
