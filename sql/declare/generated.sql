-- The rights on what declarations make in users' schemas.
--
-- Only the extension calls these, as its owner and with a safe search_path.

-- Takes from a table, a view, a function or a type what default privileges give, and gives back what they take. A grant
-- to any other role was made by hand, and stays. Returns whether there are such defaults.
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

-- The same for a table of ship.collab or ship.properties, which then gets the grants that it is meant to have.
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

-- Makes a members view what ship.sync would make now.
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
