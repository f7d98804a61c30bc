-- Punchlist: crews close out building projects, often with no signal on site.
CREATE EXTENSION IF NOT EXISTS ship_sync;

CREATE TYPE item_status AS ENUM ('open', 'blocked', 'done');

CREATE TABLE crews (
  id   uuid PRIMARY KEY,
  name text NOT NULL
);

CREATE TABLE crew_members (
  crew_id uuid NOT NULL REFERENCES crews ON DELETE CASCADE,
  user_id text NOT NULL,
  PRIMARY KEY (user_id, crew_id)
);

CREATE TABLE projects (
  id          uuid PRIMARY KEY,
  crew_id     uuid NOT NULL REFERENCES crews ON DELETE CASCADE,
  code        text UNIQUE CHECK (btrim(code) <> ''),
  client_name text NOT NULL CHECK (btrim(client_name) <> ''),
  is_template boolean NOT NULL DEFAULT false,
  share_token uuid NOT NULL UNIQUE DEFAULT gen_random_uuid()
);

CREATE TABLE items (
  id          uuid PRIMARY KEY,
  project_id  uuid NOT NULL REFERENCES projects ON DELETE CASCADE,
  parent_id   uuid REFERENCES items ON DELETE CASCADE,
  title       text NOT NULL CHECK (title <> ''),
  notes       text NOT NULL DEFAULT '',
  status      item_status NOT NULL DEFAULT 'open',
  sort_key    text COLLATE "C" NOT NULL,
  archived_at timestamptz
);

CREATE TABLE stock (
  id      uuid PRIMARY KEY,
  crew_id uuid NOT NULL REFERENCES crews ON DELETE CASCADE,
  sku     text NOT NULL,
  on_hand integer NOT NULL CHECK (on_hand >= 0)
);

CREATE INDEX ON crew_members (crew_id);
CREATE INDEX ON projects (crew_id);
CREATE INDEX ON projects (is_template);
CREATE INDEX ON items (project_id);
CREATE INDEX ON items (parent_id);
CREATE INDEX ON stock (crew_id);

-- Who sees what.
SELECT ship.sync('crews', members => 'crew_members.user_id');
SELECT ship.sync('projects', via => 'crew_id', token => 'share_token');
SELECT ship.sync('items', via => 'project_id', soft_delete => 'archived_at', writable => '{title,status,archived_at}');
SELECT ship.sync('stock', via => 'crew_id');

-- Items nest, remember who changed them, and take fields that each project defines.
SELECT ship.tree('items', parent => 'parent_id', sort => 'sort_key', scope => 'project_id');
SELECT ship.history('items');
SELECT ship.properties('items');

-- A copy starts with no job code. If it had one that is taken, Postgres would refuse the project and all work in it.
SELECT ship.template('new_project', 'projects', given => '{client_name,is_template}');

-- Several people type in one item's notes at once, and see who else has the project open.
SELECT ship.collab('items', 'notes');
CREATE TYPE viewer AS (item_id uuid);
CREATE FUNCTION viewers(project_id uuid) RETURNS projects STABLE
BEGIN ATOMIC
  SELECT project FROM projects project WHERE project.id = project_id;
END;
SELECT ship.presence('viewers', 'viewer');

-- Reads.
CREATE FUNCTION my_crews() RETURNS SETOF crews STABLE
BEGIN ATOMIC
  SELECT crew FROM crews crew;
END;
SELECT ship.live('my_crews');

CREATE FUNCTION my_projects() RETURNS SETOF projects STABLE
BEGIN ATOMIC
  SELECT project FROM projects project WHERE NOT is_template;
END;
SELECT ship.live('my_projects');

-- A client that holds a template whole copies it without waiting for the server.
CREATE FUNCTION my_templates() RETURNS SETOF projects STABLE
BEGIN ATOMIC
  SELECT project FROM projects project WHERE is_template;
END;
SELECT ship.live('my_templates', include => '{items.items_values, items_properties.items_options}');

CREATE FUNCTION items_for_project(project_id uuid) RETURNS SETOF items STABLE
BEGIN ATOMIC
  SELECT item FROM items item WHERE item.project_id = items_for_project.project_id ORDER BY item.sort_key;
END;
SELECT ship.live('items_for_project');

-- While the page holds this, every project opens at once and offline: the client answers its queries from these rows.
CREATE FUNCTION all_my_work() RETURNS SETOF projects STABLE
BEGIN ATOMIC
  SELECT project FROM projects project WHERE NOT is_template;
END;
SELECT ship.live('all_my_work', include => '{
  items.items_notes_edits, items_properties.items_options, items_properties.items_values, crew_id.stock}');

-- A query that names the soft_delete column sees the trash.
CREATE FUNCTION trash_for_project(project_id uuid) RETURNS SETOF items STABLE
BEGIN ATOMIC
  SELECT item FROM items item
  WHERE item.project_id = trash_for_project.project_id AND item.archived_at IS NOT NULL ORDER BY item.archived_at DESC;
END;
SELECT ship.live('trash_for_project');

CREATE FUNCTION removed_fields(project_id uuid) RETURNS SETOF items_properties STABLE
BEGIN ATOMIC
  SELECT field FROM items_properties field
  WHERE scope_id = project_id AND archived_at IS NOT NULL ORDER BY archived_at DESC;
END;
SELECT ship.live('removed_fields', include => '{items_options}');

CREATE FUNCTION stock_for_crew(crew_id uuid) RETURNS SETOF stock STABLE
BEGIN ATOMIC
  SELECT part FROM stock part WHERE part.crew_id = stock_for_crew.crew_id;
END;
SELECT ship.live('stock_for_crew');

-- Writes.
CREATE FUNCTION add_item(id uuid, project_id uuid, title text, sort_key text) RETURNS void
BEGIN ATOMIC
  INSERT INTO items (id, project_id, title, sort_key) VALUES (id, project_id, title, sort_key);
END;
SELECT ship.mutation('add_item', kind => 'accepted');

CREATE FUNCTION rename_item(id uuid, title text) RETURNS void
BEGIN ATOMIC
  UPDATE items SET title = rename_item.title WHERE items.id = rename_item.id;
END;
SELECT ship.mutation('rename_item', kind => 'accepted');

CREATE FUNCTION set_item_status(id uuid, status item_status) RETURNS void
BEGIN ATOMIC
  UPDATE items SET status = set_item_status.status WHERE items.id = set_item_status.id;
END;
SELECT ship.mutation('set_item_status', kind => 'accepted');

-- With no time, it restores the item. The items under it follow, since they are a tree.
CREATE FUNCTION archive_item(item_id uuid, at timestamptz DEFAULT NULL) RETURNS void
BEGIN ATOMIC
  UPDATE items SET archived_at = at WHERE id = item_id;
END;
SELECT ship.mutation('archive_item', kind => 'accepted');

CREATE FUNCTION restock(stock_id uuid) RETURNS void
BEGIN ATOMIC
  UPDATE stock SET on_hand = on_hand + 1 WHERE id = stock_id;
END;
SELECT ship.mutation('restock', kind => 'accepted');

-- Two crew members can both reach for the last part, or for one item, so this one has to ask.
-- An update that matches no row refuses the whole mutation, and so the part stays in the van.
CREATE FUNCTION close_item_with_part(item_id uuid, stock_id uuid) RETURNS void
BEGIN ATOMIC
  UPDATE items SET status = 'done' WHERE id = item_id AND status <> 'done' AND archived_at IS NULL;
  UPDATE stock SET on_hand = on_hand - 1 WHERE id = stock_id;
END;
SELECT ship.mutation('close_item_with_part', kind => 'request');

CREATE FUNCTION move_item(item_id uuid, new_sort_key text, new_parent_id uuid DEFAULT NULL) RETURNS void
BEGIN ATOMIC
  UPDATE items SET parent_id = new_parent_id, sort_key = new_sort_key WHERE id = item_id;
END;
SELECT ship.mutation('move_item', kind => 'request');

CREATE FUNCTION rename_project(project_id uuid, new_name text) RETURNS void
BEGIN ATOMIC
  UPDATE projects SET client_name = new_name WHERE id = project_id;
END;
SELECT ship.mutation('rename_project', kind => 'accepted');

CREATE FUNCTION set_job_code(project_id uuid, new_code text) RETURNS void
BEGIN ATOMIC
  UPDATE projects SET code = new_code WHERE id = project_id;
END;
SELECT ship.mutation('set_job_code', kind => 'request');

-- The old link works until Postgres has this write, so it may not wait in a queue. No undo brings that link back.
CREATE FUNCTION replace_link(project_id uuid) RETURNS void
BEGIN ATOMIC
  UPDATE projects SET share_token = gen_random_uuid() WHERE id = project_id;
END;
SELECT ship.mutation('replace_link', kind => 'server', undo => 'none');
