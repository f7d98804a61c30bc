-- How long the log and the trash are kept, and the pruning that enforces it.

-- In these two, a null relation stands for the whole database.
CREATE TABLE ship.windows (
  relation regclass UNIQUE NULLS NOT DISTINCT REFERENCES ship.synced ON DELETE CASCADE,
  hot      interval,
  trash    interval
);

CREATE TABLE ship.holds (
  name     text NOT NULL,
  relation regclass REFERENCES ship.synced ON DELETE CASCADE,
  since    timestamptz NOT NULL DEFAULT now(),
  UNIQUE NULLS NOT DISTINCT (relation, name)
);

-- Neither can have a primary key, and under a publication of all tables a row without an identity cannot be changed.
ALTER TABLE ship.windows REPLICA IDENTITY FULL;
ALTER TABLE ship.holds REPLICA IDENTITY FULL;

-- How far each table's changes have been pruned. A wider window or a hold does not bring them back.
CREATE TABLE ship.horizons (
  relation regclass PRIMARY KEY REFERENCES ship.synced ON DELETE CASCADE,
  at       timestamptz NOT NULL
);

SELECT pg_extension_config_dump('ship.windows', '');
SELECT pg_extension_config_dump('ship.holds', '');
SELECT pg_extension_config_dump('ship.horizons', '');

-- How far the log has been swept for each hot window. Emptied whenever a window or a hold changes.
CREATE TABLE ship.sweeps (
  hot    interval PRIMARY KEY,
  log_id bigint NOT NULL
);

-- What is in force for each synced table, and for the database. Only a time says how long a row has been in the trash.
-- A document's edits are kept as its table's changes are, and their trash is those that have been folded.
CREATE VIEW ship.kept AS
SELECT subject.relation, least(own.hot, coalesce(whole.hot, '30 days')) AS hot,
  CASE WHEN holder IS NOT NULL THEN least(own.hot, coalesce(whole.hot, '30 days')) WHEN subject.relation IS NULL OR EXISTS (
    SELECT FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
    WHERE (attrelid, attname) = (subject.relation, soft_delete::name) AND typcategory = 'D'
      AND coalesce(nullif(typbasetype, 0), atttypid) NOT IN ('time'::regtype, 'timetz'::regtype)
  ) THEN least(own.trash, whole.trash) END AS trash,
  EXISTS (SELECT FROM ship.holds WHERE holds.relation IN (subject.relation, holder) OR holds.relation IS NULL) AS is_held
FROM (SELECT relation, soft_delete FROM ship.synced UNION ALL SELECT NULL, NULL) subject
LEFT JOIN ship.sidecars ON sidecar = subject.relation
LEFT JOIN ship.windows own ON own.relation = coalesce(holder, subject.relation)
LEFT JOIN ship.windows whole ON whole.relation IS NULL;

-- The time before which a table's changes have expired, whether or not they are pruned yet.
CREATE FUNCTION ship.kept_since(target regclass) RETURNS timestamptz
  STABLE
  RETURN greatest('-infinity', (SELECT at FROM ship.horizons WHERE relation = target),
    (SELECT now() - hot FROM ship.kept WHERE relation = target AND NOT is_held));

CREATE FUNCTION ship.retention(hot interval DEFAULT NULL, trash interval DEFAULT NULL, "table" regclass DEFAULT NULL)
  RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'retention_wrapper';
COMMENT ON FUNCTION ship.retention IS 'Sets how long changes stay in the log and rows in the trash, or narrows that for a table';

CREATE FUNCTION ship.drop_retention("table" regclass DEFAULT NULL) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'drop_retention_wrapper';
COMMENT ON FUNCTION ship.drop_retention IS 'Undoes ship.retention';

CREATE FUNCTION ship.legal_hold(name text, tables regclass[] DEFAULT NULL) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'legal_hold_wrapper';
COMMENT ON FUNCTION ship.legal_hold IS 'Keeps the log, the trash and the keys of some tables, or of all, until it is dropped';

CREATE FUNCTION ship.drop_legal_hold(name text) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'drop_legal_hold_wrapper';
COMMENT ON FUNCTION ship.drop_legal_hold IS 'Undoes ship.legal_hold';

CREATE VIEW ship.retentions WITH (security_barrier) AS
SELECT relation AS "table", hot, trash, is_held FROM ship.kept LEFT JOIN pg_class ON oid = relation
WHERE relation IS NULL OR ship.may_inspect(current_user, relowner);

CREATE VIEW ship.legal_holds WITH (security_barrier) AS
SELECT name, relation AS "table", since FROM ship.holds LEFT JOIN pg_class ON oid = relation
WHERE ship.may_inspect(current_user, coalesce(relowner, 0));

-- The next rows of the log that were past `hot` at `began`: at most 500, and 4 MB. Rows of a transaction that is
-- still open will appear among the others, so it stops where the oldest such one began.
CREATE FUNCTION ship.due_rows(hot interval, began timestamptz, OUT after bigint, OUT last bigint, OUT latest timestamptz)
STABLE LANGUAGE plpgsql AS $$
DECLARE
  cutoff timestamptz := least(least(began, now()) - hot,
    (SELECT min(xact_start) FROM pg_stat_activity WHERE datname = current_database() AND backend_xid IS NOT NULL),
    (SELECT min(prepared) FROM pg_prepared_xacts WHERE database = current_database()));
BEGIN
  after := coalesce((SELECT log_id FROM ship.sweeps WHERE sweeps.hot = due_rows.hot), 0);
  SELECT max(id), max(at) INTO last, latest FROM (
    SELECT id, at, bool_and(at < cutoff) OVER so_far AS is_due, sum(bytes) OVER so_far - bytes AS bytes_before
    FROM (SELECT id, at, octet_length(facts) AS bytes FROM ship.log WHERE id > after ORDER BY id LIMIT 500) next
    WINDOW so_far AS (ORDER BY id)) weighed
  WHERE is_due AND bytes_before < 4 << 20;
END $$;

-- Whether a hold covers a table, or one that deleting from it can change.
CREATE FUNCTION ship.is_pinned(target regclass) RETURNS boolean STABLE LANGUAGE plpgsql AS $$
BEGIN
  RETURN EXISTS (TABLE ship.holds) AND EXISTS (
    WITH RECURSIVE reached (member) AS (
      SELECT coalesce((SELECT holder FROM ship.sidecars WHERE sidecar = target), target)::oid
      UNION SELECT conrelid FROM reached, ship.referrers(member) WHERE confdeltype NOT IN ('a', 'r'))
    SELECT FROM reached JOIN ship.holds ON relation = member OR relation IS NULL);
END $$;

-- The steps of ship.prune. Each checks that its caller owns the database or is the fanout.
CREATE FUNCTION ship.due_trash(target regclass) RETURNS SETOF text
  STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'due_trash_wrapper';
CREATE FUNCTION ship.purge_trash(target regclass, batch text) RETURNS jsonb
  STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'purge_trash_wrapper';
CREATE FUNCTION ship.prune_secrets(after bigint) RETURNS bigint
  STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'prune_secrets_wrapper';
CREATE FUNCTION ship.prune_log(began timestamptz) RETURNS boolean
  STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'prune_log_wrapper';

CREATE PROCEDURE ship.prune() LANGUAGE plpgsql AS $$
DECLARE
  -- On a busy database more falls due during every step, so a pass goes by the time of its start.
  began timestamptz := now();
  target regclass;
  batch text;
  step jsonb;
  has_purged boolean;
  obstacles jsonb;
  obstacle record;
  secret bigint := 0;
  expiring record;
BEGIN
  FOR expiring IN SELECT * FROM ship.expiring_text() LOOP
    PERFORM ship.settle_document(expiring.name, expiring.key, true, false);
    COMMIT;
  END LOOP;

  WHILE ship.prune_log(began) LOOP
    COMMIT;
  END LOOP;
  COMMIT;

  -- A row that a foreign key kept may be free once others have gone.
  LOOP
    has_purged := false;
    obstacles := '{}';
    FOR target IN SELECT "table" FROM ship.retentions WHERE "table" IS NOT NULL AND trash IS NOT NULL LOOP
      FOR batch IN SELECT ship.due_trash(target) LOOP
        step := ship.purge_trash(target, batch);
        COMMIT;
        has_purged := has_purged OR (step -> 'purged')::integer > 0;
        obstacles := obstacles || jsonb_strip_nulls(jsonb_build_object(target::text, step -> 'obstacle'));
      END LOOP;
    END LOOP;
    EXIT WHEN obstacles = '{}' OR NOT has_purged;
  END LOOP;
  FOR obstacle IN SELECT * FROM jsonb_each_text(obstacles) LOOP
    RAISE WARNING 'some rows of table % stay in the trash past their time', obstacle.key USING DETAIL = obstacle.value;
  END LOOP;

  WHILE secret IS NOT NULL LOOP
    secret := ship.prune_secrets(secret);
    COMMIT;
  END LOOP;
END $$;
COMMENT ON PROCEDURE ship.prune IS 'Removes what is past retention, in many small transactions';

CREATE FUNCTION ship.import("table" regclass) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'import_wrapper';
COMMENT ON FUNCTION ship.import IS 'Until the transaction ends, logs a table''s changes as one reset, which subscribers read anew';
