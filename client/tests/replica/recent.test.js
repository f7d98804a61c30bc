import assert from "node:assert/strict";
import { test } from "node:test";
import { cores } from "../../compiled/runtime/core/internals.js";
import { FakeBrowser } from "../support/browser.js";
import { FakeHost, tick } from "../support/host.js";
import { DOOR, ROOF, World } from "../support/world.js";

const STATUSES = ["open", "blocked", "done"];
const rowsOf = (status, count) =>
  Array.from({ length: count }, (_, at) => [10 * STATUSES.indexOf(status) + at, "Tile", status, 0]);

/** A client that has shown the items of each status, so many of each, and then let go of them in that order. */
async function visited(recent, counts = [1, 1, 1]) {
  const host = new FakeHost();
  const [store, receipts] = [await host.storage.open("ana"), []];
  store.evicted = ({ args }, reason) => receipts.push(`${args.status} ${reason}`);
  const world = new World(host, undefined, undefined, { recent });
  const watched = STATUSES.map((status) => world.watch("items_in", { status }));
  await world.load(...STATUSES.map((status, at) => rowsOf(status, counts[at])));
  const leave = async () => {
    for (const each of watched) each.stop();
    await host.advance(5000);
  };
  return { world, host, receipts, leave };
}

const stateOf = ({ db }, status) => db.query.items_in({ status }).get().state;

test("a recent query stays current, and shows at once without a request", async () => {
  const { world, host, leave } = await visited(undefined);
  await leave();
  world.commit([{ put: [DOOR] }]);
  const requests = host.requests.length;
  assert.equal(stateOf(world, "open"), "success");
  const open = world.watch("items_in", { status: "open" });
  await tick();
  assert.deepEqual([open.summary(), host.requests.length], [["Door confirmed", "Tile confirmed"], requests]);
});

test("the least recently used query leaves first, with a receipt", async () => {
  const { world, receipts, leave } = await visited({ queries: 2 });
  await leave();
  assert.deepEqual([receipts, world.change.body.drop], [["open unused"], [0]]);
});

test("rows count too, as they grow, and a query that can never fit takes no other with it", async () => {
  const { world, receipts, leave } = await visited({ rows: 4 }, [2, 2, 5]);
  await leave();
  assert.deepEqual(receipts, ["done unused"]);
  world.commit([{ query: 1, put: [[19, "Sill", "blocked", 0]] }]);
  assert.deepEqual(receipts, ["done unused", "open unused"]);
});

test("a query keeps nothing of a write to a row that never enters it", async () => {
  const { world } = await visited(undefined);
  world.db.mutate.restock({ id: 0 });
  world.db.mutate.move({ id: 0, status: "done" });
  const { cache } = cores.get(world.db);
  assert.deepEqual(
    cache.scopes().map(({ overlaid }) => overlaid.size),
    [1, 0, 1],
  );
});

test("nothing leaves while the client is offline", async () => {
  const { world, receipts, leave } = await visited({ queries: 1 });
  await world.disconnect();
  await leave();
  assert.deepEqual(receipts, []);
  world.commit();
  assert.deepEqual(receipts, ["open unused", "blocked unused"]);
});

test("a pin is outside the budget", async () => {
  const { world, receipts, leave } = await visited({ queries: 0 });
  await world.db.storage.pin(world.db.query.items_in({ status: "open" }));
  await leave();
  assert.deepEqual(receipts, ["blocked unused", "done unused"]);
});

test("the order of use outlasts a reload", async () => {
  const { world, host, receipts, leave } = await visited(undefined);
  await leave();
  world.watch("items_in", { status: "open" }).stop();
  await host.advance(5000);
  world.commit();
  await world.db.close();
  const next = new World(host, undefined, undefined, { recent: { queries: 2 } });
  await host.advance(5000);
  next.commit();
  assert.deepEqual(receipts, ["blocked unused"]);
});

test("recent queries make room on a full stream, and the refusal of one is forgotten", async () => {
  const { world, receipts, leave } = await visited(undefined);
  await leave();
  world.stream.event("error", { error: { code: "query_refused", message: "no", query: 2, sqlstate: "42883" } });
  await tick();
  assert.deepEqual([receipts, world.db.status.get().reload], [["done refused"], false]);
  world.commit([], { stream: "s" });
  const all = world.watch("all_items");
  await tick();
  world.change.refuse(413, "too_large");
  await tick();
  world.stream.refuse(413, "too_large");
  await world.load([ROOF]);
  assert.deepEqual([world.stream.body.queries.length, all.summary()], [1, ["Roof confirmed"]]);
});

test("the leader keeps a follower's recent query, and the follower has it at once", async () => {
  const browser = new FakeBrowser();
  const [leader, follower] = [browser.open(undefined, {}), browser.open(undefined, {})];
  const open = follower.world.watch("items_in", { status: "open" });
  await browser.settle();
  await leader.world.load([DOOR], [DOOR]);
  await browser.settle();
  leader.world.scope(1, [DOOR]);
  leader.world.commit();
  open.stop();
  for (let left = 12; left; left--) await browser.second().then(() => browser.settle());
  assert.equal(open.get().state, "idle");
  assert.deepEqual(
    follower.world.watch("items_in", { status: "open" }).seen.map(({ state }) => state),
    ["success"],
  );
});
