// Share links, seen in the raw bytes of streams.
import assert from "node:assert/strict";
import { test } from "node:test";
import { CREWS, liveQueryOf, published } from "../fixtures/index.js";
import { assertNeverSent, tokenFor, world } from "../harness/index.js";

const HARBOR = "5f0c1c6e-3a53-4c0e-9d0b-6f6e1b1f7a10";
const SCHEMA = `${CREWS}
  ALTER TABLE projects ADD share_token uuid UNIQUE DEFAULT gen_random_uuid();
  UPDATE projects SET share_token = '${HARBOR}' WHERE id = 'harbor';
  CREATE SCHEMA site;
  CREATE TABLE site.photos (id text PRIMARY KEY, item_id text NOT NULL REFERENCES items ON DELETE CASCADE);
  INSERT INTO site.photos VALUES ('hinge.jpg', 'door'), ('leak.jpg', 'roof'), ('seam.jpg', 'gate');
  SELECT ship.sync('site.photos', via => 'item_id');
  ${liveQueryOf("site.photos", "my_photos")}
  SELECT ship.sync('projects', via => 'crew_id', token => 'share_token');`;
const TREE = ["my_projects", "my_items", "my_photos"];

const headersOf = (share, user) => ({
  "ship-share": share,
  ...(user && { authorization: `Bearer ${tokenFor(user)}` }),
});
const post = (fanout, path, headers, body) =>
  fetch(`${fanout.url}/v1/${path}`, { method: "POST", headers, body: JSON.stringify(body) });

/** Opens a stream with a link. `holds` waits until its queries have exactly these ids. */
async function visit(t, { subscriber, fanout }, share, { user, queries = TREE } = {}) {
  const visitor = subscriber(user ?? "a guest", queries);
  const leave = new AbortController();
  t.after(() => leave.abort());
  const body = JSON.stringify({ queries: queries.map((name) => ({ name, args: {} })) });
  const options = { method: "POST", headers: headersOf(share, user), body, signal: leave.signal };
  const response = await fetch(`${fanout.url}/v1/stream`, options);
  if (response.status !== 200) assert.fail(await response.text());
  const read = visitor.replica.reader({
    onCommit: () => Object.assign(visitor, { live: true }),
    onError: (error) => visitor.errors.push(error),
  });
  const write = (text) => {
    visitor.bytes += text;
    read(text);
    visitor.emit("change");
  };
  // It ends only when the test does.
  response.body
    .pipeThrough(new TextDecoderStream())
    .pipeTo(new WritableStream({ write }))
    .catch(() => {});
  const held = () => queries.map((name) => visitor.column("id", name).join(" "));
  visitor.holds = (...ids) => visitor.until(() => visitor.live && `${held()}` === `${ids}`, `to hold ${ids}`);
  return visitor;
}

async function assertClosed({ fanout }, share, name) {
  const response = await post(fanout, "stream", headersOf(share), { queries: [{ name, args: {} }] });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  assert.match((await reader.read()).value, /query_refused.*not open to share links|not open to share links/s, name);
  await reader.cancel();
}

test("a link shows its row and all under it, until the commit that changes the token", async (t) => {
  const made = await world(t, { schema: SCHEMA });
  const guest = await visit(t, made, HARBOR);
  const cy = await visit(t, made, HARBOR.toUpperCase(), { user: "cy" });
  await guest.holds("harbor", "door", "hinge.jpg");
  await cy.holds("harbor quarry", "door gate", "hinge.jpg seam.jpg");

  await made.sql("INSERT INTO items VALUES ('sill', 'harbor', 'Paint sill'), ('vent', 'depot', 'Clear vent')");
  await guest.holds("harbor", "door sill", "hinge.jpg");
  await made.sql("UPDATE items SET project_id = 'depot', title = 'Moved away' WHERE id = 'door'");
  await guest.holds("harbor", "sill", "");

  const next = await made.value(`
    UPDATE items SET title = 'After the link' WHERE id = 'sill';
    UPDATE projects SET share_token = DEFAULT WHERE id = 'harbor' RETURNING share_token`);
  await guest.holds("", "", "");
  await cy.holds("quarry", "gate", "seam.jpg");
  for (const visitor of [guest, cy])
    assertNeverSent(visitor, next, "After the link", "Moved away", "Clear vent", "roof");
  await (await visit(t, made, next)).holds("harbor", "sill", "");
  assert.deepEqual(await made.sql("SELECT DISTINCT routing FROM ship.access"), [{ routing: "sets" }]);
});

test("a link opens windows, totals and filters through other tables, as far as it reaches", async (t) => {
  const live = (name, result, body) =>
    `CREATE FUNCTION ${name}() RETURNS ${result} STABLE BEGIN ATOMIC ${body}; END; SELECT ship.live('${name}');`;
  const schema = `${SCHEMA}
    ${live("first_projects", "SETOF projects", "SELECT * FROM projects ORDER BY id LIMIT 5")}
    ${live("pictured", "SETOF items", "SELECT * FROM items i WHERE EXISTS (SELECT FROM site.photos WHERE item_id = i.id)")}
    ${live("item_counts", "TABLE (id text, n bigint)", "SELECT project_id, count(*) FROM items GROUP BY 1")}
    ${live("staffed", "SETOF projects", "SELECT * FROM projects WHERE crew_id IN (SELECT crew_id FROM crew_members)")}`;
  const made = await world(t, { schema });
  const names = ["first_projects", "pictured", "item_counts"];
  const guests = await Promise.all(names.map((name) => visit(t, made, HARBOR, { queries: [name] })));
  await Promise.all(["harbor", "door", "harbor"].map((id, at) => guests[at].holds(id)));
  await made.sql(`UPDATE projects SET share_token = DEFAULT WHERE id = 'harbor';
    UPDATE items SET title = 'After the link' WHERE id = 'door'`);
  await Promise.all(guests.map((guest) => guest.holds("")));
  for (const guest of guests) assertNeverSent(guest, "After the link", "depot", "quarry", "roof");
  await assertClosed(made, HARBOR, "staffed");
});

test("a link gives no trashed row, nothing under one, and no other row's link", async (t) => {
  const schema = `${SCHEMA}
    ALTER TABLE items ADD link uuid UNIQUE DEFAULT gen_random_uuid(), ADD gone_at timestamptz;
    ALTER TABLE projects ADD gone_at timestamptz;
    DROP FUNCTION delete_item;
    SELECT ship.sync('projects', via => 'crew_id', token => 'share_token', soft_delete => 'gone_at');
    SELECT ship.sync('items', via => 'project_id', token => 'link', soft_delete => 'gone_at');
    SELECT ship.collab('items', 'notes'), ship.history('items');
    CREATE TABLE remarks (id text PRIMARY KEY, project_id text REFERENCES projects, gone_at timestamptz);
    ALTER TABLE remarks ENABLE ROW LEVEL SECURITY;
    GRANT SELECT ON remarks TO ship_user;
    CREATE POLICY own ON remarks USING (project_id IN (SELECT id FROM projects));
    SELECT ship.sync('remarks', soft_delete => 'gone_at');
    ${["projects", "items", "remarks"]
      .map(
        (table) => `CREATE FUNCTION every_${table}() RETURNS SETOF ${table} STABLE LANGUAGE sql
          AS 'SELECT * FROM ${table} WHERE gone_at IS NULL OR gone_at IS NOT NULL'; SELECT ship.live('every_${table}');`,
      )
      .join("")}
    ${liveQueryOf("items_notes_edits", "my_notes")}
    CREATE FUNCTION titles() RETURNS SETOF text STABLE BEGIN ATOMIC SELECT title FROM items; END;
    SELECT ship.query('titles');
    INSERT INTO items (id, project_id, title, notes, gone_at) VALUES ('junk', 'harbor', 'Trashed', 'Regret', now());
    INSERT INTO site.photos VALUES ('junk.jpg', 'junk');
    INSERT INTO remarks VALUES ('kind', 'harbor', NULL), ('rude', 'harbor', now());`;
  const made = await world(t, { schema });
  const queries = ["every_projects", "every_items", "my_photos", "my_notes"];
  const guest = await visit(t, made, HARBOR, { queries });
  const cy = await visit(t, made, HARBOR, { user: "cy", queries: [...queries, "every_remarks"] });
  const ana = await made.subscribe("ana", ["every_items", "every_remarks"]);
  await guest.holds("harbor", "door", "hinge.jpg", "");
  await cy.holds("harbor quarry", "door gate", "hinge.jpg seam.jpg", "", "kind");
  assert.ok(ana.bytes.includes("Trashed") && ana.bytes.includes("rude"));

  const history = { table: { schema: "public", name: "items" }, key: { id: "junk" } };
  for (const call of [
    { name: "titles", args: {} },
    { name: "ship:history", args: history },
  ]) {
    const response = await post(made.fanout, "fetch", headersOf(HARBOR, "cy"), call);
    assert.equal(response.status, 200);
    assert.doesNotMatch(await response.text(), /Trashed|Hang door/);
  }

  const [door, junk] = (await made.sql("SELECT link FROM items WHERE id IN ('door', 'junk') ORDER BY id")).map(
    ({ link }) => link,
  );
  await (await visit(t, made, door, { queries: ["every_items"] })).holds("door");
  await (await visit(t, made, junk, { queries: ["every_items"] })).holds("");
  await made.sql("UPDATE items SET gone_at = now(), title = 'Trashed too' WHERE id = 'door'");
  await guest.holds("harbor", "", "", "");
  await made.sql("UPDATE projects SET gone_at = now() WHERE id = 'harbor'");
  await guest.holds("", "", "", "");
  await cy.holds("quarry", "gate", "seam.jpg", "", "");
  for (const holder of [guest, cy]) assertNeverSent(holder, door, junk, "Trashed", "Regret", "junk", "rude");

  const listed = "SELECT ship.sync('items', via => 'project_id', token => 'link', columns => '{id,project_id,link}')";
  await assert.rejects(made.sql(listed), { detail: /"link" must stay on the server/ });
});

test("a row's link stays on the server from the moment that its parent gets one", async (t) => {
  const { sql, value } = await world(t, { schema: SCHEMA, fanout: false });
  const SYNCS = "SELECT 'share_token' = ANY (columns) FROM ship.tables WHERE name = 'projects'::regclass";
  assert.equal(await value(SYNCS), true);
  await sql(
    "ALTER TABLE crews ADD link uuid UNIQUE; SELECT ship.sync('crews', members => 'crew_members.user_id', token => 'link')",
  );
  assert.equal(await value(SYNCS), false);
});

test("a token that is wrong, or no uuid, gives no rows and no error", async (t) => {
  const made = await world(t, { schema: SCHEMA });
  for (const share of [HARBOR.replace("5", "6"), HARBOR.slice(1), "'); DROP", "harbor"]) {
    await (await visit(t, made, share)).holds("", "", "");
    await (await visit(t, made, share, { user: "cy" })).holds("quarry", "gate", "seam.jpg");
  }
});

test("a link writes nothing, and costs writers no row lock", async (t) => {
  const { fanout, value } = await world(t, { schema: SCHEMA });
  const writes = [
    { name: "rename_item", args: { id: "door", title: "Defaced" } },
    { name: "add_item", args: { id: "tag", project_id: "harbor", title: "Defaced" } },
    { name: "delete_item", args: { id: "door" } },
  ];
  const body = { client: "c", first: 1, writes };
  assert.equal((await post(fanout, "mutate", headersOf(HARBOR), body)).status, 401);
  const { refusals } = await (await post(fanout, "mutate", headersOf(HARBOR, "cy"), body)).json();
  assert.equal(refusals.length, 3);
  assert.equal(await value("SELECT string_agg(title, '') FROM items WHERE project_id = 'harbor'"), "Hang door");
  assert.equal(await value("SELECT count(*) FROM pg_policies WHERE qual LIKE '%KEY SHARE%'"), "0");
});

test("policies and grants for PUBLIC, public tables and members lists stay closed to a link", async (t) => {
  const schema = `${SCHEMA}
    CREATE TABLE trades (id text PRIMARY KEY); ${published("trades")}
    ALTER TABLE crews ADD link text UNIQUE DEFAULT gen_random_uuid();
    ALTER TABLE crew_members ADD id text GENERATED ALWAYS AS (user_id) STORED;
    SELECT ship.sync('crew_members', via => 'crew_id'); ${liveQueryOf("crew_members", "my_mates")}
    GRANT SELECT ON ALL TABLES IN SCHEMA public TO PUBLIC;
    CREATE POLICY open ON projects USING (true);
    CREATE POLICY open ON items FOR SELECT USING (true);
    CREATE POLICY open ON trades USING (true);`;
  const made = await world(t, { schema });
  const guest = await visit(t, made, HARBOR);
  await guest.holds("harbor", "door", "hinge.jpg");
  for (const name of ["my_crews", "my_stock", "my_mates", "all_trades"]) await assertClosed(made, HARBOR, name);

  await made.sql("SELECT ship.sync('crews', members => 'crew_members.user_id', token => 'link')");
  const south = await made.value("SELECT link FROM crews WHERE id = 'south'");
  const queries = ["my_crews", "my_stock", "my_photos"];
  await (await visit(t, made, south, { queries })).holds("south", "rivets", "seam.jpg");
  await assertClosed(made, south, "my_mates");
  const ana = await visit(t, made, south, { user: "ana", queries: ["my_stock", "my_mates"] });
  await ana.holds("hinges rivets screws", "ana ben");
  await guest.holds("harbor", "door", "hinge.jpg");
  assertNeverSent(guest, "depot", "quarry", "gate");
});

test("links follow a renamed token, and close all the way down when it goes", async (t) => {
  const made = await world(t, { schema: SCHEMA });
  await made.sql("ALTER TABLE projects RENAME share_token TO link");
  assert.equal(await made.value("SELECT max(token) FROM ship.tables"), "link");
  const OPEN = `SELECT (SELECT count(*) FROM pg_policies WHERE 'ship_guest' = ANY (roles))
    + (SELECT count(*) FROM ship.tables WHERE has_table_privilege('ship_guest', name, 'SELECT'))`;
  for (const end of ["SELECT ship.sync('projects', via => 'crew_id')", "ALTER TABLE projects DROP link CASCADE"]) {
    await made.sql("SELECT ship.sync('projects', via => 'crew_id', token => 'link')");
    const guest = await visit(t, made, HARBOR, { queries: ["my_photos"] });
    await guest.holds("hinge.jpg");
    await made.sql(`${end}; INSERT INTO site.photos VALUES ('late.jpg', 'door')`);
    await guest.until(() => guest.errors.length > 0);
    assertNeverSent(guest, "late.jpg");
    assert.equal(await made.value(OPEN), "0");
    await made.sql("DELETE FROM site.photos WHERE id = 'late.jpg'");
  }
});

test("a token must be unique and random, and stay so", async (t) => {
  const { sql } = await world(t, { fanout: false });
  const declare = (column, more = "") =>
    sql(
      `CREATE TABLE pages (id uuid PRIMARY KEY, link ${column}); ${more}; SELECT ship.sync('pages', token => 'link')`,
    );
  for (const [column, detail] of [
    ["uuid DEFAULT gen_random_uuid()", /no unique index/],
    ["uuid, UNIQUE (link, id)", /no unique index/],
    ["bigserial UNIQUE", /bigint/],
    ["text UNIQUE", /no random default/],
    ["text UNIQUE DEFAULT md5(now()::text)", /guessed/],
    ["text UNIQUE DEFAULT md5(random()::text)", /guessed/],
    ["varchar(6) UNIQUE DEFAULT left(gen_random_uuid()::text, 6)", /16 characters/],
    ["uuid UNIQUE GENERATED ALWAYS AS (id) STORED", /computed/],
    ["uuid UNIQUE REFERENCES pages", /part of a key/],
  ]) {
    await assert.rejects(declare(column), { code: "42611", detail, hint: /gen_random_uuid/ });
  }
  await declare("uuid", "CREATE UNIQUE INDEX one_each ON pages (link) WHERE link IS NOT NULL");
  await assert.rejects(sql("DROP INDEX one_each"), { detail: /no unique index/ });
  await assert.rejects(sql(`ALTER TABLE pages ALTER link SET DEFAULT '${HARBOR}'`), { detail: /guessed/ });
});
