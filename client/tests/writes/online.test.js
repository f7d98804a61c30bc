// What needs a connection: server mutations, fetches, writes that may not queue, and tokens.

import assert from "node:assert/strict";
import { test } from "node:test";
import { FakeHost, tick, tokenFor } from "../support/host.js";
import { DOOR, failsWith, showing, World } from "../support/world.js";

const names = ({ body }) => body.writes.map(({ name }) => name);

test("a server mutation is resolved by the stream, and not by the POST's answer", async () => {
  const { world, db, all } = await showing([DOOR]);
  const seen = db.mutate.recount().then((total) => [total, all.entry(1).value.count]);
  await tick();
  const results = [{ n: 1, rows: [["9"]] }];
  world.post.answer(200, { settled: 1, results });
  await tick();
  world.commit([{ put: [[1, "Door", "open", 9]] }], { settled: 1, results });
  assert.deepEqual(await seen, [9n, 9]);
});

test("law 5: when the connection goes, a server mutation that was sent waits, and one that was not ends", async () => {
  const { world, db } = await showing();
  const sent = db.mutate.recount();
  await tick();
  const unsent = assert.rejects(db.mutate.recount(), failsWith("offline"));
  db.mutate.sign({ id: 1 });
  db.mutate.restock({ id: 1 });
  world.post.end("connection reset");
  await world.disconnect();
  await unsent;
  assert.deepEqual([world.deadLetters[0].name, world.deadLetters[0].failure.code], ["sign", "offline"]);
  world.commit([], { settled: 0 });
  await tick();
  assert.deepEqual([world.post.body.first, names(world.post)], [1, ["recount", "restock"]]);
  world.commit([], { settled: 2, results: [{ n: 1, rows: [[null]] }] });
  assert.equal(await sent, null);
});

test("a write that may not queue waits for the first connection, and does not queue by a retry", async () => {
  const world = new World();
  world.db.mutate.sign({ id: 1 });
  await tick();
  assert.deepEqual(world.host.open("v1/mutate"), []);
  world.stream.end("connection refused");
  world.db.writes.retry(world.deadLetters[0].id);
  assert.deepEqual([world.db.writes.get().queued, world.deadLetters.length], [[], 2]);
});

test("with no token to be had, a server mutation is offline", async () => {
  const { db } = new World(undefined, new Error("no network"));
  for (const _ of ["before that is known", "after"]) await assert.rejects(db.mutate.recount(), failsWith("offline"));
  await assert.rejects(db.fetch.titles(), failsWith("bad_token"));
});

test("closing rejects every promise, and none of them is a dead letter", async () => {
  const { world, db, host } = await showing();
  const calls = [db.mutate.recount(), db.fetch.titles()];
  await tick();
  db.close();
  calls.push(db.mutate.recount(), db.fetch.titles());
  await Promise.all(calls.map((call) => assert.rejects(call, failsWith("closed"))));
  assert.deepEqual([world.deadLetters, host.requests.some(({ open }) => open), host.timers.size], [[], false, 0]);
});

test("a fetch that a captive portal answers is a failure", async () => {
  const { db, host } = await showing();
  const titles = db.fetch.titles();
  await tick();
  host.open("v1/fetch")[0].answer(200, "<html>Sign in to the Wi-Fi</html>");
  await assert.rejects(titles, failsWith("network"));
});

for (const [story, next, streams] of [
  ["a token is replaced before it expires, unseen", tokenFor("ana", 1), 2],
  ["a token that cannot be replaced yet stays in use", new Error("the sign-in service is down"), 1],
]) {
  test(story, async () => {
    const host = new FakeHost();
    const first = tokenFor("ana", 0, host.time / 1000 + 65);
    const world = new World(host, first);
    const all = world.watch("all_items");
    await world.load([DOOR]);
    world.token = next;
    await host.advance(34_000);
    assert.equal(world.stream.token, first);
    await host.advance(2000);
    assert.deepEqual([host.requests.length, world.stream.token], [streams, streams > 1 ? next : first]);
    world.commit();
    assert.equal(all.seen.length, 2);
  });
}
