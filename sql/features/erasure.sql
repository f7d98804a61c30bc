-- Personal data: what is declared, and the keys that the log's copies are encrypted with.

-- A column that says whom a row is about, and the columns that are about them. The row stays when the
-- last of those is undeclared, so that its keys are still shredded.
CREATE SEQUENCE ship.subject_id AS integer;
CREATE TABLE ship.subjects (
  id       integer PRIMARY KEY DEFAULT nextval('ship.subject_id'),
  relation regclass NOT NULL REFERENCES ship.synced ON DELETE CASCADE,
  subject  text NOT NULL,
  columns  text[] NOT NULL,
  UNIQUE (relation, subject)
);

-- Two transactions may each make a key for one subject, so that neither waits for the other.
CREATE SEQUENCE ship.secret_id;
CREATE TABLE ship.secrets (
  id       bigint PRIMARY KEY DEFAULT nextval('ship.secret_id'),
  subjects integer NOT NULL,
  subject  text COLLATE "C" NOT NULL,
  secret   bytea NOT NULL
);
CREATE INDEX ON ship.secrets USING hash (subject);
-- Statistics would keep samples of both.
ALTER TABLE ship.secrets ALTER subject SET STATISTICS 0, ALTER secret SET STATISTICS 0;

SELECT pg_extension_config_dump('ship.subject_id', '');
SELECT pg_extension_config_dump('ship.subjects', '');
SELECT pg_extension_config_dump('ship.secret_id', '');
SELECT pg_extension_config_dump('ship.secrets', '');

-- `kind` is the category of the column's type: N for integers, U for uuids and S for text.
CREATE VIEW ship.subject_columns AS
SELECT id, relation, subject, typcategory::text AS kind
FROM ship.subjects JOIN pg_attribute ON (attrelid, attname) = (relation, subject::name) JOIN pg_type ON oid = atttypid;

-- These read a subject as a value of its column, or as null if it cannot be one, as after a change of type.
CREATE FUNCTION ship.subject_number(kind text, subject text) RETURNS bigint
  IMMUTABLE
  RETURN CASE WHEN kind = 'N' AND subject ~ '^-?[0-9]{1,19}$' THEN
    CASE WHEN subject::numeric BETWEEN -9223372036854775808 AND 9223372036854775807 THEN subject::bigint END END;
CREATE FUNCTION ship.subject_uuid(kind text, subject text) RETURNS uuid
  IMMUTABLE
  RETURN CASE WHEN kind = 'U' AND subject COLLATE "C" ~* '^[0-9a-f]{8}(-?[0-9a-f]{4}){6}$' THEN subject::uuid END;

-- A stored result or refusal may quote anything that its function read. One of nothing but uuids is safe.
CREATE FUNCTION ship.may_be_personal(body text) RETURNS boolean
  IMMUTABLE
  RETURN body COLLATE "C" !~ '^([][, ]|null|"[0-9a-f-]{36}")*$';

CREATE INDEX ON ship.keys (at) WHERE ship.may_be_personal(result);
CREATE INDEX ON ship.outcomes (n) WHERE NOT is_erased AND ship.may_be_personal(body);

CREATE FUNCTION ship.erase_results() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  UPDATE ship.keys SET result = NULL, is_erased = true WHERE ship.may_be_personal(result);
  UPDATE ship.outcomes SET is_erased = true, sqlstate = coalesce(outcomes.sqlstate, 'SY002'), body = CASE
    WHEN outcomes.sqlstate IS NULL THEN 'the mutation was applied, but a purge of personal data has erased its result'
    ELSE 'the write was refused, and a purge of personal data has erased the message' END
  WHERE NOT is_erased AND ship.may_be_personal(body);
END $$;

CREATE FUNCTION ship.forget_secrets() RETURNS trigger LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  DELETE FROM ship.secrets WHERE subjects = OLD.id;
  PERFORM ship.erase_results();
  RETURN NULL;
END $$;
CREATE TRIGGER forget_secrets AFTER DELETE ON ship.subjects FOR EACH ROW EXECUTE FUNCTION ship.forget_secrets();

-- Follows a column that was renamed, or dropped if `new` is null.
CREATE FUNCTION ship.follow_personal(tables oid[], old text, new text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  UPDATE ship.subjects SET columns = array_remove(array_replace(columns, old, new), NULL),
    subject = CASE subject WHEN old THEN coalesce(new, old) ELSE subject END
  WHERE relation = ANY (tables);
  DELETE FROM ship.subjects WHERE relation = ANY (tables) AND columns = '{}' AND id NOT IN (SELECT id FROM ship.subject_columns);
END $$;

CREATE FUNCTION ship.pii("table" regclass, "column" text, subject text) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'pii_wrapper';
COMMENT ON FUNCTION ship.pii IS 'Encrypts a column in the log, with a key that goes when its subject''s last row does';

CREATE FUNCTION ship.drop_pii("table" regclass, "column" text) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'drop_pii_wrapper';
COMMENT ON FUNCTION ship.drop_pii IS 'Undoes ship.pii, for later changes';

CREATE FUNCTION ship.shred("table" regclass, subject text) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'shred_wrapper';
COMMENT ON FUNCTION ship.shred IS 'Shreds a subject''s keys as this transaction commits, though their rows stay';

CREATE VIEW ship.pii_columns WITH (security_barrier) AS
SELECT relation AS "table", "column", subject FROM ship.subjects JOIN pg_class ON oid = relation, unnest(columns) "column"
WHERE ship.may_inspect(current_user, relowner);
