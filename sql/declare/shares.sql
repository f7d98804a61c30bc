-- Share links: the policies that open a row, and all that lies under it, to whoever has its token.
--
-- The fanout sets no token for a write, so no write policy has to tell a link's holder apart.

-- A cast alone would raise an error for a mistyped link.
CREATE FUNCTION ship.share_uuid() RETURNS uuid
  STABLE PARALLEL SAFE
  RETURN CASE WHEN ship.share_token() COLLATE "C" ~* '^[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}$'
    THEN ship.share_token()::uuid END;
COMMENT ON FUNCTION ship.share_uuid IS 'The token of the share link that the caller presents, or NULL if it is no uuid';

-- Only the extension calls the rest, as its owner and with a safe search_path.

-- Refuses a column whose values could be guessed, or could name two rows. Returns its unique index.
CREATE FUNCTION ship.check_token(target regclass, name text) RETURNS oid STABLE LANGUAGE plpgsql AS $$
DECLARE
  base regtype := ship.base_type(target, name);
  token record;
  flaw text;
BEGIN
  SELECT coalesce(pg_get_expr(adbin, adrelid), typdefault) AS source, atttypmod - 4 BETWEEN 0 AND 15 AS is_short,
    attgenerated <> '' AS is_generated,
    EXISTS (
      SELECT FROM pg_constraint WHERE conrelid = target AND contype IN ('p', 'f') AND attnum = ANY (conkey)) AS is_key,
    EXISTS (
      SELECT FROM pg_depend JOIN pg_proc proc ON (proc.tableoid, proc.oid) = (refclassid, refobjid)
      WHERE (classid, objid) IN ((pg_attrdef.tableoid, pg_attrdef.oid), (pg_type.tableoid, pg_type.oid))
        AND provolatile = 'v' AND proname !~ '^uuid_generate_v1') AS calls_generator,
    (SELECT min(indexrelid) FROM pg_index
     WHERE indrelid = target AND indisunique AND indisvalid AND (indnkeyatts, indkey[0]) = (1, attnum)
       AND coalesce(pg_get_expr(indpred, indrelid) = format('(%I IS NOT NULL)', name), true)) AS index
  INTO token
  FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
  WHERE attrelid = target AND attname = name;
  flaw := CASE
    WHEN base <> ALL ('{uuid,text,varchar}'::regtype[]) THEN format('Its type is %s.', base)
    WHEN token.is_key THEN 'It is part of a key, which other rows give away and which cannot be replaced.'
    WHEN token.is_generated THEN 'It is computed from other columns.'
    WHEN token.is_short THEN 'It holds fewer than 16 characters.'
    WHEN token.source IS NULL AND base <> 'uuid'::regtype THEN 'It is text, and has no random default.'
    WHEN token.source !~ '\m(gen_random_uuid|uuidv4)\(' AND NOT token.calls_generator
      THEN format('Its default, %s, can be guessed.', token.source)
    WHEN token.index IS NULL THEN 'It has no unique index of its own.'
  END;
  IF flaw IS NOT NULL THEN
    RAISE invalid_column_definition USING MESSAGE = format('column "%s" of table %s cannot be a token', name, target),
      DETAIL = flaw, HINT = 'Use a column such as share_token uuid UNIQUE DEFAULT gen_random_uuid().';
  END IF;
  RETURN token.index;
END $$;

-- The condition that a column holds the caller's token, in a form that its index serves.
CREATE FUNCTION ship.is_presented(target regclass, name text) RETURNS text STABLE LANGUAGE plpgsql AS $$
BEGIN
  RETURN format('%I = ship.%s()', name,
    CASE ship.base_type(target, name) WHEN 'uuid'::regtype THEN 'share_uuid' ELSE 'share_token' END);
END $$;

-- The ways in which a link reaches a table's rows. It never descends into a members list.
CREATE FUNCTION ship.shares(target regclass) RETURNS SETOF ship.shorthands STABLE LANGUAGE plpgsql AS $$
BEGIN
  RETURN QUERY SELECT * FROM ship.shorthands
  WHERE relation = target AND (kind = 'token' OR (is_under_token AND NOT ship.is_members_list(target)))
    -- The running command may have dropped what a shorthand names.
    AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = target AND attname = own_column)
    AND (other IS NULL OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = other AND attname = other_column))
  ORDER BY kind;
END $$;

-- Keeps a table's own links from the holder of another, by having their column stay on the server. Returns its name, if
-- it did sync.
CREATE FUNCTION ship.withhold_token(target regclass) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
  RETURN QUERY
    UPDATE ship.synced SET columns = array_remove(columns, own_column), writable = array_remove(writable, own_column)
    FROM ship.shorthands token
    WHERE (synced.relation, token.relation, kind) = (target, target, 'token') AND own_column = ANY (columns)
    RETURNING own_column;
END $$;

-- Hides the trash of a table that a link reaches from whoever presents one, and so the rows under that trash.
-- The trash of a table of edits holds no text. Returns whether the policy had to change.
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

-- Opens a table to ship_guest exactly as far as links reach into it.
CREATE FUNCTION ship.write_guest_policies(target regclass) RETURNS void LANGUAGE plpgsql AS $$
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
