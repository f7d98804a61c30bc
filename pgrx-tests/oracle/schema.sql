-- Remarks and tags on cards, in lists, on boards of an organization. Every row version has its own stamp.
CREATE SEQUENCE stamps;
CREATE TYPE state AS ENUM ('todo', 'doing', 'done');
CREATE TABLE staff (org_id int, who text, stamp text, PRIMARY KEY (who, org_id));
CREATE TABLE boards (id int PRIMARY KEY, org_id int, is_open boolean NOT NULL, stamp text);
CREATE TABLE lists (id int PRIMARY KEY, board_id int REFERENCES boards, is_open boolean NOT NULL, stamp text);
CREATE TABLE cards (
  id int PRIMARY KEY, list_id int REFERENCES lists, author text, rank int, is_open boolean NOT NULL, state state,
  title text COLLATE "C", name text, points numeric(6, 2), stamp text,
  -- Stays with a card whose key changes.
  birth serial
);
CREATE TABLE remarks (
  id int PRIMARY KEY, card_id int REFERENCES cards, author text, rank int, is_open boolean NOT NULL, stamp text
);
CREATE TABLE tags (card_id int REFERENCES cards, label int, stamp text, PRIMARY KEY (card_id, label));
CREATE INDEX ON boards (org_id);
CREATE INDEX ON lists (board_id);
CREATE INDEX ON cards (list_id);
CREATE INDEX ON remarks (card_id);

DO $$
DECLARE
  name text;
BEGIN
  FOREACH name IN ARRAY '{staff,boards,lists,cards,remarks,tags}'::text[] LOOP
    -- With the foreign keys unchecked, there are orphans for a new parent to find.
    EXECUTE format($sql$
      ALTER TABLE %1$I ALTER stamp SET DEFAULT 'stamp-' || nextval('stamps'), ENABLE ROW LEVEL SECURITY, DISABLE TRIGGER ALL;
      GRANT SELECT ON %1$I TO ship_user;
      CREATE POLICY readers ON %1$I USING (true)$sql$, name);
    PERFORM ship.sync(name::regclass);
  END LOOP;
END $$;

CREATE FUNCTION is_staff(org int) RETURNS boolean STABLE SECURITY DEFINER
  RETURN EXISTS (SELECT FROM staff WHERE org_id = org AND who = ship.user_id());
CREATE FUNCTION asks_staff(org int) RETURNS boolean STABLE SECURITY DEFINER SET search_path = public LANGUAGE plpgsql
  AS 'BEGIN RETURN is_staff(org); END';
SELECT ship.depends('asks_staff', tables => '{staff}');

-- The number of the last commit. A stream that subscribes to it tells which commit each frame is.
CREATE TABLE counter (id int PRIMARY KEY, number int NOT NULL);
INSERT INTO counter VALUES (1, 0);
ALTER TABLE counter ENABLE ROW LEVEL SECURITY;
CREATE POLICY readers ON counter USING (true);
GRANT SELECT ON counter TO ship_user;
CREATE FUNCTION last_commit() RETURNS SETOF counter STABLE BEGIN ATOMIC SELECT counter FROM counter; END;
SELECT ship.sync('counter'), ship.live('last_commit');

-- Runs a script, and tells what each user is shown once it commits. Each round writes its own `run_probes`.
-- Writers work side by side until they lock the counter, so its numbers are in commit order.
CREATE FUNCTION play(script text, OUT number int, OUT versions json, OUT answers json) SET jit = off
LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE script;
  UPDATE counter SET number = counter.number + 1 RETURNING counter.number INTO number;
  SELECT json_agg((SELECT json_object_agg(key, value) FROM json_each_text(version))) INTO versions
  FROM (
    SELECT xmin, to_json(boards) FROM boards WHERE id < 1000
    UNION ALL SELECT xmin, to_json(lists) FROM lists WHERE id < 1000
    UNION ALL SELECT xmin, to_json(cards) FROM cards
    UNION ALL SELECT xmin, to_json(remarks) FROM remarks
    UNION ALL SELECT xmin, to_json(tags) FROM tags
  ) every (writer, version)
  WHERE writer = pg_current_xact_id()::xid;
  answers := to_json(run_probes());
END $$;
