import assert from "node:assert/strict";
import { test } from "node:test";
import { tick } from "../support/host.js";
import { ISSUES, issue, issuesFrom, shown, tracking } from "../support/tracker.js";

const TITLES = [
  "titles",
  {},
  [
    { columns: ["id", "title", "rank"] },
    [
      [2, "Roof", 20],
      [1, "Door", 10],
    ],
  ],
];
const states = ({ get }) => get().data.map(({ state, value }) => `${value} ${state}`);

test("an entry has only the query's fields, and stays the same object while those do", async () => {
  const [world, titles, cards] = await tracking(TITLES, ["cards", {}, [ISSUES, [issue(1)]]]);
  assert.deepEqual(
    [states(titles), cards.get().data[0].value],
    [["Door confirmed", "Roof confirmed"], { key: 1, name: "#1" }],
  );
  const [before, card] = [titles.get().data, cards.get()];
  world.commit([{ put: [[1, "Door", 30]] }, { query: 1, put: [issue(1, { rank: 30 })] }]);
  assert.deepEqual([titles.get().data.map((entry) => before.indexOf(entry)), cards.get() === card], [[1, 0], true]);
});

test("a partial row is never the base of another query's prediction, nor of an undo", async () => {
  const [{ db }, titles, all] = await tracking(TITLES, ["all", {}, [ISSUES, []]]);
  db.mutate.edit({ id: 1, title: "Gate" });
  db.mutate.remove({ id: 2 });
  assert.deepEqual([states(titles), shown(all)], [["Gate saving"], ""]);
  db.history.undo();
  assert.deepEqual([states(titles), shown(all)], [["Gate saving"], ""]);
});

test("a guard on a column that did not travel reads a whole row, or else is predicted to hold", async () => {
  const [{ db }, titles] = await tracking(TITLES, ["all", {}, [ISSUES, [issue(1, { title: "Door", status: "done" })]]]);
  for (const id of [1, 2]) db.mutate.reword({ id, title: "New" });
  assert.deepEqual(
    titles.get().data.map(({ value }) => value),
    ["Door", "New"],
  );
});

test("law 1: only a column that the query has can correct it", async () => {
  const [world, titles] = await tracking(TITLES, ["all", {}, [ISSUES, issuesFrom(1, 1)]]);
  world.db.mutate.edit({ id: 1, status: "done" });
  world.db.mutate.ask_edit({ id: 2, title: "gate" });
  await tick();
  world.commit([{ put: [[2, "Gate", 20]] }, { query: 1, put: [issue(1, { status: "done" })] }], { settled: 2 });
  assert.deepEqual(titles.get().data, [
    { state: "confirmed", value: "Door" },
    { state: "corrected", value: "Gate", from: "gate" },
  ]);
});
