import assert from "node:assert/strict";
import { test } from "node:test";
import { Entry, Synced } from "../../compiled/runtime/api/states.js";
import { tick } from "../support/host.js";
import { CHECK_VIOLATION, DOOR, ROOF, showing, World } from "../support/world.js";

async function showingOpenAndDone() {
  const world = new World();
  const open = world.watch("items_in", { status: "open" });
  const done = world.watch("items_in", { status: "done" });
  await world.load([DOOR, ROOF], []);
  return { world, db: world.db, open, done };
}

const refusing = (n) => ({ settled: n, refusals: [{ n, ...CHECK_VIOLATION }] });

test("law 1: an accepted write shows at once, and its value is the same object once confirmed", async () => {
  const { world, db, all } = await showing();
  assert.equal(db.mutate.rename({ id: 1, title: "Window" }), undefined);
  assert.deepEqual(all.summary(), ["Roof confirmed", "Window saving"]);
  const { value } = all.seen.at(-1).data[1];
  world.commit([{ put: [[1, "Window", "open", 1]] }], { settled: 1 });
  assert.equal(all.entry(1).state, "confirmed");
  assert.equal(all.entry(1).value, value);
});

test("law 1: a request whose answer differs is corrected, until the row changes again", async () => {
  const { world, db, all } = await showing();
  db.mutate.close({ id: 2 });
  const predicted = { id: 2, title: "Roof", status: "done", count: 4 };
  assert.deepEqual(all.entry(2), { state: "pending", value: predicted, filtered_out: false });
  world.commit([{ put: [[2, "Roof", "blocked", 4]] }], { settled: 1 });
  assert.deepEqual(all.entry(2), { state: "corrected", value: { ...predicted, status: "blocked" }, from: predicted });
  world.commit([{ put: [[2, "Roof", "blocked", 9]] }]);
  assert.equal(all.entry(2).state, "confirmed");
});

test("law 1: another user's edit in the same commit is no correction", async () => {
  const { world, db, all } = await showing();
  db.mutate.close({ id: 1 });
  db.mutate.restock({ id: 2 });
  const put = [
    [1, "Gate", "done", 0],
    [2, "Roof", "open", 16],
  ];
  world.commit([{ put }], { settled: 2 });
  assert.deepEqual(all.summary(), ["Gate confirmed", "Roof confirmed"]);
});

test("law 1: a sum that overflows only on the held row is no correction", async () => {
  const { world, db, all } = await showing([[1, "Door", "open", 2 ** 31 - 1]]);
  db.mutate.refit({ id: 1 });
  assert.deepEqual(all.summary(), ["New saving"]);
  world.commit([{ put: [[1, "New", "open", 8]] }], { settled: 1 });
  assert.deepEqual(all.summary(), ["New confirmed"]);
});

test("law 1: a refused request stays on screen, failed, until it is dismissed", async () => {
  const { world, db, open, done } = await showingOpenAndDone();
  db.mutate.close({ id: 1 });
  world.commit([], refusing(1));
  const { value, base, failure } = open.entry(1);
  assert.deepEqual(open.summary(), ["Roof confirmed", "Door failed"]);
  assert.deepEqual([value.status, base.status], ["done", "open"]);
  assert.deepEqual(failure, { code: "refused", ...CHECK_VIOLATION, write: db.writes.get().failed[0].id });
  assert.deepEqual(world.deadLetters, []);
  db.writes.dismiss(failure.write);
  assert.deepEqual([open.summary(), done.summary()], [["Roof confirmed", "Door confirmed"], []]);
  assert.deepEqual(db.writes.get(), { queued: [], failed: [], dead: [] });
});

test("law 1: a refused insert stays with no base, and a retry is a new write", async () => {
  const { world, db, all } = await showing();
  db.mutate.add({ id: 3, title: "Attic" });
  await tick();
  world.post.answer(200, refusing(1));
  world.commit([], refusing(1));
  assert.deepEqual([all.entry(3).state, all.entry(3).base], ["failed", null]);
  assert.deepEqual(world.deadLetters, db.writes.get().dead);
  db.writes.retry(world.deadLetters[0].id);
  await tick();
  assert.equal(all.entry(3).state, "saving");
  assert.deepEqual([world.post.body.first, world.post.body.writes[0].args], [2, { id: 3, title: "Attic" }]);
});

test("a failed update does not keep a row that the user may no longer read", async () => {
  const { world, db, all } = await showing();
  db.mutate.close({ id: 1 });
  world.commit([{ remove: [[1]] }], refusing(1));
  assert.deepEqual(all.summary(), ["Roof confirmed"]);
  assert.equal(db.writes.get().failed.length, 1);
});

test("law 2: rows that a broken stream did not commit are never shown", async () => {
  const { world, all } = await showing();
  const old = world.stream;
  old.event("rows", { query: 0, put: [[1, "Torn", "open", 1]] });
  await world.disconnect();
  world.commit([{ put: [[2, "Slate", "open", 5]] }]);
  assert.deepEqual(all.summary(), ["Door confirmed", "Slate confirmed"]);
  assert.ok(all.seen.every(({ data = [] }) => data.every(({ value }) => value.title !== "Torn")));
});

test("law 2: the POST's answer changes nothing on screen", async () => {
  const { world, db, all } = await showing();
  db.mutate.restock({ id: 1 });
  await tick();
  const before = all.get();
  world.post.answer(200, { settled: 1 });
  assert.equal(all.get(), before);
  assert.equal(db.writes.get().queued.length, 1);
});

test("law 3: a row that a request moves out of a query stays until the fact", async () => {
  const { world, db, open, done } = await showingOpenAndDone();
  db.mutate.close({ id: 1 });
  db.mutate.remove({ id: 2 });
  assert.deepEqual([open.entry(1).filtered_out, open.entry(2).filtered_out], [true, true]);
  assert.deepEqual([done.entry(1).state, done.entry(1).filtered_out], ["pending", false]);
  world.commit([{ remove: [[1]] }, { query: 1, put: [[1, "Door", "done", 0]] }], { settled: 1 });
  assert.deepEqual([open.summary(), done.summary()], [["Roof pending"], ["Door confirmed"]]);
});

test("law 3: an accepted write is no guess, so it moves the row at once", async () => {
  const { db, open, done } = await showingOpenAndDone();
  db.mutate.move({ id: 1, status: "done" });
  assert.deepEqual([open.summary(), done.summary()], [["Roof confirmed"], ["Door saving"]]);
});

test("law 4: every query and the queue have folded before any callback runs", async () => {
  const { world, db, open, done } = await showingOpenAndDone();
  db.mutate.close({ id: 1 });
  const views = [];
  const look = () => views.push([open.summary(), done.summary(), db.writes.get().queued.length]);
  for (const status of ["open", "done"]) db.query.items_in({ status }).subscribe(look);
  db.writes.subscribe(look);
  views.length = 0;
  world.commit([{ remove: [[1]] }, { query: 1, put: [[1, "Door", "done", 0]] }], { settled: 1 });
  assert.deepEqual(views, Array(3).fill([["Roof confirmed"], ["Door confirmed"], 0]));
});

test("law 4: an increment is counted once, on top of other people's", async () => {
  const { world, db, all } = await showing();
  db.mutate.restock({ id: 1 });
  db.mutate.restock({ id: 1, by: 100 });
  world.commit([{ put: [[1, "Door", "open", 11]] }]);
  world.commit([{ put: [[1, "Door", "open", 12]] }], { settled: 1 });
  world.commit([{ put: [[1, "Door", "open", 112]] }], { settled: 2 });
  const counts = all.seen.slice(1).map(({ data }) => `${data[0].value.count} ${data[0].state}`);
  assert.deepEqual(counts, ["1 confirmed", "2 saving", "102 saving", "112 saving", "112 confirmed"]);
});

test("a query that loads later shows the writes made before it", async () => {
  const { world, db } = await showing();
  db.mutate.move({ id: 2, status: "blocked" });
  const blocked = world.watch("items_in", { status: "blocked" });
  await tick();
  world.scope(1, []);
  world.commit();
  assert.deepEqual(blocked.summary(), ["Roof saving"]);
});

test("unchanged entries keep their identity, and an unchanged list calls nobody", async () => {
  const { world, db, all } = await showing();
  const roof = all.entry(2);
  db.mutate.rename({ id: 1, title: "Window" });
  world.commit([{ put: [[3, "Attic", "open", 0]] }]);
  assert.equal(all.entry(2), roof);
  const calls = all.seen.length;
  world.scope(0, [[3, "Attic", "open", 0], ROOF, DOOR]);
  world.commit();
  assert.equal(all.seen.length, calls);
});

test("a callback that throws, or writes, does not disturb the others", async () => {
  const { world, db, host } = await showing();
  const problem = new Error("a bug in the app");
  db.query.all_items().subscribe(({ data }) => {
    if (data.length === 3) db.mutate.add({ id: 4, title: "Cellar" });
    if (data.length === 4) throw problem;
  });
  const last = world.watch("all_items");
  world.commit([{ put: [[3, "Attic", "open", 0]] }]);
  assert.equal(last.seen.at(-1).data.length, 4);
  assert.deepEqual(host.reported, [problem]);
});

test("match calls the case for the state", async () => {
  const { all } = await showing();
  const title = (entry) => Entry.match(entry, { confirmed: ({ value }) => value.title });
  assert.deepEqual(Synced.match(all.get(), { success: ({ data }) => data.map(title) }), ["Door", "Roof"]);
});
