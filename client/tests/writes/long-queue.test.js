import assert from "node:assert/strict";
import { test } from "node:test";
import * as sql from "../../compiled/runtime/values/sql.js";
import { eventText, tick } from "../support/host.js";
import { DOOR, showing } from "../support/world.js";

const door = (count, title = "Door", status = "open") => [{ put: [[1, title, status, count]] }];

function countSums(t) {
  const { add } = sql.integer;
  let sums = 0;
  sql.integer.add = (...terms) => ++sums && add(...terms);
  t.after(() => Object.assign(sql.integer, { add }));
  return () => sums;
}

test("a burst of writes is in `get` at once, and its tail reaches subscribers together", async () => {
  const { db, all } = await showing([DOOR]);
  for (let write = 0; write < 1000; write++) db.mutate.restock({ id: 1 });
  assert.equal(all.entry(1).value.count, 1001);
  await tick();
  assert.deepEqual([all.seen.length < 40, all.seen.at(-1).data[0].value.count], [true, 1001]);
});

test("draining the writes on one row takes a few sums for each", async (t) => {
  const { world, db, all } = await showing([DOOR]);
  const sums = countSums(t);
  for (let write = 0; write < 5000; write++) db.mutate.restock({ id: 1 });
  for (let settled = 1; settled <= 5000; settled++) {
    world.commit(door(1 + settled), { settled });
    assert.equal(all.entry(1).value.count, 5001);
  }
  assert.deepEqual(all.summary(), ["Door confirmed"]);
  assert.ok(sums() < 8 * 5000, `${sums()} sums`);
});

test("refusals that arrive together share one new prediction of their row", async (t) => {
  const { world, db, all } = await showing([DOOR]);
  const sums = countSums(t);
  for (let write = 0; write < 1000; write++) db.mutate.restock({ id: 1 });
  const refusal = (n) => ({ cursor: `r${n}`, settled: n, refusals: [{ n, sqlstate: "42501", message: "denied" }] });
  world.stream.write(Array.from({ length: 500 }, (_, at) => eventText("commit", refusal(at + 1))).join(""));
  assert.deepEqual([all.entry(1).state, all.entry(1).base.count], ["failed", 501]);
  assert.ok(sums() < 8 * 1000, `${sums()} sums`);
});

test("a long queue still follows other people's edits, refusals and the end of a request", async () => {
  const { world, db, all } = await showing([DOOR]);
  const shown = () => `${all.summary()} ${all.entry(1).value.count}`;
  db.mutate.close({ id: 1 });
  for (let write = 0; write < 200; write++) db.mutate.restock({ id: 1 });
  assert.equal(shown(), "Door pending 200");
  world.commit(door(0, "Door", "done"), { settled: 1 });
  assert.equal(shown(), "Door saving 200");
  world.commit(door(11, "Gate", "done"), { settled: 2 });
  assert.equal(shown(), "Gate saving 210");
  world.commit(door(12, "Gate", "done"), { settled: 4, refusals: [{ n: 3, sqlstate: "42501", message: "denied" }] });
  assert.deepEqual([all.entry(1).state, all.entry(1).base.count], ["failed", 209]);
  world.commit([{ remove: [[1]] }], { settled: 5 });
  assert.deepEqual(all.get().data, []);
});

test("a long list that has been handed out never changes, although the next is copied ahead", async () => {
  const { world, db, host, all } = await showing(Array.from({ length: 5000 }, (_, id) => [id, `t${id}`, "open", 0]));
  const lists = [];
  for (const [at, title] of ["a", "z", "b", "y"].entries()) {
    if (at !== 2) await host.advance(0);
    if (at % 2) world.commit([{ put: [[at, title, "open", 0]] }]);
    else db.mutate.rename({ id: at, title });
    lists.push([all.get().data, all.summary()]);
  }
  for (const [list, summary] of lists)
    assert.deepEqual(
      list.map(({ state, value }) => `${value.title} ${state}`),
      summary,
    );
  assert.deepEqual(all.summary().toSpliced(2, 4996), ["a saving", "b saving", "y confirmed", "z confirmed"]);
});
