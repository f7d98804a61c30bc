-- A planning app with five levels of row security and every feature. Each probe fills an org of its own.
CREATE TABLE orgs (id integer PRIMARY KEY GENERATED ALWAYS AS IDENTITY, name text NOT NULL DEFAULT '');
CREATE TABLE staff (org_id integer REFERENCES orgs, user_id text, PRIMARY KEY (user_id, org_id));
CREATE TABLE boards (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), org_id integer NOT NULL REFERENCES orgs);
CREATE TABLE lists (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), board_id uuid NOT NULL REFERENCES boards);
CREATE TABLE cards (
  id      uuid PRIMARY KEY DEFAULT gen_random_uuid(),
  list_id uuid NOT NULL REFERENCES lists,
  title   text NOT NULL DEFAULT md5(random()::text),
  votes   integer NOT NULL DEFAULT 0 CHECK (votes >= 0)
);
CREATE TABLE remarks (
  id      uuid PRIMARY KEY DEFAULT gen_random_uuid(),
  card_id uuid NOT NULL REFERENCES cards,
  body    text NOT NULL DEFAULT md5(random()::text)
);
CREATE INDEX ON staff (org_id);
CREATE INDEX ON boards (org_id);
CREATE INDEX ON lists (board_id);
CREATE INDEX ON cards (list_id);
CREATE INDEX ON remarks (card_id);

SELECT ship.sync('orgs', members => 'staff.user_id');
SELECT ship.sync('boards', via => 'org_id');
SELECT ship.sync('lists', via => 'board_id');
SELECT ship.sync('cards', via => 'list_id', writable => '{title,votes}'), ship.history('cards');
SELECT ship.sync('remarks', via => 'card_id');
SELECT ship.properties('cards', scope => 'list_id');

CREATE FUNCTION my_boards() RETURNS SETOF boards STABLE BEGIN ATOMIC SELECT board FROM boards board; END;
CREATE FUNCTION board(key uuid) RETURNS boards STABLE BEGIN ATOMIC SELECT board FROM boards board WHERE id = key; END;
CREATE FUNCTION cards_in(list uuid) RETURNS SETOF cards STABLE
BEGIN ATOMIC SELECT card FROM cards card WHERE list_id = list ORDER BY title; END;
CREATE FUNCTION remarks_on(card uuid) RETURNS SETOF remarks STABLE
BEGIN ATOMIC SELECT remark FROM remarks remark WHERE card_id = card; END;
CREATE FUNCTION my_remarks() RETURNS SETOF remarks STABLE BEGIN ATOMIC SELECT remark FROM remarks remark; END;
CREATE FUNCTION remark(key uuid) RETURNS remarks STABLE BEGIN ATOMIC SELECT remark FROM remarks remark WHERE id = key; END;
CREATE FUNCTION titles(list uuid) RETURNS SETOF text STABLE BEGIN ATOMIC SELECT title FROM cards WHERE list_id = list; END;
SELECT ship.live('my_boards'), ship.live('board', include => '{lists.cards.remarks}'), ship.live('cards_in'),
  ship.live('remarks_on'), ship.live('my_remarks'), ship.live('remark'), ship.query('titles');

CREATE FUNCTION vote(card uuid, amount integer) RETURNS void
BEGIN ATOMIC UPDATE cards SET votes = votes + amount WHERE id = card; END;
CREATE FUNCTION retitle(ids uuid[], words text) RETURNS void
BEGIN ATOMIC UPDATE cards SET title = words WHERE id = ANY (ids); END;
CREATE FUNCTION add_card(key uuid, list uuid) RETURNS void
BEGIN ATOMIC INSERT INTO cards (id, list_id, title) VALUES (key, list, 'New'); END;
SELECT ship.mutation('vote'), ship.mutation('retitle'), ship.mutation('add_card');

-- Each of these has its org, and the query NAME_of(org).
CREATE PROCEDURE org_table(name text, columns text) LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('
    CREATE TABLE %1$s (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), org_id integer NOT NULL REFERENCES orgs, %2$s);
    CREATE INDEX ON %1$s (org_id);
    CREATE FUNCTION %1$s_of(org integer) RETURNS SETOF %1$s STABLE
    BEGIN ATOMIC SELECT it FROM %1$s it WHERE org_id = org; END', name, columns);
  PERFORM ship.sync(name::regclass, via => 'org_id'), ship.live(name || '_of');
END $$;
CREATE FUNCTION columns(count integer) RETURNS text RETURN (
  SELECT string_agg(format('c%s %s', n, (ARRAY[
    'integer DEFAULT 7', 'text DEFAULT left(md5(random()::text), 12)', 'timestamptz DEFAULT now()', 'numeric DEFAULT 12.50'
  ])[1 + n % 4]), ', ') FROM generate_series(0, count - 1) n);

CALL org_table('wide_30', columns(30));
CALL org_table('wide_300', columns(300));
CALL org_table('files', 'name text, body text');
CALL org_table('pages', 'body text NOT NULL DEFAULT ''''');
CALL org_table('contacts', 'phone text');
CALL org_table('nodes', 'parent_id uuid REFERENCES nodes, title text, trashed_at timestamptz');
SELECT ship.sync('wide_30', via => 'org_id', writable => '{c0}'), ship.sync('wide_300', via => 'org_id', writable => '{c0}');
SELECT ship.sync('files', via => 'org_id', writable => '{name,body}'), ship.collab('pages', 'body');
SELECT ship.pii('contacts', 'phone', subject => 'id');
SELECT ship.sync('nodes', via => 'org_id', writable => '{title}', soft_delete => 'trashed_at'), ship.live('nodes_of');
SELECT ship.tree('nodes', parent => 'parent_id', scope => 'org_id');

-- A policy that asks, under a query that does not pin its topic.
SET client_min_messages = error;
CREATE TABLE memos (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), org_id integer NOT NULL, desk integer NOT NULL, body text);
CREATE INDEX ON memos (org_id);
CREATE FUNCTION may_read(org integer, desk integer) RETURNS boolean STABLE SECURITY DEFINER SET search_path = public
LANGUAGE plpgsql AS $$ BEGIN RETURN desk >= 0 AND EXISTS (SELECT FROM staff WHERE org_id = org AND user_id = ship.user_id()); END $$;
ALTER TABLE memos ENABLE ROW LEVEL SECURITY;
CREATE POLICY readers ON memos FOR SELECT USING (may_read(org_id, desk));
GRANT SELECT ON memos TO ship_user;
CREATE FUNCTION memos_of(org integer) RETURNS SETOF memos STABLE BEGIN ATOMIC SELECT memo FROM memos memo WHERE org_id = org; END;
SELECT ship.depends('may_read', tables => '{staff}'), ship.sync('memos'), ship.live('memos_of');

-- An org for this user, with a board of that many lists, and that many cards in each.
CREATE FUNCTION found(founder text, list_count integer, card_count integer, OUT org integer, OUT board uuid, OUT lists uuid[], OUT cards uuid[])
LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO orgs DEFAULT VALUES RETURNING id INTO org;
  INSERT INTO staff VALUES (org, founder);
  INSERT INTO boards (org_id) VALUES (org) RETURNING id INTO board;
  WITH made AS (INSERT INTO lists (board_id) SELECT board FROM generate_series(1, list_count) RETURNING id)
  SELECT array_agg(id) INTO lists FROM made;
  WITH made AS (INSERT INTO cards (list_id) SELECT list FROM unnest(lists) list, generate_series(1, card_count) RETURNING id)
  SELECT array_agg(id) INTO cards FROM made;
END $$;

-- Text that does not compress much.
CREATE FUNCTION prose(bytes integer) RETURNS text RETURN (
  SELECT string_agg(left(md5(random()::text), 7), CASE WHEN n % 12 = 0 THEN E'\n' ELSE ' ' END) FROM generate_series(1, bytes / 8) n);
