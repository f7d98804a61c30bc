-- Keeps each table's shape and triggers in step with what is declared.
--
-- Only the extension calls these, as its owner and with a safe search_path.

-- A table and its partitions, without the locks that pg_partition_tree takes.
CREATE FUNCTION ship.family(target oid) RETURNS oid[] STABLE LANGUAGE plpgsql AS $$
BEGIN
  RETURN ARRAY(
    WITH RECURSIVE family (member) AS (
      SELECT target
      UNION ALL
      SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = member JOIN pg_class ON oid = inhrelid
      WHERE relispartition)
    SELECT member FROM family ORDER BY 1);
END $$;

-- The foreign keys that point at a table. pg_constraint has no index for that, and pg_depend has.
CREATE FUNCTION ship.referrers(target oid) RETURNS SETOF pg_constraint STABLE ROWS 2 LANGUAGE plpgsql AS $$
BEGIN
  RETURN QUERY SELECT * FROM pg_constraint WHERE confrelid = target AND oid = ANY (ARRAY(
    SELECT objid FROM pg_depend WHERE (refclassid, refobjid) = ('pg_class'::regclass, target)));
END $$;

-- The types that some columns' values are made of, to any depth, other than Postgres's own.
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

-- What can change a table's rows, or which row is which, with no row event: its partitions, its key, its columns'
-- types with their labels and attributes, and the expressions of its virtual columns.
CREATE FUNCTION ship.layout(target regclass, columns text[]) RETURNS text STABLE LANGUAGE plpgsql AS $$
BEGIN
  RETURN ship.family(target)::text || ARRAY(
    SELECT conkey::text FROM pg_constraint WHERE conrelid = target AND contype = 'p')::text || ARRAY(
    SELECT (atttypid, atttypmod, (SELECT oid FROM pg_attrdef WHERE (adrelid, adnum, attgenerated) = (target, attnum, 'v')))
    FROM pg_attribute WHERE attrelid = target AND attname = ANY (columns) ORDER BY attnum)::text || ARRAY(
    SELECT (ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = type.oid ORDER BY enumsortorder),
      ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0 ORDER BY attnum))
    FROM ship.types_within(target, columns) type ORDER BY oid)::text;
END $$;

-- Gives a table and its partitions our triggers, always enabled, or takes them away. Returns
-- whether one was missing or off, so that writes may have gone by unseen.
CREATE FUNCTION ship.set_triggers(target regclass, wanted boolean) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  each_row constant smallint := 29;
  on_truncate constant smallint := 32;
  member regclass;
  ours record;
  repaired boolean := false;
BEGIN
  -- Partitions inherit a row trigger, but not one for TRUNCATE.
  IF wanted AND NOT EXISTS (
    SELECT FROM pg_trigger WHERE (tgrelid, tgfoid, tgtype) = (target, 'ship.capture'::regproc, each_row)
  ) THEN
    EXECUTE format('CREATE TRIGGER ship_capture AFTER INSERT OR UPDATE OR DELETE ON %s
      FOR EACH ROW EXECUTE FUNCTION ship.capture()', target);
  END IF;
  FOREACH member IN ARRAY ship.family(target) LOOP
    IF wanted AND NOT EXISTS (
      SELECT FROM pg_trigger WHERE (tgrelid, tgfoid, tgtype) = (member, 'ship.capture'::regproc, on_truncate)
    ) THEN
      EXECUTE format('CREATE TRIGGER ship_capture_truncate AFTER TRUNCATE ON %s
        EXECUTE FUNCTION ship.capture()', member);
    END IF;
    FOR ours IN SELECT * FROM pg_trigger WHERE (tgrelid, tgfoid) = (member, 'ship.capture'::regproc) LOOP
      IF wanted AND ours.tgenabled <> 'A' THEN
        EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', member, ours.tgname);
        repaired := true;
      ELSIF NOT wanted AND ours.tgparentid = 0 THEN
        EXECUTE format('DROP TRIGGER %I ON %s', ours.tgname, member);
      END IF;
    END LOOP;
  END LOOP;
  RETURN repaired;
END $$;

-- Captures from a table what ship.synced and ship.needs ask for. `changed` says that its shape or
-- triggers did, and `reset` is its shape if its rows have changed with no row event.
CREATE FUNCTION ship.settle(target regclass, OUT changed boolean, OUT reset integer) LANGUAGE plpgsql AS $$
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
