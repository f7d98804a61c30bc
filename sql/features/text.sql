-- Collaborative text.

CREATE FUNCTION ship.collab("table" regclass, "column" text, name text DEFAULT NULL) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'collab_wrapper';
COMMENT ON FUNCTION ship.collab IS 'Makes a text column of a synced table a document that people type in together';

CREATE FUNCTION ship.drop_collab("table" regclass, "column" text) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'drop_collab_wrapper';
COMMENT ON FUNCTION ship.drop_collab IS 'Undoes ship.collab, and keeps the plain text';

CREATE VIEW ship.collabs WITH (security_barrier) AS
SELECT relation AS "table", given[1] AS "column", name, sidecars[1] AS edits FROM ship.patterns JOIN pg_class ON oid = relation
WHERE kind = 'collab' AND ship.may_inspect(current_user, relowner);

CREATE FUNCTION ship.read_text(regclass, text, text) RETURNS text
  STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'read_text_wrapper';
CREATE FUNCTION ship.plain_text("table" regclass, "column" text, key anycompatible) RETURNS text
  STABLE STRICT LANGUAGE sql AS $$ SELECT ship.read_text($1, $2, pg_catalog.to_json($3)::pg_catalog.text) $$;
COMMENT ON FUNCTION ship.plain_text IS 'A document''s plain text, up to its last keystroke';

CREATE FUNCTION ship.follow_text() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'ship_follow_text';

-- Gives a table the triggers that its collaborative columns call for. Only the extension calls it, as
-- its owner and with a safe search_path.
CREATE FUNCTION ship.settle_text_triggers(target regclass) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM ship.settle_triggers(target, 'ship.follow_text', ARRAY(
    SELECT (format('ship_text_%s_%s', lower(event), name), event, format(test, given[1]), name)::ship.wanted_trigger
    FROM ship.patterns, (VALUES
      ('INSERT', 'octet_length(NEW.%I) > 0'), ('UPDATE', 'OLD.%1$I COLLATE "C" IS DISTINCT FROM NEW.%1$I COLLATE "C"')
    ) change (event, test) WHERE (kind, relation) = ('collab', target)));
END $$;

-- The steps of ship.settle_text and of ship.prune. Each checks that its caller owns the database or is the fanout.
CREATE FUNCTION ship.lagging_text(waits boolean) RETURNS TABLE (name text, key text, is_due boolean)
  STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'lagging_text_wrapper';
CREATE FUNCTION ship.expiring_text() RETURNS TABLE (name text, key text)
  LANGUAGE c AS 'MODULE_PATHNAME', 'expiring_text_wrapper';
CREATE FUNCTION ship.settle_document(name text, key text, folds boolean, waits boolean) RETURNS void
  STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'settle_document_wrapper';

CREATE PROCEDURE ship.settle_text(only_paused boolean DEFAULT false, INOUT has_more boolean DEFAULT NULL)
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
COMMENT ON PROCEDURE ship.settle_text IS 'Writes what has been typed into its columns';
