import assert from "node:assert/strict";
import { test } from "node:test";
import { tick, tokenFor } from "../support/host.js";
import { CHECK_VIOLATION, DOOR, ROOF, showing, World } from "../support/world.js";

const labels = (db) => Object.values(db.history.list()).map((stack) => stack.map(({ label }) => label));
const rows = (query) =>
  query.get().data.flatMap((entry) => (entry.filtered_out ? [] : Object.values(entry.value).join()));

test("law 1: an undo and a redo of each kind of op show at once", async () => {
  const writes = {
    add: { id: 3, title: "Sink" },
    rename: { id: 1, title: "Gate" },
    refit: { id: 2 },
    close: { id: 1 },
    remove: { id: 1 },
  };
  for (const [name, args] of Object.entries(writes)) {
    const { db, all } = await showing();
    const before = rows(all);
    db.mutate[name](args);
    const after = rows(all);
    assert.notDeepEqual(after, before);
    for (const [verb, expected] of [
      ["undo", before],
      ["redo", after],
      ["undo", before],
    ]) {
      assert.deepEqual([db.history[verb]().batch.label, rows(all)], [name, expected], `${verb} ${name}`);
    }
    assert.equal(db.history.undo(), false);
  }
});

test("an undo names the writes, and sends nothing of the rows", async () => {
  const { world, db } = await showing();
  db.mutate.rename({ id: 1, title: "Gate" });
  db.history.undo();
  db.history.redo();
  await tick();
  const [{ id }, undo, redo] = world.post.body.writes;
  assert.deepEqual(
    [undo.name, undo.args, redo.name, redo.args],
    ["ship:undo", { writes: [id] }, "ship:redo", { writes: [id] }],
  );
  assert.doesNotMatch(world.post.text, /Door/);
});

test("a write that has waited offline is sent with the time at which it was made", async () => {
  const { world, db, host } = await showing();
  const madeAt = host.now();
  db.mutate.rename({ id: 1, title: "Gate" });
  await tick();
  world.post.end("connection reset");
  await host.advance(5000);
  assert.deepEqual([world.post.body.writes[0].at, host.now()], [madeAt, madeAt + 5000]);
});

test("the prediction leaves another's later edit, and credits an increment", async () => {
  const { world, db, all } = await showing([DOOR]);
  db.mutate.refit({ id: 1 });
  world.commit([{ put: [[1, "Theirs", "open", 12]] }], { settled: 1 });
  db.history.undo();
  assert.deepEqual(rows(all), ["1,Theirs,open,11"]);
  db.history.redo();
  assert.deepEqual(rows(all), ["1,Theirs,open,12"]);
});

test("a row that a write took out of every query comes back at once", async () => {
  const world = new World();
  const open = world.watch("items_in", { status: "open" });
  await world.load([DOOR]);
  world.db.mutate.move({ id: 1, status: "done" });
  world.commit([{ remove: [[1]] }], { settled: 1 });
  world.db.history.undo();
  assert.deepEqual(open.summary(), ["Door pending"]);
  world.commit([{ put: [DOOR] }], { settled: 2 });
  assert.deepEqual(open.summary(), ["Door confirmed"]);
});

test("law 6: once access is lost, an undo shows nothing of the rows", async () => {
  const { world, db, all } = await showing();
  db.mutate.remove({ id: 1 });
  world.commit([{ remove: [[1]] }], { settled: 1 });
  world.scope(0, [], { tag: "other" });
  world.commit();
  assert.deepEqual([db.history.undo().batch.label, all.get().data], ["remove", []]);
});

test("consecutive sets of one field are one batch, and nothing else is", async () => {
  const { db, all } = await showing();
  for (const title of ["G", "Ga", "Gate"]) db.mutate.rename({ id: 1, title });
  db.mutate.rename({ id: 2, title: "Top" });
  db.mutate.note({ text: "has no undo" });
  for (const by of [1, 2]) db.mutate.restock({ id: 2, by });
  assert.deepEqual(labels(db), [["restock", "restock", "rename", "rename"], []]);
  for (let count = 0; count < 4; count++) db.history.undo();
  assert.deepEqual(rows(all), [DOOR.join(), ROOF.join()]);
  db.history.redo();
  db.mutate.rename({ id: 1, title: "Hatch" });
  assert.deepEqual(labels(db), [["rename", "rename"], []]);
});

test("a batch has its label and is undone in one write, also when it nests or throws", async () => {
  const { db, all } = await showing();
  const seen = [];
  db.history.subscribe(({ undo }) => seen.push(undo[0]?.label));
  const run = () => {
    db.mutate.add({ id: 3, title: "Sink" });
    db.history.batch("inner", () => db.mutate.restock({ id: 3 }));
    db.history.undo();
  };
  assert.throws(() => db.history.batch("Add a sink", run), /cannot be part of a batch/);
  db.history.undo();
  assert.deepEqual(
    [rows(all), labels(db)],
    [
      [DOOR.join(), ROOF.join()],
      [[], ["Add a sink"]],
    ],
  );
  assert.deepEqual([db.writes.get().queued[2].args.writes.length, [...new Set(seen)]], [2, [undefined, "Add a sink"]]);
});

test("the stack and a batch have limits, past which the oldest goes and the batch is continued", async () => {
  const { db } = await showing();
  for (let count = 0; count < 150; count++) db.mutate.restock({ id: 1 });
  db.history.batch("Many", () => Array.from({ length: 1001 }, () => db.mutate.restock({ id: 1 })));
  const [undo] = labels(db);
  assert.deepEqual([undo.length, undo.slice(0, 3)], [100, ["Many", "Many", "restock"]]);
});

test("a compensating mutation is predicted with the arguments that it shares", async () => {
  const { db, all } = await showing([DOOR]);
  db.mutate.block({ id: 1 });
  db.history.undo();
  assert.deepEqual(rows(all), ["1,New,blocked,2"]);
});

test("a refused write is off the stack until its retry applies, and a refused undo is shown and dropped", async () => {
  const { world, db } = await showing();
  db.mutate.close({ id: 1 });
  world.commit([], { settled: 1, refusals: [{ n: 1, ...CHECK_VIOLATION }] });
  assert.deepEqual([labels(db), db.history.undo()], [[[], []], false]);
  db.writes.retry(db.writes.get().failed[0].id);
  world.commit([{ put: [[1, "Door", "done", 0]] }], { settled: 2 });
  assert.deepEqual(labels(db), [["close"], []]);
  db.history.undo();
  world.commit([], { settled: 3, refusals: [{ n: 3, ...CHECK_VIOLATION }] });
  assert.deepEqual([labels(db), db.writes.get().failed[0].name], [[[], []], "ship:undo"]);
});

for (const [kind, write] of [
  ["a request", (db) => db.mutate.close({ id: 1 })],
  ["an accepted write", (db) => db.mutate.restock({ id: 1 })],
]) {
  test(`${kind} that is undone and then refused leaves no error, and nothing to retry or redo`, async () => {
    const { world, db, all } = await showing([DOOR]);
    write(db);
    const { result } = db.history.undo();
    await tick();
    const [{ id }] = world.post.body.writes;
    world.commit([], { settled: 1, refusals: [{ n: 1, ...CHECK_VIOLATION }] });
    assert.deepEqual([rows(all), all.summary()], [[DOOR.join()], ["Door pending"]]);
    world.commit([], { settled: 2, results: [{ n: 2, rows: [[0, [{ reason: "unknown", write: id }]]] }] });
    const { failed, dead } = db.writes.get();
    assert.deepEqual([failed, dead, world.deadLetters, labels(db)], [[], [], [], [[], []]]);
    assert.deepEqual([all.summary(), await result], [["Door confirmed"], { state: "applied", skipped: [] }]);
  });
}

test("that holds after a reload too, but not for a write that was redone", async () => {
  const { db, host } = await showing();
  for (const id of [1, 2]) db.mutate.close({ id });
  for (const verb of ["undo", "undo", "redo"]) db.history[verb]();
  await db.close();
  const world = new World(host);
  world.watch("all_items");
  await tick();
  world.commit([], { settled: 5, refusals: [1, 2].map((n) => ({ n, ...CHECK_VIOLATION })) });
  assert.deepEqual(
    world.db.writes.get().failed.map(({ args }) => args.id),
    [1],
  );
});

test("an undo names its batch, and tells of a refusal or of the client's closing", async () => {
  const { world, db } = await showing();
  for (const id of [1, 2]) db.history.batch(`Rename ${id}`, () => db.mutate.rename({ id, title: "Gate" }));
  const { undo } = db.history.get();
  const [second, first] = [db.history.undo(), db.history.undo()];
  assert.ok(second.batch === undo[0] && first.batch === undo[1] && first.batch === db.history.get().redo[0]);
  world.commit([], { settled: 3, refusals: [{ n: 3, ...CHECK_VIOLATION }] });
  assert.deepEqual(await second.result, { state: "failed", failure: { code: "refused", ...CHECK_VIOLATION } });
  await db.close();
  assert.equal((await first.result).failure.code, "closed");
});

test("a write keeps the label of its batch through a reload and a retry, and never sends it", async () => {
  const { world, db, host } = await showing();
  db.history.batch("Close the door", () => db.mutate.close({ id: 1 }));
  db.mutate.restock({ id: 2 });
  db.history.undo();
  await tick();
  assert.doesNotMatch(world.post.text, /Close the door/);
  world.commit([], { settled: 1, refusals: [{ n: 1, ...CHECK_VIOLATION }] });
  await db.close();
  const { writes } = new World(host).db;
  await tick();
  writes.retry(writes.get().failed[0].id);
  assert.deepEqual(
    writes.get().queued.map(({ label }) => label),
    [undefined, "restock", "Close the door"],
  );
});

test("a queued undo still shows after a reload, and the stack is not the next user's", async () => {
  const { db, host } = await showing([DOOR]);
  db.mutate.rename({ id: 1, title: "Gate" });
  db.history.undo();
  await db.close();
  const world = new World(host);
  const all = world.watch("all_items");
  await tick();
  assert.deepEqual(all.summary(), ["Door pending"]);
  world.db.mutate.restock({ id: 1 });
  world.token = tokenFor("ben");
  await world.disconnect();
  assert.deepEqual(labels(world.db), [[], []]);
});
