import assert from "node:assert/strict";
import { test } from "node:test";
import { createParser } from "eventsource-parser";
import { xxHash32 } from "js-xxhash";
import { digest } from "../../compiled/runtime/protocol/digest.js";
import { eventParser } from "../../compiled/runtime/protocol/sse.js";
import { FakeHost, seeded, tick, tokenFor } from "../support/host.js";
import { DOOR, NO_RECENT, ROOF, showing, World } from "../support/world.js";

const states = (watched) => watched.seen.map(({ state }) => state);

test("a query is idle until it is subscribed to, and the queries of one tick share one stream", async () => {
  const world = new World();
  await tick();
  assert.deepEqual([world.db.query.all_items().get().state, world.host.requests.length], ["idle", 0]);
  const all = world.watch("all_items");
  world.watch("all_items");
  world.watch("items_in", { status: "done" });
  await world.load([DOOR], []);
  assert.equal(world.host.requests.length, 1);
  assert.equal(world.stream.body.queries.length, 2);
  assert.deepEqual(states(all), ["loading", "success"]);
});

test("a new query is added to the open stream, and the old ones are not disturbed", async () => {
  const { world, host, all } = await showing();
  const open = world.watch("items_in", { status: "open" });
  await tick();
  const add = [{ name: "items_in", args: { status: "open" } }];
  assert.deepEqual([world.change.body, host.requests.length], [{ stream: "s", first: 1, drop: [], add }, 2]);
  world.commit();
  assert.deepEqual(states(open), ["loading"]);
  world.scope(1, [DOOR]);
  world.commit();
  assert.deepEqual([states(all), open.summary()], [["loading", "success"], ["Door confirmed"]]);
});

test("changes of queries go one at a time, and no number is used twice", async () => {
  const { world, host, all } = await showing(undefined, undefined, NO_RECENT);
  world.watch("items_in", { status: "open" });
  all.stop();
  await host.advance(5000);
  const again = world.watch("all_items");
  await tick();
  world.change.answer(200, {});
  await tick();
  assert.deepEqual([world.change.body.first, world.change.body.drop], [2, [0]]);
  world.commit([{ put: [ROOF] }]);
  world.scope(2, [DOOR]);
  world.commit();
  assert.deepEqual(again.summary(), ["Door confirmed"]);
});

test("a change that reaches another node resumes the stream there, and after two the client stops trying", async () => {
  const { world, host, all } = await showing();
  for (const [at, status] of ["open", "blocked", "done"].entries()) {
    world.watch("items_in", { status });
    await tick();
    if (at < 2) world.change.refuse(410, "unknown_stream");
    await tick();
    const { after, queries } = world.stream.body;
    assert.deepEqual([after, queries[at].tag, queries[at + 1].tag], [`c${at + 1}`, "t", undefined]);
    world.scope(at + 1, []);
    await world.load();
  }
  assert.deepEqual([states(all), host.requests.length], [["loading", "success"], 6]);
});

test("the refusal of a query that was dropped meanwhile is no outage", async () => {
  const { world, host, all } = await showing();
  world.watch("items_in", { status: "open" }).stop();
  await tick();
  world.change.answer(200, {});
  await host.advance(5000);
  world.stream.event("error", { error: { code: "query_refused", message: "no", query: 1 } });
  await tick();
  assert.deepEqual([states(all), world.stream.body.queries.length], [["loading", "success"], 1]);
});

test("a query that is added while the stream opens waits for its first commit", async () => {
  const world = new World();
  world.watch("all_items");
  await tick();
  world.watch("items_in", { status: "done" });
  await world.load([DOOR]);
  assert.deepEqual([world.host.requests.length, world.change.body.add.length], [2, 1]);
});

test("an unsubscribed query lingers, then leaves the stream", async () => {
  const { world, host, all } = await showing(undefined, undefined, NO_RECENT);
  all.stop();
  await host.advance(4000);
  const again = world.watch("all_items");
  await host.advance(4000);
  assert.deepEqual([states(again), host.requests.length], [["success"], 1]);
  again.stop();
  await host.advance(5000);
  assert.deepEqual([again.get().state, world.change.body.drop], ["idle", [0]]);
});

test("a lost connection shows stale rows, then refreshing ones, then current ones", async () => {
  const { world, host, all } = await showing();
  const loadedAt = host.time;
  await world.disconnect();
  await world.disconnect();
  assert.deepEqual([all.get().as_of, all.get().failure.code], [loadedAt, "network"]);
  world.commit();
  assert.deepEqual(states(all), ["loading", "success", "stale", "refreshing", "success"]);
  assert.equal(all.seen[1].data, all.get().data);
});

test("retries back off with jitter, up to a bound, and the network's return cuts the wait short", async () => {
  const waitsOf = async (seed) => {
    const { world, host } = await showing([], new FakeHost(seed));
    const waits = [];
    world.stream.end("connection reset");
    for (let attempt = 0; attempt < 10; attempt++) {
      waits.push([...host.timers][0].at - host.time);
      await host.advance(waits.at(-1) + 1);
      world.stream.answer(502, "<html>Bad Gateway</html>");
    }
    for (const wake of [...host.onlineListeners]) wake();
    await tick();
    assert.ok(world.stream);
    return waits;
  };
  const waits = await waitsOf(1);
  assert.ok(waits[0] <= 250 && waits[9] >= 7500 && Math.max(...waits) <= 15_000, String(waits));
  assert.notDeepEqual(waits, await waitsOf(2));
});

test("a watchdog replaces a silent stream, but waits longer for one that has not been admitted", async () => {
  const { world, host, all } = await showing();
  const first = world.stream;
  for (let beat = 0; beat < 5; beat++) {
    await host.advance(15_000);
    first.write(": waiting\n\n");
  }
  assert.equal(world.stream, first);
  await host.advance(41_000);
  const second = world.stream;
  assert.deepEqual([first.open, all.get().state], [false, "stale"]);
  await host.advance(100_000);
  assert.equal(world.stream, second);
  await host.advance(30_000);
  assert.notEqual(world.stream, second);
});

test("an expired token is replaced at once and unseen; a second bad one shows", async () => {
  const { world, all } = await showing();
  world.token = tokenFor("ana", 1);
  world.stream.event("error", { error: { code: "token_expired", message: "expired" } });
  await tick();
  assert.deepEqual([world.stream.token, world.stream.body.after, all.get().state], [world.token, "c1", "success"]);
  world.stream.refuse(401, "bad_token");
  assert.deepEqual([all.get().state, all.get().failure.code], ["stale", "bad_token"]);
});

test("a token function that fails is reported on the query, and asked again", async () => {
  const host = new FakeHost();
  const failing = new World(host, new Error("signed out"));
  const all = failing.watch("all_items");
  await tick();
  assert.deepEqual(all.get(), { state: "failure", failure: { code: "bad_token", message: "signed out" } });
  failing.token = tokenFor("ana");
  await host.advance(1000);
  await failing.load([DOOR]);
  assert.deepEqual(all.summary(), ["Door confirmed"]);
});

test("a client with few rows sends their hashes when it returns, without being asked", async () => {
  const { world } = await showing([DOOR]);
  await world.disconnect();
  assert.deepEqual([world.stream.body.after, world.stream.body.queries[0].hashes], ["c1", digest([DOOR], [0])]);
});

test("an expired cursor is answered with hashes, and only the buckets named are replaced", async () => {
  const rows = Array.from({ length: 3000 }, (_, id) => [id, `Item ${id}`, "open", 0]);
  const { world, all } = await showing(rows);
  await world.disconnect();
  world.stream.refuse(410, "cursor_expired");
  await tick();
  assert.equal(world.stream.body.queries[0].hashes, digest(rows, [0]));
  world.scope(0, [], { buckets: 4, clear: [1] });
  world.commit();
  const kept = rows.map(([id]) => id).filter((id) => xxHash32(`[${id}]`, 0) % 4 !== 1);
  assert.deepEqual(new Set(all.get().data.map(({ value }) => value.id)), new Set(kept));
});

test("hashes equal those of an independent xxHash32, for rows of every length", () => {
  const rows = Array.from({ length: 700 }, (_, id) => [`k${id}`, "é😀\n".repeat(id % 9) + "x".repeat(id * 3), null]);
  const sums = Array(64).fill(0);
  for (const row of rows) {
    const at = 2 * (xxHash32(JSON.stringify([row[0]]), 0) % 32);
    for (const half of [0, 1]) sums[at + half] = (sums[at + half] + xxHash32(JSON.stringify(row), half + 1)) >>> 0;
  }
  assert.equal(digest(rows, [0]), sums.map((sum) => sum.toString(16).padStart(8, "0")).join(""));
});

test("a refused query fails alone, and loses its rows", async () => {
  const world = new World();
  const all = world.watch("all_items");
  const open = world.watch("items_in", { status: "open" });
  await world.load([DOOR], [DOOR]);
  const error = { code: "query_refused", message: "permission denied", sqlstate: "42501" };
  world.stream.event("error", { error: { ...error, query: 0 } });
  await tick();
  assert.deepEqual(all.get(), { state: "failure", failure: error });
  assert.deepEqual([open.get().state, world.stream.body.queries.length], ["success", 1]);
  all.stop();
  assert.equal(world.watch("all_items").get().state, "loading");
});

test("a query with includes is stored, restored and refused as one", async () => {
  const world = new World();
  const chained = world.watch("chained");
  await world.load([[2, "Roof", "open", 1]], [DOOR]);
  for (const user of ["ben", "ana"]) {
    world.token = tokenFor(user);
    await world.disconnect();
  }
  const asked = world.stream.body.queries.map(({ include, tag }) => `${include} ${tag}`);
  assert.deepEqual([asked, chained.entry(2).included.count.value.title], [["undefined t", "count t"], "Door"]);
  world.stream.refuse(400, "query_refused", { query: 1 });
  await tick();
  assert.deepEqual([chained.get().failure.code, world.stream.body.queries], ["query_refused", []]);
});

test("an older client survives an added column, and fails typed when one that it needs is gone", async () => {
  const { world, all } = await showing([DOOR]);
  const door = all.entry(1);
  world.scope(0, [["red", 1, "open", "Door", 1]], { columns: ["colour", "count", "status", "title", "id"], key: [4] });
  world.commit();
  assert.equal(all.entry(1), door);
  world.scope(0, [[1, "open", 1]], { columns: ["id", "status", "count"] });
  world.commit();
  assert.deepEqual(all.get().failure, { code: "schema_changed", message: 'column "title" no longer syncs' });
});

test("a malformed event ends the stream, not the client", async () => {
  const { world, host, all } = await showing([ROOF]);
  world.stream.write("event: rows\ndata: {oops\n\nevent: commit\ndata: {}\n\n");
  await host.advance(1000);
  assert.deepEqual([all.get().state, world.stream.body.after], ["stale", "c1"]);
});

test("events are the same however the stream is cut into chunks", () => {
  const text = ': hi\n\nevent: a\ndata: "x\\ndata: y"\n\nevent: b\r\ndata: [1,\r\ndata: 2]\r\n\r\nevent: c\ndata: 3';
  for (let seed = 1; seed <= 200; seed++) {
    const [random, events] = [seeded(seed), []];
    const parse = eventParser((name, data) => events.push([name, JSON.parse(data)]));
    for (let at = 0, length; at < text.length; at += length) {
      length = Math.floor(random() * 9);
      parse(text.slice(at, at + length));
    }
    assert.equal(JSON.stringify(events), '[["a","x\\ndata: y"],["b",[1,2]]]', `seed ${seed}`);
  }
});

test("random text in random chunks gives the events that another parser finds", () => {
  const PIECES = ["data:", "data: ", "event: a", "event:", "id: 1", ":", " ", "x", "é😀", "\n", "\n", "\n", "\r\n"];
  let count = 0;
  for (let seed = 1; seed <= 2000; seed++) {
    const [random, ours, theirs] = [seeded(seed), [], []];
    const text = Array.from({ length: 60 }, () => PIECES[Math.floor(random() * PIECES.length)]).join("");
    createParser({ onEvent: ({ event = "", data }) => theirs.push([event.trim(), data]) }).feed(text);
    // Ours leaves these to JSON.parse.
    const parse = eventParser((name, data) => ours.push([name, data.replace(/(?<=^|\n) |\r/g, "")]));
    for (let at = 0, length; at < text.length; at += length) {
      length = Math.floor(random() * 9);
      parse(text.slice(at, at + length));
    }
    const filled = (events) => events.filter(([, data]) => data);
    assert.deepEqual(filled(ours), filled(theirs), `seed ${seed}`);
    count += theirs.length;
  }
  assert.ok(count > 1000);
});
