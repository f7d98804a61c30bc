import assert from "node:assert/strict";
import { test } from "node:test";
import { hydrate, snapshot } from "../../compiled/runtime/features/first-paint.js";
import { FakeHost, tick, tokenFor } from "../support/host.js";
import { COLUMNS, schema } from "../support/schema.js";
import { DOOR, failsWith, ROOF, showing, World } from "../support/world.js";

const OPEN = { status: "open" };
const UNCHANGED = { tag: "t", columns: COLUMNS, key: [0], buckets: 1, clear: [] };

/** What a server that held `rows` at `cursor` puts in its page. */
async function rendered(rows, cursor) {
  const world = new World();
  const text = snapshot(world.db, [world.db.query.all_items()]);
  await tick();
  world.scope(0, rows);
  world.commit([], { cursor });
  await world.host.advance(0);
  return text;
}

const browser = (text, host = new FakeHost(), user = "ana") =>
  new World(host, tokenFor(user), schema, { snapshot: hydrate(text) });

/** A host whose storage has these rows of both queries at `cursor`, and whatever `write` queues. */
async function stored(rows, cursor, write = () => {}) {
  const world = new World();
  world.watch("all_items");
  world.watch("items_in", OPEN);
  await world.load(rows, rows);
  world.commit([], { cursor });
  write(world.db);
  await world.db.close();
  return world.host;
}

test("a snapshot's query is current before any subscriber or request, and attaches without a change", async () => {
  const world = browser(await rendered([DOOR, ROOF], "f0"));
  const first = world.db.query.all_items().get();
  assert.deepEqual([first.state, first.data.length], ["success", 2]);
  const all = world.watch("all_items");
  await tick();
  assert.deepEqual([world.stream.body.after, world.stream.body.queries[0].tag], ["f0", "t"]);
  world.commit([], { settled: 0 });
  assert.deepEqual([all.seen.length, all.seen[0] === first, world.db.status.get().connection], [1, true, "live"]);
});

test("a snapshot cannot end its script element", async () => {
  const text = await rendered([DOOR.with(1, "</script><!--")], "f0");
  assert.doesNotMatch(text, /</);
  assert.deepEqual(browser(text).watch("all_items").summary(), ["</script><!-- confirmed"]);
});

test("law 1: a write shows on a snapshot before the token has come", async () => {
  const world = browser(await rendered([DOOR], "f0"));
  const all = world.watch("all_items");
  world.db.mutate.restock({ id: 1 });
  assert.equal(all.entry(1).value.count, 2);
  await tick();
  assert.deepEqual([all.entry(1).value.count, world.post.body.writes.length], [2, 1]);
});

test("law 6: another user's snapshot is dropped, and is neither sent on nor stored", async () => {
  const world = browser(await rendered([DOOR], "f0"), undefined, "ben");
  const all = world.watch("all_items");
  await tick();
  assert.deepEqual([all.get().state, world.stream.body.queries], ["loading", [{ name: "all_items", args: {} }]]);
});

test("law 4: older stored rows are not shown beside a snapshot, and are not fetched again", async () => {
  const world = browser(await rendered([DOOR.with(1, "Gate")], "f0"), await stored([DOOR], "e0"));
  const [all, open] = [world.watch("all_items"), world.watch("items_in", OPEN)];
  await tick();
  assert.deepEqual([all.summary(), open.get().state], [["Gate confirmed"], "loading"]);
  const { tag, hashes } = world.stream.body.queries[1];
  assert.deepEqual([tag, hashes.length], [undefined, 16]);
  world.stream.event("scope", { query: 1, ...UNCHANGED });
  world.commit([], { settled: 0 });
  assert.deepEqual(open.summary(), ["Door confirmed"]);
});

test("law 2: a page from a cache does not take stored rows back in time", async () => {
  const world = browser(await rendered([DOOR], "e0"), await stored([DOOR.with(1, "Gate")], "f0"));
  const all = world.watch("all_items");
  await tick();
  assert.deepEqual([all.summary(), world.stream.body.after], [["Gate confirmed"], "f0"]);
});

test("an increment that the snapshot may hold never shows twice", async () => {
  const twice = (db) => [1, 10].map((by) => db.mutate.restock({ id: 1, by }));
  const world = browser(await rendered([DOOR.with(3, 2)], "f0"), await stored([DOOR], "e0", twice));
  const all = world.watch("all_items");
  await tick();
  world.stream.event("scope", { query: 1, ...UNCHANGED });
  world.commit([], { settled: 1 });
  assert.deepEqual(
    all.seen.map(({ data }) => data[0].value.count),
    [2, 12],
  );
});

test("a snapshot fails with its query, and what is no snapshot is refused", async () => {
  const { world, db, host } = await showing();
  await world.disconnect();
  const failed = assert.rejects(snapshot(db, [db.query.items_in(OPEN)]), failsWith("network"));
  await host.advance(0);
  await failed;
  await assert.rejects(snapshot(db, [db.writes]), TypeError);
  for (const text of ["", "[]", undefined]) assert.throws(() => hydrate(text), TypeError);
  assert.equal(hydrate('{"version":2}'), undefined);
});
