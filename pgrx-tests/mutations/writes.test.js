import assert from "node:assert/strict";
import { test } from "node:test";
import { CREWS, itemsOf, ON_HAND, onHand, rename, takePart } from "../fixtures/index.js";
import { assertNeverSent, Writer, world } from "../harness/index.js";

test("a write sent again, to two nodes at once and after a crash, applies once", async (t) => {
  const { value, fanout, startFanout } = await world(t, { schema: CREWS });
  const nodes = [fanout, await startFanout()];
  const ana = new Writer(fanout, "ana");
  const send = async (node) => (await ana.post(1, [takePart("hinges")], { fanout: node })).json;

  assert.deepEqual(await Promise.all([...nodes, ...nodes].map(send)), Array(4).fill({ settled: 1 }));
  await fanout.restart();
  assert.deepEqual(await send(fanout), { settled: 1 });
  assert.equal(await value(ON_HAND, ["hinges"]), 4);
});

test("a write whose node dies while it waits for a lock applies once when sent again", async (t) => {
  const { value, session, database, fanout } = await world(t, { schema: CREWS });
  const ana = new Writer(fanout, "ana");
  const holder = await session();
  await holder.sql("BEGIN; SELECT FROM stock FOR UPDATE");
  const lost = assert.rejects(ana.post(1, [takePart("hinges")]));
  await database.reaches("SELECT true FROM pg_locks WHERE NOT granted");
  await fanout.kill();
  await lost;
  await holder.sql("COMMIT");

  await fanout.start();
  assert.deepEqual((await ana.post(1, [takePart("hinges")])).json, { settled: 1 });
  assert.equal(await value(ON_HAND, ["hinges"]), 4);
});

test("a write sent again after the log is pruned, and after dump and restore, applies once", async (t) => {
  const { sql, cluster, database, fanout, startFanout, subscribe } = await world(t, { schema: CREWS });
  const ana = await subscribe("ana", ["my_stock"]);
  const writes = [takePart("hinges"), takePart("nothing")];
  await ana.writer.write(writes);
  await ana.until(() => ana.replica.settled === 2);
  await sql("DELETE FROM ship.log");
  const answer = (await ana.writer.post(1, writes)).json;
  assert.deepEqual([answer.settled, answer.refusals.length], [2, 1]);
  await fanout.kill();

  const restored = await cluster.createDatabase();
  t.after(() => restored.close());
  await cluster.psql(restored, await cluster.client("pg_dump", [database.url]));
  ana.fanout = ana.writer.fanout = await startFanout({}, restored.url);
  assert.deepEqual((await ana.writer.post(1, writes)).json, answer);
  assert.equal(await restored.value(ON_HAND, ["hinges"]), 4);

  assert.equal(await ana.mutate("take_part", { stock_id: "hinges" }), undefined);
  assert.equal(onHand(ana, "hinges"), 3);
});

test("the same number with another body is refused", async (t) => {
  const { value, fanout } = await world(t, { schema: CREWS });
  const ana = new Writer(fanout, "ana");
  await ana.write([takePart("hinges")]);
  const { status, json } = await ana.post(1, [takePart("screws"), takePart("screws")]);
  assert.deepEqual([status, json.error.code, json.error.settled], [409, "number_reused", 1]);
  assert.equal(await value(ON_HAND, ["screws"]), 100);
});

test("a batch that overlaps settled writes applies only the new ones, and one that skips applies none", async (t) => {
  const { value, fanout } = await world(t, { schema: CREWS });
  const ana = new Writer(fanout, "ana");
  await ana.post(1, Array(2).fill(takePart("screws")));
  assert.deepEqual((await ana.post(2, Array(3).fill(takePart("screws")))).json, { settled: 4 });
  const { status, json } = await ana.post(6, [takePart("screws")]);
  assert.deepEqual([status, json.error.code, json.error.settled], [409, "out_of_order", 4]);
  assert.equal(await value(ON_HAND, ["screws"]), 96);
});

test("two users who choose the same client name share neither numbers nor receipts", async (t) => {
  const { value, subscriber, settle } = await world(t, { schema: CREWS });
  const [ana, ben] = ["ana", "ben"].map((user) => subscriber(user, []));
  ben.writer.client = ana.writer.client;
  await Promise.all([ana.connect(), ben.connect()]);
  await ana.mutate("take_part", { stock_id: "hinges" });
  assert.ok(await ana.mutate("rename_item", { id: "door", title: "" }));
  assert.equal(await ben.mutate("take_part", { stock_id: "hinges" }), undefined);
  await settle(ben);
  assert.equal(await value(ON_HAND, ["hinges"]), 3);
  assertNeverSent(ben, "items_title_check");
});

test("a write that changes nothing, or only rows outside its author's queries, still settles", async (t) => {
  const { value, subscribe } = await world(t, { schema: CREWS });
  const ana = await subscribe("ana", [itemsOf("harbor")]);
  assert.equal(await ana.mutate("rename_item", { id: "door", title: "Hang door" }), undefined);
  assert.equal(await ana.mutate("rename_item", { id: "roof", title: "Elsewhere" }), undefined);
  assert.equal(ana.replica.settled, 2);
  assert.equal(await value("SELECT title FROM items WHERE id = 'roof'"), "Elsewhere");
  assertNeverSent(ana, "Elsewhere");
});

test("law 4: a write's receipt comes in the same commit as its rows", async (t) => {
  const { subscribe } = await world(t, { schema: CREWS });
  const ana = await subscribe("ana", ["my_stock"]);
  const totals = ana.watch(() => ana.replica.settled + onHand(ana, "screws"));
  for (const size of [1, 1, 5, 70]) await ana.writer.write(Array(size).fill(takePart("screws")));
  await ana.until(() => ana.replica.settled === 77);
  assert.deepEqual(totals, [100]);
});

test("a refusal names its constraint and no values, is atomic, and does not stop the next write", async (t) => {
  const { sql, subscribe, settle } = await world(t, { schema: CREWS });
  await sql("UPDATE stock SET on_hand = 0 WHERE id = 'hinges'");
  const ana = await subscribe("ana", ["my_stock", itemsOf("harbor")]);
  const swap = { name: "swap_part", args: { returned: "screws", taken: "hinges" } };
  const [first, refusal, last] = await ana.writer.write([takePart("screws"), swap, rename("door", "Done")]);

  assert.deepEqual([first, last], [undefined, undefined]);
  assert.deepEqual([refusal.n, refusal.sqlstate, refusal.constraint], [2, "23514", "stock_on_hand_check"]);
  assert.doesNotMatch(JSON.stringify(refusal), /north|hinges/);
  await settle(ana);
  assert.deepEqual(ana.replica.refusals.get(2), refusal);
  assert.deepEqual([onHand(ana, "screws"), ana.column("title", "items_for_project")], [99, ["Done"]]);
});

test("a refusal waits for a client that was away, until it is acknowledged", async (t) => {
  const { fanout, subscribe, subscriber } = await world(t, { schema: CREWS });
  const ana = await subscribe("ana", ["my_items"]);
  ana.leave();
  await ana.writer.write([rename("door", "")]);
  await fanout.restart();
  await ana.connect();
  assert.equal(ana.replica.refusals.get(1).constraint, "items_title_check");

  await ana.writer.post(2, [rename("door", "Fine")], { acknowledged: 1 });
  const reopened = subscriber("ana", []);
  reopened.writer = ana.writer;
  await reopened.connect();
  assert.deepEqual([reopened.replica.settled, reopened.replica.refusals.size], [2, 0]);
});

test("of twenty users who race for five parts, exactly five win", async (t) => {
  const { sql, value, fanout } = await world(t, { schema: CREWS });
  const users = await sql(
    "INSERT INTO crew_members SELECT 'north', 'racer ' || generate_series(1, 20) RETURNING user_id",
  );
  const refusals = await Promise.all(
    users.map(({ user_id }) => new Writer(fanout, user_id).write([takePart("hinges")])),
  );
  const outcomes = refusals.flat().map((refusal) => refusal?.constraint ?? "won");
  assert.deepEqual(outcomes.sort(), [...Array(15).fill("stock_on_hand_check"), ...Array(5).fill("won")]);
  assert.equal(await value(ON_HAND, ["hinges"]), 0);
});

test("a client that acknowledges nothing is stopped at the limit, and goes on once it does", async (t) => {
  const schema = `CREATE FUNCTION big() RETURNS text RETURN repeat('x', 250000); SELECT ship.mutation('big', kind => 'server');`;
  const { value, fanout } = await world(t, { schema });
  const ana = new Writer(fanout, "ana");
  const { error } = (await ana.post(1, Array(40).fill({ name: "big" }))).json;
  assert.deepEqual([error.code, error.settled], ["busy", 34]);
  await ana.post(35, [], { acknowledged: 34 });
  assert.equal(await value("SELECT held_bytes::int FROM ship.clients"), 0);
  assert.equal((await ana.post(35, [{ name: "big" }])).json.settled, 35);
});
