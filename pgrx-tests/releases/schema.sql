-- One of each declaration, by an owner who is no superuser. Ana and Ben are in north, and Cy is in south.
GRANT CREATE ON SCHEMA public TO app;
-- Nothing in a fixture may expire as the years pass.
SELECT ship.retention(hot => '900 years');
SET ROLE app;

CREATE TYPE stage AS ENUM ('open', 'done');
CREATE TYPE pointer AS (x real, tool text);
CREATE TABLE crews (id text PRIMARY KEY);
CREATE TABLE members (crew text REFERENCES crews, person text, PRIMARY KEY (person, crew));
CREATE TABLE projects (
  id    uuid PRIMARY KEY,
  crew  text NOT NULL REFERENCES crews,
  name  text NOT NULL,
  link  uuid UNIQUE DEFAULT gen_random_uuid()
);
CREATE TABLE items (
  id         uuid PRIMARY KEY,
  project    uuid NOT NULL REFERENCES projects ON DELETE CASCADE,
  parent     uuid REFERENCES items,
  place      text COLLATE "C" NOT NULL DEFAULT 'm',
  title      text NOT NULL CHECK (title <> ''),
  stage      stage NOT NULL DEFAULT 'open',
  notes      text NOT NULL DEFAULT '',
  created_at timestamptz NOT NULL DEFAULT now(),
  trashed_at timestamptz
);
CREATE TABLE stock (id text PRIMARY KEY, crew text NOT NULL REFERENCES crews, on_hand int NOT NULL, shelf text);
CREATE TABLE contacts (id int PRIMARY KEY, agent text NOT NULL, phone text, calls int NOT NULL DEFAULT 0);
CREATE TABLE samples (
  id int PRIMARY KEY, flag boolean, big bigint, single real, wide float8, exact numeric, day date, clock time,
  local timestamp, span interval, bytes bytea, doc jsonb, grid int[]
) PARTITION BY HASH (id);
CREATE TABLE samples_all PARTITION OF samples FOR VALUES WITH (MODULUS 1, REMAINDER 0);
CREATE TABLE staff (person text PRIMARY KEY, is_active boolean NOT NULL, password_hash text);
CREATE TABLE memos (id int PRIMARY KEY, body text NOT NULL);
CREATE INDEX ON members (crew);
CREATE INDEX ON projects (crew);
CREATE INDEX ON items (project);
CREATE INDEX ON stock (crew);
CREATE INDEX ON contacts (agent);

CREATE FUNCTION is_staff() RETURNS boolean STABLE SECURITY DEFINER SET search_path = public LANGUAGE plpgsql AS $$
BEGIN RETURN EXISTS (SELECT FROM staff WHERE person = ship.user_id() AND is_active); END $$;
ALTER TABLE memos ENABLE ROW LEVEL SECURITY;
CREATE POLICY staff ON memos TO ship_user USING (is_staff());
GRANT SELECT ON memos TO ship_user;

-- It gives the key of a row from a word.
CREATE FUNCTION id(word text) RETURNS uuid IMMUTABLE RETURN md5(word)::uuid;
CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.created_at = now(); RETURN NEW; END $$;
CREATE TRIGGER stamp BEFORE INSERT ON items FOR EACH ROW EXECUTE FUNCTION stamp();

SELECT ship.depends('is_staff', tables => '{staff}');
SELECT ship.sync('memos');
SELECT ship.sync('crews', members => 'members.person');
SELECT ship.sync('projects', via => 'crew', token => 'link');
SELECT ship.sync('items', via => 'project', writable => '{title}', server_fills => '{created_at}', soft_delete => 'trashed_at');
SELECT ship.sync('stock', via => 'crew', writable => '{shelf}');
SELECT ship.sync('contacts', owner => 'agent', writable => '{phone}');
SELECT ship.sync('samples', public => true);
SELECT ship.tree('items', parent => 'parent', sort => 'place', scope => 'project');
SELECT ship.collab('items', 'notes');
SELECT ship.properties('items');
SELECT ship.pii('contacts', 'phone', subject => 'id');
SELECT ship.history('items'), ship.history('contacts'), ship.history('samples');
SELECT ship.template('new_project', 'projects', given => '{name}');
SELECT ship.retention(hot => '800 years', trash => '800 years', "table" => 'items');
SELECT ship.retention(hot => '0', "table" => 'memos');

CREATE FUNCTION my_items() RETURNS SETOF items STABLE BEGIN ATOMIC SELECT item FROM items item; END;
CREATE FUNCTION my_stock() RETURNS SETOF stock STABLE LANGUAGE sql AS 'SELECT * FROM stock';
CREATE FUNCTION my_memos() RETURNS SETOF memos STABLE LANGUAGE sql AS 'SELECT * FROM memos';
CREATE FUNCTION my_contacts() RETURNS SETOF contacts STABLE LANGUAGE sql AS 'SELECT * FROM contacts';
CREATE FUNCTION all_samples() RETURNS SETOF samples STABLE LANGUAGE sql AS 'SELECT * FROM samples';
CREATE FUNCTION board(wanted uuid) RETURNS projects STABLE BEGIN ATOMIC SELECT project FROM projects project WHERE id = wanted; END;
CREATE FUNCTION count_items() RETURNS int STABLE RETURN (SELECT count(*) FROM items);
SELECT ship.live('my_items', include => '{items_notes_edits}');
SELECT ship.live('my_stock'), ship.live('my_memos'), ship.live('my_contacts'), ship.live('all_samples');
SELECT ship.presence('board', state => 'pointer'), ship.query('count_items');

CREATE FUNCTION add_item(item uuid, project uuid, title text) RETURNS void
BEGIN ATOMIC INSERT INTO items (id, project, title) VALUES (item, project, title); END;
CREATE FUNCTION rename_item(item uuid, new_title text) RETURNS void
BEGIN ATOMIC UPDATE items SET title = new_title WHERE id = item; END;
CREATE FUNCTION move_item(item uuid, new_parent uuid) RETURNS void
BEGIN ATOMIC UPDATE items SET parent = new_parent WHERE id = item; END;
CREATE FUNCTION drop_part(part text) RETURNS void BEGIN ATOMIC DELETE FROM stock WHERE id = part; END;
CREATE FUNCTION restock(part text, amount int) RETURNS void
BEGIN ATOMIC UPDATE stock SET on_hand = on_hand + amount WHERE id = part; END;
CREATE FUNCTION purge_contact(contact int) RETURNS void BEGIN ATOMIC DELETE FROM contacts WHERE id = contact; END;
CREATE FUNCTION log_call(contact int, number text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE total int;
BEGIN UPDATE contacts SET calls = calls + 1 WHERE id = contact AND phone = number RETURNING calls INTO total; RETURN total; END $$;
CREATE FUNCTION unlog_call(contact int, number text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN UPDATE contacts SET calls = calls - 1 WHERE id = contact AND phone = number; END $$;
SELECT ship.mutation('add_item'), ship.mutation('move_item'), ship.mutation('drop_part'), ship.mutation('restock');
SELECT ship.mutation('rename_item', supports_queued => '{v1-000000000000000000000001-accepted}');
SELECT ship.mutation('purge_contact', purges => true), ship.mutation('unlog_call', kind => 'server', undo => 'none');
SELECT ship.mutation('log_call', kind => 'server', undo => 'unlog_call');

CREATE FUNCTION from_dozens(contract text, args jsonb) RETURNS jsonb IMMUTABLE
RETURN jsonb_build_object('part', args -> 'part', 'amount', (args ->> 'dozens')::int * 12);
SELECT ship.migrate('from_dozens', contracts => '{v1-000000000000000000000002-accepted}', mutation => 'restock');

INSERT INTO crews VALUES ('north'), ('south');
INSERT INTO members VALUES ('north', 'ana'), ('north', 'ben'), ('south', 'cy');
INSERT INTO projects VALUES (id('harbor'), 'north', 'Harbor', id('link')), (id('quarry'), 'south', 'Quarry', DEFAULT);
INSERT INTO items (id, project, parent, title, notes) VALUES
  (id('door'), id('harbor'), NULL, 'Hang door', 'Oak.'), (id('latch'), id('harbor'), id('door'), 'Fit latch', 'Brass.'),
  (id('roof'), id('harbor'), NULL, 'Seal roof', ''), (id('gate'), id('quarry'), NULL, 'Weld gate', '');
UPDATE items SET trashed_at = now() WHERE id = id('roof');
INSERT INTO stock VALUES ('hinges', 'north', 5, 'A'), ('screws', 'north', 100, 'B'), ('nails', 'north', 9, 'C'), ('pins', 'north', 0, 'D');
INSERT INTO contacts VALUES (1, 'ana', '555-0101'), (2, 'ana', '555-0102'), (3, 'ana', '555-0103');
INSERT INTO staff VALUES ('ana', true, 'a hash');
INSERT INTO memos VALUES (1, 'For staff');
INSERT INTO items_properties (id, scope_id, name, type, sort_key) VALUES (id('hours'), id('harbor'), 'Hours', 'number', 'm');

BEGIN;
SELECT ship.import('samples');
INSERT INTO samples (id) VALUES (1);
COMMIT;
UPDATE samples SET (flag, big, single, wide, exact, day, clock, local, span, bytes, doc, grid) =
  (true, 9007199254740993, 1.5, 0.1, 1.50, '2020-02-29', '12:30', '2020-02-29 12:30', '1 day', '\x00ff', '{"é": [1]}', '{{1,2},{3,NULL}}');

RESET ROLE;
SELECT ship.legal_hold('Acme v. Harbor', tables => '{stock}');
CALL ship.prune();
