// `POST /v1/queries`.
import assert from "node:assert/strict";
import { test } from "node:test";
import { INCLUDED, SCHEMA } from "../fixtures/tenants.js";
import { poll, tokenFor, world } from "../harness/index.js";

const remarksOf = (card) => ({ name: "remarks_of", args: { card } });

test("a query is added to a stream and dropped from it, and the others are not read again", async (t) => {
  const { sql, subscribe, settle, fanout } = await world(t, { schema: SCHEMA });
  const ben = await subscribe("ben", [remarksOf(1), { name: "lists_of", args: { board: 1 } }]);
  await ben.change([remarksOf(2)], [0]);
  await settle(ben);
  ben.bytes = "";
  await sql("INSERT INTO remarks VALUES (777001, 1), (777002, 2)");
  await settle(ben);
  assert.deepEqual([ben.column("id", "remarks_of"), ben.bytes.includes("[777001")], [[2, 777002], false]);
  assert.deepEqual([ben.starts, await fanout.metric("ship_snapshots_total")], [["load"], 3]);
});

test("adding a query writes nothing while the node has streamed all of the WAL", async (t) => {
  const { sql, subscribe } = await world(t, { schema: SCHEMA });
  const ben = await subscribe("ben", [remarksOf(1)]);
  const nextId = async () => (await sql("SELECT pg_snapshot_xmax(pg_current_snapshot())::text AS id"))[0].id;
  let card = 1;
  // Postgres writes some WAL of its own now and then.
  await poll(async () => {
    const before = await nextId();
    await ben.change([remarksOf(++card)], [card - 2]);
    await ben.until(() => ben.column("id", "remarks_of").includes(card));
    return (await nextId()) === before;
  });
});

test("law 4: an added query does not get ahead of the others by a commit that is not streamed yet", async (t) => {
  const second = `CREATE FUNCTION more_remarks(card int) RETURNS SETOF remarks STABLE LANGUAGE sql
    AS 'SELECT * FROM remarks WHERE up = card'; SELECT ship.live('more_remarks');`;
  const { sql, subscribe } = await world(t, { schema: SCHEMA + second });
  for (let id = -1; id >= -5; id--) {
    const ben = await subscribe("ben", [remarksOf(1)]);
    await sql(`SET LOCAL synchronous_commit = off; INSERT INTO remarks VALUES (${id}, 1)`);
    await ben.change([{ name: "more_remarks", args: { card: 1 } }]);
    await ben.until(() => ben.column("id", "more_remarks").includes(id));
    assert.ok(ben.column("id", "remarks_of").includes(id));
  }
});

test("a join does not wait for the tables of the queries that it leaves alone", async (t) => {
  const boards = `CREATE FUNCTION boards_of(org int) RETURNS SETOF boards STABLE LANGUAGE sql
    AS 'SELECT * FROM boards WHERE up = org'; SELECT ship.live('boards_of');`;
  const { subscribe, session } = await world(t, { schema: SCHEMA + boards });
  const ben = await subscribe("ben", [remarksOf(1)]);
  const other = await session();
  await other.sql("BEGIN; LOCK cards");
  await ben.change([{ name: "boards_of", args: { org: 2 } }]);
  await ben.until(() => ben.rows("boards_of").length === 1);
  await other.sql("ROLLBACK");
});

test("law 7: queries come and go while commits keep the stream joining", async (t) => {
  const { sql, subscribe, settle } = await world(t, { schema: SCHEMA });
  const ben = await subscribe("ben", [INCLUDED, remarksOf(1)]);
  const writing = sql(`DO $$ BEGIN FOR n IN 1..300 LOOP
    UPDATE cards SET up = CASE n % 3 WHEN 0 THEN 4000 ELSE 1 END WHERE id = 1 + n % 20;
    INSERT INTO remarks VALUES (-n, 1 + n % 20);
    COMMIT; PERFORM pg_sleep(0.002);
  END LOOP; END $$`);
  for (let n = 1; n <= 60; n++) await ben.change([remarksOf(1 + (n % 20))], n % 3 ? [n] : []);
  await writing;
  await settle(ben);
  assert.deepEqual([ben.starts, ben.replica.scopes.length], [["load"], 22]);
});

test("a change that cannot be made says why, and leaves the stream as it was", async (t) => {
  const { fanout, startFanout, subscribe, settle } = await world(t, { schema: SCHEMA });
  const ben = await subscribe("ben", [remarksOf(1)]);
  const { stream } = ben.replica;
  const good = { stream, first: 1, add: [remarksOf(2)], drop: [0] };
  for (const [change, code, cause, user = "ben", node = fanout] of [
    [{}, "unknown_stream", /this node/, "ana"],
    [{}, "unknown_stream", /this node/, "ben", await startFanout()],
    [{ stream: stream.replace(/-.*/, "-1") }, "unknown_stream", /this node/],
    [{ stream: "mine" }, "bad_request", /"stream"/],
    [{ first: 2 }, "out_of_order", /number 1, not 2/],
    [{ add: [{ ...remarksOf(2), tag: "t" }] }, "bad_request", /"tag"/],
    [{ add: Array(1000).fill(remarksOf(2)), drop: [] }, "too_large", /at most 1000 queries/],
  ]) {
    const { json } = await node.request("POST", "/v1/queries", { token: tokenFor(user), body: { ...good, ...change } });
    assert.equal(json.error?.code, code);
    assert.match(json.error.message, cause);
  }
  await settle(ben);
  assert.deepEqual(ben.starts, ["load"]);
});

test("an added query that Postgres refuses ends the stream with its number", async (t) => {
  const { subscribe } = await world(t, { schema: SCHEMA });
  const ben = await subscribe("ben", [remarksOf(1), remarksOf(2)]);
  await ben.change([remarksOf(3), { name: "no_such_query" }], [0]);
  await assert.rejects(
    ben.until(() => false),
    /no_such_query/,
  );
  assert.deepEqual([ben.errors[0].code, ben.errors[0].query], ["query_refused", 3]);
});
