// Whatever requests make a node hold counts against one budget. Each node and backend here runs under a cap.
import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { CREWS, itemsOf, published, rename, takePart } from "../fixtures/index.js";
import { as, firstWrites, post, times } from "../fixtures/neighbours.js";
import { poll, tokenFor, Writer, world } from "../harness/index.js";

const MB = 1 << 20;
const BUDGET = 64 * MB;
const LINK = "5f0c1c6e-3a53-4c0e-9d0b-6f6e1b1f7a10";
const SHARED = `${CREWS}
  ALTER TABLE projects ADD link uuid UNIQUE DEFAULT gen_random_uuid();
  UPDATE projects SET link = '${LINK}' WHERE id = 'harbor';
  SELECT ship.sync('projects', via => 'crew_id', token => 'link');`;

const capped = (t, schema, env) =>
  world(t, { schema, memoryCap: 320 * MB, env: { SHIP_MEMORY_BYTES: BUDGET, SHIP_HISTORY_BYTES: 8 * MB, ...env } });

const withLink = (link = crypto.randomUUID()) => ({ "ship-share": link });
const statuses = async (posts) => new Set((await Promise.all(posts.map((it) => it.answer))).map((it) => it.status));
const encoded = (body) => Buffer.from(JSON.stringify(body));

/** The noisy user has at most half of the budget, another is served, and all is given back at the end. */
async function assertContained(t, { fanout, subscribe }, posts) {
  const held = await fanout.metric("ship_memory_bytes");
  assert.ok(held <= BUDGET / 2 + 2 * MB, `the node holds ${held} bytes`);
  const cy = await subscribe("cy", ["my_stock"]);
  assert.equal(await cy.mutate("take_part", { stock_id: "rivets" }), undefined);
  for (const { leave } of [...posts, { leave: () => cy.leave() }]) leave();
  await poll(async () => (await fanout.metric("ship_memory_bytes")) === 0, "the memory to be given back");
  t.diagnostic(`the node peaked at ${Math.round(fanout.process.peakBytes() / MB)} MB`);
}

for (const [who, headers] of [
  ["guests with made-up links", withLink],
  ["one user", () => as("ana")],
]) {
  test(`69 streams of ${who} with a large argument each stay within the budget`, async (t) => {
    const made = await capped(t, SHARED);
    const body = encoded({ queries: [itemsOf("x".repeat(3 * MB))] });
    const posts = times(69, () => post(t, made.fanout, "stream", headers(), body));
    assert.ok((await statuses(posts)).has(429));
    await assertContained(t, made, posts);
  });

  test(`100 streams of ${who} with 1,000 queries each stay within the budget`, async (t) => {
    const made = await capped(t, SHARED);
    const body = encoded({ queries: times(1000, (n) => itemsOf(`${n}`)) });
    const posts = times(100, () => post(t, made.fanout, "stream", headers(), body));
    assert.ok((await statuses(posts)).has(429));
    await assertContained(t, made, posts);
  });
}

test("queries that are added to a stream count too", async (t) => {
  const made = await capped(t, CREWS);
  const ana = await made.subscribe("ana", []);
  const refusal = async () => {
    const body = ana.replica.change([itemsOf("x".repeat(MB))], []);
    assert.ok(body.first < 32, "more than half of the budget was taken");
    const { json } = await made.fanout.request("POST", "/v1/queries", { token: tokenFor("ana"), body });
    if (!json.error) await ana.until(() => ana.replica.scopes.at(-1).tag || ana.errors.length);
    return json.error ?? ana.errors[0];
  };
  assert.match((await poll(refusal, "a refusal")).message, /share of the node's memory/);
  await assertContained(t, made, [{ leave: () => ana.leave() }]);
});

test("a link that matches nothing loses its stream, and one with a parent but no rows keeps it", async (t) => {
  const { fanout, sql } = await capped(t, `${SHARED} DELETE FROM items;`);
  const open = async (link, name) =>
    (await post(t, fanout, "stream", withLink(link), { queries: [{ name }] }).answer).response;
  const kept = await Promise.all([open(LINK, "my_items"), open(LINK, "my_projects")]);
  for (const events of await Promise.all(
    ["my_items", "my_projects"].map(async (name) => text(await open(undefined, name))),
  )) {
    assert.match(events, /event: commit.*event: error\ndata: \{"error":\{"code":"not_found"/s);
  }
  assert.equal(await poll(async () => (await fanout.metric("ship_streams")) === 2, "two streams"), true);
  let events = "";
  kept[0].on("data", (chunk) => (events += chunk));
  await sql("INSERT INTO items VALUES ('sill', 'harbor', 'Paint sill')");
  await poll(() => events.includes("Paint sill"), "the row");
});

test("all guests together have a quota, which is not the users'", async (t) => {
  const { fanout, subscribe } = await capped(t, SHARED, { SHIP_GUEST_REQUESTS: 3 });
  const open = (link) => post(t, fanout, "stream", withLink(link), { queries: [{ name: "my_items" }] });
  assert.deepEqual(await statuses(times(3, () => open(LINK))), new Set([200]));
  assert.equal((await open().answer).error.message, "guests may have 3 streams and requests open on a node");
  await subscribe("ana", ["my_items"]);
});

const READINGS = (rows) => `${CREWS}
  CREATE TABLE readings (id int PRIMARY KEY, note text NOT NULL);
  INSERT INTO readings SELECT n, repeat('x', 1000) FROM generate_series(1, ${rows}) n;
  ${published("readings")}
  CREATE FUNCTION readings_from(least_id int) RETURNS SETOF readings STABLE
  BEGIN ATOMIC
    SELECT reading FROM readings reading WHERE reading.id >= least_id;
  END;
  SELECT ship.live('readings_from');`;
const from = (least_id) => ({ name: "readings_from", args: { least_id } });

test("40 streams of many rows that nobody reads stay within the budget", async (t) => {
  const made = await capped(t, READINGS(12_000));
  const posts = times(40, (n) => post(t, made.fanout, "stream", as("ana"), { queries: [from(n)] }));
  assert.deepEqual(await statuses(posts), new Set([200, 429]));
  await assertContained(t, made, posts);
});

test("a commit that gives each of many scopes a large delta of its own costs bounded memory, and arrives", async (t) => {
  const { sql, fanout, subscribe, settle } = await capped(t, READINGS(0));
  // Together their deltas would take 1.5 GB.
  const unread = post(t, fanout, "stream", as("mal"), { queries: times(500, from) });
  await unread.answer;
  const [ana, ben] = await Promise.all([subscribe("ana", [from(2990)]), subscribe("ben", [from(1)])]);
  await sql("INSERT INTO readings SELECT n, repeat('x', 1000) FROM generate_series(1, 3000) n");
  await settle(ana, ben);
  assert.deepEqual([ana.rows().length, ben.rows().length], [11, 3000]);
  await sql("DELETE FROM readings WHERE id % 2 = 0");
  await settle(ana, ben);
});

test("a replay to many queries costs bounded memory", async (t) => {
  const { sql, fanout, subscribe, settle } = await capped(t, READINGS(0));
  const [mal, ana] = await Promise.all([subscribe("mal", times(500, from)), subscribe("ana", ["my_stock"])]);
  mal.leave();
  await sql("INSERT INTO readings SELECT n, repeat('x', 2000) FROM generate_series(1, 1500) n");
  await settle(ana);
  const body = { after: mal.replica.cursor, queries: mal.replica.resumeQueries() };
  assert.equal((await post(t, fanout, "stream", as("mal"), body).answer).error.code, "cursor_expired");
  await settle(ana);
});

test("one user's large writes that wait on a lock leave room for other users' writes", async (t) => {
  const made = await capped(t, CREWS);
  const holder = await made.session();
  await holder.sql("BEGIN; SELECT FROM stock WHERE id = 'screws' FOR UPDATE");
  const large = rename("door", "x".repeat(7.5 * MB));
  const posts = times(18, () => post(t, made.fanout, "mutate", as("ana"), firstWrites(takePart("screws"), large)));
  assert.equal((await Promise.race(posts.map(({ answer }) => answer))).error.code, "busy");
  await made.database.reaches("SELECT true FROM pg_locks WHERE NOT granted");
  assert.equal((await new Writer(made.fanout, "ben").post(1, [rename("roof", "Small")])).status, 200);
  await assertContained(t, made, posts);
});

test("a huge row or result is refused for its own query alone", async (t) => {
  const schema = `${READINGS(3)}
    UPDATE readings SET note = repeat(chr(1), 3000000) WHERE id = 1;
    CREATE FUNCTION wide(count int, size int) RETURNS SETOF text STABLE LANGUAGE sql
      AS $$ SELECT repeat('x', size) FROM generate_series(1, count) $$;
    SELECT ship.query('wide');`;
  const { fanout, subscribe } = await capped(t, schema);
  const { error } = await post(t, fanout, "stream", as("ana"), { queries: [from(2), from(1)] }).answer;
  const message = 'a row of "readings_from" is over the limit of 4 MB';
  assert.deepEqual(error, { code: "query_refused", message, query: 1, sqlstate: "54000" });
  assert.deepEqual((await subscribe("ana", [from(2)])).column("id"), [2, 3]);

  const fetch = (count, size) => post(t, fanout, "fetch", as("ana"), { name: "wide", args: { count, size } }).answer;
  for (const [count, size] of [
    [1, 50 * MB],
    [20, 20 * MB],
    [100_000, 100],
  ]) {
    const { error } = await fetch(count, size);
    assert.deepEqual([error.code, error.sqlstate], ["query_refused", "54000"], error.message);
  }
  assert.equal((await fetch(3, MB)).status, 200);
});

test("a huge row under a parent that comes and goes does not fail those who may not read it", async (t) => {
  const schema = `${CREWS} UPDATE items SET notes = repeat('x', 40000000) WHERE id = 'gate';`;
  const { sql, fanout, subscribe, settle } = await capped(t, schema);
  const ana = await subscribe("ana", ["my_items"]);
  fanout.freeze();
  for (const crew of ["north", "south"]) await sql("UPDATE projects SET crew_id = $1 WHERE id = 'quarry'", [crew]);
  fanout.thaw();
  await settle(ana);
  assert.deepEqual([ana.column("id"), ana.errors], [["door", "roof"], []]);
  assert.ok((await fanout.metric("ship_snapshots_total")) > 1, "the partial resync met the row");
});

test("a query whose sets are too large is refused", async (t) => {
  const schema = `${CREWS} INSERT INTO projects SELECT n, 'north' FROM generate_series(1, 100000) n;`;
  const { fanout, subscribe } = await capped(t, schema);
  const { error } = await post(t, fanout, "stream", as("ana"), { queries: [{ name: "my_items" }] }).answer;
  assert.deepEqual(
    [error.code, error.message],
    ["query_refused", "the arguments and access of one stream's queries may take up to 16 MB"],
  );
  assert.deepEqual((await subscribe("ana", [itemsOf("harbor")])).column("id"), ["door"]);
});

test("a list of many tiny items is refused by its count, and not kept", async (t) => {
  const { fanout } = await capped(t, CREWS);
  const before = fanout.process.peakBytes();
  const { error } = await post(t, fanout, "stream", as("ana"), { queries: Array(600_000).fill({ name: "" }) }).answer;
  assert.equal(error.message, "a request has at most 1000 queries, and this one has 600000");
  assert.ok(fanout.process.peakBytes() - before < 24 * MB);
});
