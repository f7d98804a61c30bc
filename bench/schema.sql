-- Punchlist's three levels of row security, over the six columns that Zero was measured with.
CREATE TABLE crews (id uuid PRIMARY KEY, name text NOT NULL);
CREATE TABLE crew_members (
  crew_id uuid NOT NULL REFERENCES crews ON DELETE CASCADE,
  user_id text NOT NULL,
  PRIMARY KEY (user_id, crew_id)
);
CREATE TABLE projects (id uuid PRIMARY KEY, crew_id uuid NOT NULL REFERENCES crews ON DELETE CASCADE);
CREATE TABLE items (
  id         uuid PRIMARY KEY,
  project_id uuid NOT NULL REFERENCES projects ON DELETE CASCADE,
  title      text NOT NULL,
  status     text NOT NULL,
  sort_key   text COLLATE "C" NOT NULL,
  qty        integer NOT NULL
);
CREATE INDEX ON crew_members (crew_id);
CREATE INDEX ON projects (crew_id);
CREATE INDEX ON items (project_id, id);

-- The floors run on this twin, which has no row security and does not sync.
CREATE TABLE plain_items (LIKE items INCLUDING ALL, FOREIGN KEY (project_id) REFERENCES projects ON DELETE CASCADE);

CREATE FUNCTION id(kind integer, n integer) RETURNS uuid IMMUTABLE RETURN md5(kind || ':' || n)::uuid;

-- Crew and project p are id(-1, p) and id(0, p), and its item n is id(p, n). User "p" is in crew p.
-- Project 2 has 100,000 items, project 1 and projects 100 to 115 have 100 each, and the rest have none.
CREATE TEMPORARY TABLE sizes (p, size) AS
  VALUES (1, 100), (2, 100000) UNION ALL SELECT generate_series(100, 1099), 100;
INSERT INTO crews SELECT id(-1, p), 'Crew ' || p FROM sizes;
INSERT INTO projects SELECT id(0, p), id(-1, p) FROM sizes;
INSERT INTO crew_members SELECT id(-1, p), p FROM sizes;
-- Users id(-2, n) are the crowd in crew 1, and id(-3, p) is one more member of each other crew.
INSERT INTO crew_members SELECT id(-1, 1), id(-2, n) FROM generate_series(1, 1000) n;
INSERT INTO crew_members SELECT id(-1, p), id(-3, p) FROM sizes WHERE p >= 100;
INSERT INTO items
  SELECT id(p, n), id(0, p), 'Punch list item number ' || n, 'open', lpad(n::text, 8, '0'), 0
  FROM sizes, generate_series(1, size) n WHERE p <= 115;
INSERT INTO plain_items TABLE items;

SELECT ship.sync('crews', members => 'crew_members.user_id');
SELECT ship.sync('projects', via => 'crew_id');
SELECT ship.sync('items', via => 'project_id');

CREATE FUNCTION items_for_project(project_id uuid) RETURNS SETOF items STABLE
BEGIN ATOMIC
  SELECT item FROM items item WHERE item.project_id = items_for_project.project_id ORDER BY item.sort_key;
END;
SELECT ship.live('items_for_project');

CREATE FUNCTION first_items(project_id uuid, last text) RETURNS SETOF items STABLE
BEGIN ATOMIC
  SELECT item FROM items item WHERE item.project_id = first_items.project_id AND item.sort_key <= last
  ORDER BY item.sort_key;
END;
SELECT ship.live('first_items');

CREATE FUNCTION all_items() RETURNS SETOF items STABLE
BEGIN ATOMIC
  SELECT item FROM items item;
END;
SELECT ship.live('all_items');

CREATE FUNCTION rename_item(id uuid, title text) RETURNS void
BEGIN ATOMIC
  UPDATE items SET title = rename_item.title WHERE items.id = rename_item.id;
END;
SELECT ship.mutation('rename_item', kind => 'accepted');

CREATE FUNCTION sort_item(id uuid, sort_key text) RETURNS void
BEGIN ATOMIC
  UPDATE items SET sort_key = sort_item.sort_key WHERE items.id = sort_item.id;
END;
SELECT ship.mutation('sort_item', kind => 'accepted');

-- A table with history, and two templates: trees of 1,000 and 10,000 steps.
CREATE TABLE readings (id integer PRIMARY KEY, project_id uuid NOT NULL REFERENCES projects, value integer NOT NULL);
CREATE TABLE plans (id uuid PRIMARY KEY, project_id uuid NOT NULL REFERENCES projects ON DELETE CASCADE, size integer NOT NULL);
CREATE TABLE steps (
  id        uuid PRIMARY KEY,
  plan_id   uuid NOT NULL REFERENCES plans ON DELETE CASCADE,
  parent_id uuid REFERENCES steps ON DELETE CASCADE,
  title     text NOT NULL
);
CREATE INDEX ON plans (project_id);
CREATE INDEX ON steps (plan_id);
CREATE INDEX ON steps (parent_id);
INSERT INTO plans SELECT id(-4, size), id(0, 2), size FROM unnest('{1000,10000}'::integer[]) size;
INSERT INTO steps SELECT id(-size, n), id, id(-size, nullif(n / 4, 0)), 'Step ' || n FROM plans, generate_series(1, size) n;
SELECT ship.sync('readings', via => 'project_id'), ship.history('readings');
SELECT ship.sync('plans', via => 'project_id'), ship.sync('steps', via => 'plan_id');
SELECT ship.tree('steps', parent => 'parent_id', scope => 'plan_id'), ship.template('copy_plan', 'plans', given => '{size}');

CREATE FUNCTION plans_of(project_id uuid) RETURNS SETOF plans STABLE
BEGIN ATOMIC
  SELECT plan FROM plans plan WHERE plan.project_id = plans_of.project_id;
END;
CREATE FUNCTION steps_of(plan_id uuid) RETURNS SETOF steps STABLE
BEGIN ATOMIC
  SELECT step FROM steps step WHERE step.plan_id = steps_of.plan_id;
END;
SELECT ship.live('plans_of'), ship.live('steps_of');

-- Overlapping queries of a floor's tiles, and smaller ones that a client can answer from those. A wall has 100 tiles.
CREATE TABLE tiles (
  id integer PRIMARY KEY, tiler text NOT NULL, floor integer NOT NULL, wall integer NOT NULL, rank integer NOT NULL,
  is_set boolean NOT NULL, label text NOT NULL
);
CREATE INDEX ON tiles (floor, rank, id);
CREATE INDEX ON tiles (wall);
SELECT ship.sync('tiles', owner => 'tiler');
CREATE FUNCTION tiles_on(level integer, only_set boolean DEFAULT false) RETURNS SETOF tiles STABLE
BEGIN ATOMIC
  SELECT tile FROM tiles tile WHERE floor = level AND (is_set OR NOT only_set) ORDER BY rank;
END;
CREATE FUNCTION tiles_from(level integer, first integer) RETURNS SETOF tiles STABLE
BEGIN ATOMIC
  SELECT tile FROM tiles tile WHERE floor = level AND rank >= first;
END;
CREATE FUNCTION tile(wanted integer) RETURNS tiles STABLE
BEGIN ATOMIC
  SELECT tile FROM tiles tile WHERE id = wanted;
END;
CREATE FUNCTION wall(wanted integer) RETURNS SETOF tiles STABLE
BEGIN ATOMIC
  SELECT tile FROM tiles tile WHERE wall = wanted ORDER BY rank;
END;
CREATE FUNCTION next_tiles(level integer, other integer) RETURNS SETOF tiles STABLE
BEGIN ATOMIC
  SELECT tile FROM tiles tile WHERE floor = level AND NOT is_set AND wall <> other ORDER BY rank LIMIT 50;
END;
SELECT ship.live(name) FROM unnest('{tiles_on,tiles_from,tile,wall,next_tiles}'::text[]) name;

-- Documents, and a room for each item.
CREATE TABLE notes (id uuid PRIMARY KEY, project_id uuid NOT NULL REFERENCES projects, body text NOT NULL DEFAULT '');
CREATE TYPE pointer AS (x integer);
CREATE FUNCTION viewers(item_id uuid) RETURNS items STABLE
BEGIN ATOMIC
  SELECT item FROM items item WHERE item.id = item_id;
END;
CREATE FUNCTION add_note(project_id uuid, body text) RETURNS uuid
BEGIN ATOMIC
  INSERT INTO notes VALUES (gen_random_uuid(), project_id, body) RETURNING id;
END;
CREATE FUNCTION note_md5(id uuid) RETURNS text LANGUAGE sql AS $$ SELECT md5(ship.plain_text('notes', 'body', id)) $$;
SELECT ship.sync('notes', via => 'project_id'), ship.collab('notes', 'body'), ship.presence('viewers', 'pointer');
SELECT ship.mutation('add_note', kind => 'server'), ship.mutation('note_md5', kind => 'server');

-- The tracker, with a workspace for each crew but the second, and the same users in it.
SET client_min_messages = warning;
\ir ../examples/tracker/schema.sql
\ir ../examples/tracker/declarations.sql

INSERT INTO workspaces SELECT id(0, p), 'Workspace ' || p FROM sizes WHERE p <> 2;
CREATE TEMPORARY VIEW seats AS
  SELECT projects.id AS workspace_id, user_id::uuid FROM crew_members JOIN projects USING (crew_id) WHERE length(user_id) = 36;
INSERT INTO profiles SELECT user_id, 'Somebody', user_id || '@example.com' FROM seats;
INSERT INTO members SELECT workspace_id, user_id, 'member' FROM seats;
INSERT INTO issues (id, workspace_id, title) SELECT id, project_id, title FROM items WHERE project_id <> id(0, 2);

CREATE FUNCTION all_issues() RETURNS SETOF issues STABLE
BEGIN ATOMIC
  SELECT issue FROM issues issue;
END;
SELECT ship.live('all_issues');
