import assert from "node:assert/strict";
import { test } from "node:test";
import { memoryStorage } from "../../compiled/runtime/storage/memory.js";
import { FakeHost, tick, tokenFor } from "../support/host.js";
import { DOOR, showing, World } from "../support/world.js";

const numbers = ({ body }) => [body.first, body.writes.length];

/** A host whose saves of the queue end only when the test says how. */
function withSlowDisk() {
  const host = new FakeHost();
  const saves = [];
  const saveQueue = () => new Promise((resolve, reject) => saves.push({ resolve, reject }));
  host.storage = { open: async () => ({ ...(await memoryStorage().open("ana")), saveQueue }) };
  return { host, saves };
}

test("an invalid call throws, and leaves nothing behind", async () => {
  const { db, host, all } = await showing();
  const cases = [
    [() => db.mutate.rename({ id: 1 }), /"title" is missing/],
    [() => db.mutate.rename({ id: 1, title: null }), /"title" cannot be null/],
    [() => db.mutate.rename({ id: 1, title: "a", tilte: "b" }), /no parameter "tilte"/],
    [() => db.mutate.rename({ id: 1, title: "a\0" }), /NUL/],
    [() => db.mutate.rename({ id: 1, title: "\ud83d" }), /lone surrogate/],
    [() => db.mutate.rename({ id: 1, title: "x".repeat(21) }), /column "title": expected at most 20/],
    [() => db.mutate.rename({ id: 1, title: "" }), /violates constraint "items_title_check"/],
    [() => db.mutate.rename({ id: 2 ** 31, title: "a" }), /"id": expected an integer from/],
    [() => db.mutate.move({ id: 1, status: "lost" }), /expected one of/],
    [() => db.mutate.note({ text: "é".repeat(2 ** 21) }), /a write is limited to 4194304 bytes/],
    [() => db.mutate.close(1), /an object of arguments/],
    [() => db.query.items_in({ status: 3 }), /expected one of/],
  ];
  for (const [call, message] of cases) assert.throws(call, { name: "InvalidArgument", message });
  await tick();
  assert.deepEqual([db.writes.get().queued, host.requests.length, all.seen.length], [[], 1, 2]);
});

test("law 5: a lone write goes with no delay, and those that wait behind it go together", async () => {
  const { world, db } = await showing();
  db.mutate.restock({ id: 1 });
  await tick();
  for (let more = 0; more < 3; more++) {
    db.mutate.restock({ id: 2 });
    await tick();
  }
  assert.deepEqual(numbers(world.post), [1, 1]);
  world.commit([], { settled: 1 });
  await tick();
  world.post.answer(200, { settled: 1 });
  await tick();
  assert.deepEqual([...numbers(world.post), world.post.body.acknowledged], [2, 3, 1]);
});

test("a request holds at most 500 writes and 1 MB", async () => {
  const { world, db } = await showing();
  for (let write = 0; write < 500; write++) db.mutate.restock({ id: 1 });
  for (let write = 0; write < 5; write++) db.mutate.note({ text: "é".repeat(125_000) });
  await tick();
  assert.deepEqual(numbers(world.post), [1, 500]);
  world.post.answer(200, { settled: 500 });
  await tick();
  assert.deepEqual(numbers(world.post), [501, 3]);
});

test("law 5: a write is sent again under its own number until it is answered", async () => {
  const { world, db, host } = await showing();
  db.mutate.restock({ id: 1 });
  await tick();
  const { text } = world.post;
  const mishaps = [
    (post) => post.refuse(503, "unavailable"),
    (post) => post.refuse(429, "busy"),
    (post) => post.refuse(401, "token_expired"),
    (post) => post.end("connection reset"),
    (post) => post.answer(200, "<html>Sign in to the Wi-Fi</html>"),
  ];
  for (const mishap of mishaps) {
    mishap(world.post);
    await host.advance(4000);
    assert.equal(world.post.text, text);
  }
  assert.deepEqual(world.deadLetters, []);
});

test("law 5: a write made before the token arrives is queued, and opens a stream to settle on", async () => {
  const token = Promise.resolve(tokenFor("ana"));
  const world = new World(undefined, token);
  world.db.mutate.restock({ id: 1 });
  assert.equal(world.db.writes.get().queued.length, 1);
  await tick();
  assert.equal(world.stream.body.client, world.post.body.client);
  world.commit([], { settled: 1 });
  assert.deepEqual(world.db.writes.get().queued, []);
});

test("law 5: a write is stored before it is sent, and one that cannot be stored is a dead letter", async () => {
  const { host, saves } = withSlowDisk();
  const { world, db, all } = await showing([DOOR], host);
  db.mutate.rename({ id: 1, title: "Gate" });
  await tick();
  assert.deepEqual(host.open("v1/mutate"), []);
  saves.shift().reject(new Error("quota"));
  await tick();
  assert.deepEqual([world.deadLetters[0].failure.code, all.summary()], ["storage", ["Gate failed"]]);
  db.mutate.restock({ id: 1 });
  await tick();
  saves.shift().resolve();
  await tick();
  assert.deepEqual([...numbers(world.post), world.post.body.writes[0].name], [1, 1, "restock"]);
});

test("law 5: a write that a proxy will not pass is a dead letter, and the rest go on", async () => {
  const { world, db } = await showing();
  db.mutate.note({ text: "x".repeat(5000) });
  db.mutate.restock({ id: 1 });
  for (const sent of [2, 1]) {
    await tick();
    assert.deepEqual(numbers(world.post), [1, sent]);
    world.post.answer(413, "<html>Too large</html>");
  }
  await tick();
  assert.deepEqual([world.deadLetters[0].name, world.deadLetters[0].failure.code], ["note", "too_large"]);
  assert.deepEqual([...numbers(world.post), world.post.body.writes[0].name], [1, 1, "restock"]);
});

for (const [source, lose] of Object.entries({
  stream: (world) => world.commit([], { settled: 1 }),
  POST: (world) => world.post.refuse(409, "out_of_order", { settled: 1 }),
})) {
  test(`law 5: a counter behind the confirmed one, seen on the ${source}, is a visible loss`, async () => {
    const { world, db } = await showing();
    for (let write = 0; write < 3; write++) db.mutate.restock({ id: 1 });
    world.commit([], { settled: 3 });
    db.mutate.rename({ id: 1, title: "Gate" });
    await tick();
    const { client } = world.post.body;
    lose(world);
    await tick();
    const [{ kind, count, failure }, ...others] = world.deadLetters;
    assert.deepEqual([kind, count, failure.code, others], ["lost", 2, "writes_lost", []]);
    assert.deepEqual(db.writes.get().dead, world.deadLetters);
    assert.notEqual(world.post.body.client, client);
    assert.deepEqual([...numbers(world.post), world.stream.body.client], [1, 1, world.post.body.client]);
  });
}

test("law 5: a write that was answered, then lost before the stream confirmed it, is sent again", async () => {
  const { world, db } = await showing();
  db.mutate.restock({ id: 1 });
  await tick();
  world.post.answer(200, { settled: 1 });
  await world.disconnect();
  world.commit([], { settled: 0 });
  await tick();
  assert.deepEqual([numbers(world.post), world.deadLetters], [[1, 1], []]);
});

test("law 5: a write whose number was used for another is a dead letter, never guessed at", async () => {
  const { world, db } = await showing();
  db.mutate.restock({ id: 1 });
  db.mutate.close({ id: 2 });
  await tick();
  world.post.refuse(409, "number_reused", { settled: 1 });
  await tick();
  assert.deepEqual([world.deadLetters[0].name, world.deadLetters[0].failure.code], ["restock", "number_reused"]);
  assert.deepEqual([...numbers(world.post), world.post.body.writes[0].name], [1, 1, "close"]);
});

test("another user's token gets none of the first user's rows or writes, which wait for their owner", async () => {
  const { world, db, host, all } = await showing([DOOR]);
  db.mutate.restock({ id: 1 });
  await tick();
  const anas = world.post.body;
  world.token = tokenFor("bén");
  await world.disconnect();
  assert.deepEqual([all.get().state, db.writes.get().queued], ["loading", []]);
  const bens = host.requests.filter(({ token }) => token === world.token);
  assert.deepEqual([bens.length, bens[0].path, bens[0].body.after], [1, "v1/stream", undefined]);
  assert.notEqual(bens[0].body.client, anas.client);

  world.token = tokenFor("ana");
  await world.disconnect();
  assert.deepEqual([all.get().state, all.entry(1).value.count, world.stream.body.after], ["refreshing", 2, "c1"]);
  world.commit([], { settled: 0 });
  await tick();
  assert.deepEqual([world.post.body, world.post.token], [anas, world.token]);
});

test("closing leaves no request or timer, and reports the writes in doubt", async () => {
  const { world, db, host, all } = await showing();
  db.mutate.restock({ id: 1 });
  await tick();
  db.close();
  all.stop();
  await tick();
  assert.deepEqual([host.requests.some(({ open }) => open), host.timers.size], [false, 0]);
  assert.deepEqual([world.deadLetters[0].name, world.deadLetters[0].failure.code], ["restock", "closed"]);
  assert.throws(() => db.mutate.restock({ id: 1 }), /closed/);
});
