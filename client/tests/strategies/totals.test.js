import assert from "node:assert/strict";
import { test } from "node:test";
import { tick } from "../support/host.js";
import { ISSUES, issue, issuesFrom, TOTALS, tracking } from "../support/tracker.js";
import { CHECK_VIOLATION } from "../support/world.js";

const OPEN = ["open", "3", "60", "20.0000000000000000", 30];
const counting = (...others) => tracking(["counts", {}, [TOTALS, [OPEN]]], ...others);
const ALL = ["all", {}, [ISSUES, issuesFrom(1, 3)]];
const counts = ({ get }) =>
  get().data.map(
    ({ state, value, filtered_out }) => `${value.status} ${value.issues} ${filtered_out ? "leaving" : state}`,
  );

test("law 1: an insert is counted at once, and once only, and its totals look the same when confirmed", async () => {
  const [world, totals] = await counting();
  world.db.mutate.add({ id: 4, rank: 45 });
  const [{ value }] = totals.get().data;
  assert.deepEqual(value, { status: "open", issues: 4n, sum: 105n, mean: "26.2500000000000000", top: 45 });
  await tick();
  world.commit([{ put: [["open", "4", "105", "26.2500000000000000", 45]] }], { settled: 1 });
  assert.equal(totals.get().data[0].value, value);
  assert.deepEqual(
    totals.seen.slice(-2).map(({ data }) => data[0].state),
    ["saving", "confirmed"],
  );
});

test("a pending write is added to what others commit meanwhile, and a refused one is not counted", async () => {
  const [world, totals] = await counting();
  world.db.mutate.ask_add({ id: 4, rank: 40 });
  await tick();
  world.commit([{ put: [["open", "4", "61", "15.25", 30]] }]);
  assert.deepEqual(counts(totals), ["open 5 pending"]);
  world.commit([], { settled: 1, refusals: [{ n: 1, ...CHECK_VIOLATION }] });
  assert.deepEqual(counts(totals), ["open 4 confirmed"]);
});

test("a held row moves between groups, which come and go", async () => {
  const [{ db }, totals] = await counting(ALL);
  const before = totals.get();
  db.mutate.edit({ id: 1, title: "Not counted" });
  db.mutate.remove({ id: 99 });
  assert.equal(totals.get(), before);
  db.mutate.edit({ id: 1, status: "done" });
  assert.deepEqual(counts(totals), ["done 1 saving", "open 2 saving"]);
  db.mutate.remove({ id: 1 });
  assert.deepEqual(counts(totals), ["open 2 saving"]);
  for (const id of [2, 3]) db.mutate.ask_remove({ id });
  assert.deepEqual(counts(totals), ["open 0 leaving"]);
});

test("a maximum that leaves stays until the server says what is next", async () => {
  const [{ db }, totals] = await counting(ALL);
  db.mutate.edit({ id: 3, rank: 0 });
  assert.deepEqual(totals.get().data[0].value, {
    status: "open",
    issues: 3n,
    sum: 30n,
    mean: "10.0000000000000000",
    top: 30,
  });
});

test("a partial row counts only if it has every column that the totals read", async () => {
  const titles = ["titles", {}, [{ columns: ["id", "title", "rank"] }, [[2, "Roof", 20]]]];
  const [{ db }, totals] = await counting(["cards", {}, [ISSUES, [issue(1)]]], titles);
  for (const id of [1, 2]) db.mutate.remove({ id });
  assert.deepEqual(counts(totals), ["open 2 saving"]);
});

test("a label that is added to a held issue counts it", async () => {
  const [{ db }, totals] = await tracking(["label_counts", { label: "bug" }, [TOTALS, []]], ALL);
  db.mutate.edit({ id: 2, status: "done" });
  assert.deepEqual(counts(totals), []);
  db.mutate.ask_label({ issue: 1, label: "bug" });
  assert.deepEqual(counts(totals), ["open 1 pending"]);
});
