import assert from "node:assert/strict";
import { test } from "node:test";
import { createClient } from "../../compiled/runtime/client.js";
import { FakeHost, tick, tokenFor } from "../support/host.js";
import { schema } from "../support/schema.js";
import { CHECK_VIOLATION, DOOR, NO_RECENT, ROOF, showing, World } from "../support/world.js";

const token = () => tokenFor("ana");

test("a client that can write must have a handler for dead letters", () => {
  assert.throws(() => createClient(schema, { token }, new FakeHost()), /onDeadLetter must be a function/);
  assert.doesNotThrow(() => createClient(schema, { share: "link" }, new FakeHost()));
});

test("the retry policy sets the waits, and one that cannot work is refused", async () => {
  const connect = (retry, host = new FakeHost()) => createClient(schema, { token, onDeadLetter() {}, retry }, host);
  for (const retry of [{ first_ms: 0 }, { first_ms: 900, longest_ms: 800 }, { longest_ms: "long" }]) {
    assert.throws(() => connect(retry), /retry needs/);
  }
  const host = new FakeHost();
  connect({ first_ms: 2000, longest_ms: 4000 }, host)
    .query.all_items()
    .subscribe(() => {});
  for (const ceiling of [2000, 4000, 4000]) {
    await tick();
    host.open("v1/stream")[0].end("connection reset");
    await host.advance(ceiling / 2 - 1);
    assert.equal(host.open("v1/stream").length, 0);
    await host.advance(ceiling / 2 + 1);
  }
});

test("the status follows the connection, and is the same object until it changes", async () => {
  const world = new World();
  const seen = [];
  world.db.status.subscribe(({ connection, failure }) => seen.push(failure?.code ?? connection));
  world.watch("all_items");
  await world.load([DOOR]);
  world.commit([{ put: [ROOF] }]);
  await world.disconnect();
  world.commit();
  assert.deepEqual(seen, ["connecting", "live", "network", "connecting", "live"]);
});

test("law 5: the deploy fence asks for a reload, and keeps the queue", async () => {
  const { world, db, host } = await showing([DOOR]);
  db.mutate.restock({ id: 1 });
  await world.disconnect();
  for (let round = 0; round < 5; round++) {
    for (const request of [...host.open("v1/mutate"), world.stream]) request.refuse(426, "reload_required");
    assert.equal(db.status.get().reload, true);
    await host.advance(15_000);
  }
  assert.deepEqual([db.writes.get().queued.length, world.deadLetters], [1, []]);
  world.commit([], { settled: 0 });
  await tick();
  assert.deepEqual([db.status.get().reload, world.post.body.writes.length], [false, 1]);
});

test("a write or a query that the server no longer knows asks for a reload, and no other refusal does", async () => {
  for (const [sqlstate, reload] of Object.entries({ SY001: true, 23514: false })) {
    const { world, db } = await showing([DOOR]);
    db.mutate.close({ id: 1 });
    world.commit([], { settled: 1, refusals: [{ n: 1, sqlstate, message: "no" }] });
    assert.equal(db.status.get().reload, reload);
  }
  for (const [sqlstate, reload] of Object.entries({ 42883: true, 42501: false })) {
    const world = new World();
    world.watch("all_items");
    await tick();
    world.stream.refuse(400, "query_refused", { query: 0, sqlstate });
    assert.equal(world.db.status.get().reload, reload);
  }
});

test("writes are counted by kind, and demotions are counted and reported once", async () => {
  const { world, db, host } = await showing();
  db.mutate.rename({ id: 1, title: "Gate" });
  db.mutate.close({ id: 2 });
  db.mutate.restock({ id: 2 });
  await host.advance(40);
  const put = [DOOR.with(1, "GATE"), ROOF.with(2, "blocked")];
  world.commit([{ put }], { settled: 3, refusals: [{ n: 3, ...CHECK_VIOLATION }] });
  assert.deepEqual(db.inspect(), {
    queries: [{ name: "all_items", args: {}, state: "success", rows: 2, pinned: false }],
    writes: { accepted: 2, request: 1, server: 0 },
    demotions: 2,
    lag_ms: 40,
  });
  for (const corrections of [1, undefined]) {
    await world.disconnect();
    assert.equal(world.stream.body.corrections, corrections);
    world.commit();
  }
});

test("a pin keeps a query on the stream with no subscriber, and is not the next user's", async () => {
  const world = new World(undefined, undefined, undefined, NO_RECENT);
  const { db, host } = world;
  await db.storage.pin(db.query.all_items());
  await world.load([DOOR]);
  await host.advance(6000);
  assert.deepEqual([db.query.all_items().get().state, db.inspect().queries[0].pinned], ["success", true]);
  await db.storage.unpin(db.storage.get().pinned[0]);
  await host.advance(6000);
  assert.deepEqual([world.change.body.drop, db.storage.get().pinned], [[0], []]);

  await db.storage.pin(db.query.all_items());
  world.token = tokenFor("ben");
  await world.disconnect();
  assert.deepEqual([db.storage.get().pinned, db.inspect().queries], [[], []]);
  await assert.rejects(db.storage.pin({}), TypeError);
});
