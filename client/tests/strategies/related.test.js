import assert from "node:assert/strict";
import { test } from "node:test";
import { tick } from "../support/host.js";
import { COMMENTS, ISSUES, issue, issuesFrom, shown, tracking } from "../support/tracker.js";
import { CHECK_VIOLATION } from "../support/world.js";

const BUG = { label: "bug" };
const bugs = () => tracking(["labelled", BUG, [ISSUES, [issue(1)]]], ["unlabelled", BUG, [ISSUES, issuesFrom(2, 3)]]);

test("law 1: adding or removing a label moves an issue at once, and it stays there when confirmed", async () => {
  const [world, labelled, unlabelled] = await bugs();
  const both = () => [shown(labelled), shown(unlabelled)];
  world.db.mutate.label({ issue: 3, label: "other" });
  assert.deepEqual(both(), ["1", "2 3"]);
  world.db.mutate.label({ issue: 2, ...BUG });
  world.db.mutate.unlabel({ issue: 1, ...BUG });
  assert.deepEqual(both(), ["2:saving", "1:saving 3"]);
  await tick();
  const moves = [{ remove: [[1]] }, { put: [issue(2)] }, { query: 1, remove: [[2]] }, { query: 1, put: [issue(1)] }];
  world.commit(moves, { settled: 3 });
  assert.deepEqual(both(), ["2", "1 3"]);
});

test("law 3: a request to remove the label keeps the issue, also under a later edit, and a refusal restores it", async () => {
  const [world, labelled] = await bugs();
  world.db.mutate.ask_unlabel({ issue: 1, ...BUG });
  assert.equal(shown(labelled), "1:leaving");
  world.db.mutate.edit({ id: 1, title: "Renamed" });
  assert.equal(shown(labelled), "1:leaving");
  await tick();
  world.commit([], { settled: 1, refusals: [{ n: 1, ...CHECK_VIOLATION }] });
  assert.equal(shown(labelled), "1:saving");
});

test("an edit leaves an issue where the server put it, and a new issue has only the labels written for it", async () => {
  const [{ db }, labelled, unlabelled] = await bugs();
  for (const id of [1, 2]) db.mutate.edit({ id, title: "Renamed" });
  db.mutate.add({ id: 4, rank: 40 });
  assert.deepEqual([shown(labelled), shown(unlabelled)], ["1:saving", "2:saving 3 4:saving"]);
  db.mutate.label({ issue: 4, ...BUG });
  assert.deepEqual([shown(labelled), shown(unlabelled)], ["1:saving 4:saving", "2:saving 3"]);
});

test("removing one of several related rows tells only if the client holds them all", async () => {
  const discussed = ["discussed", {}, [ISSUES, [issue(1)]]];
  const [blind, kept] = await tracking(discussed);
  const [knowing, judged] = await tracking(discussed, [
    "comments",
    {},
    [
      COMMENTS,
      [
        [7, 1, ""],
        [8, 1, ""],
      ],
    ],
  ]);
  for (const { db } of [blind, knowing]) db.mutate.uncomment({ id: 7 });
  assert.equal(shown(judged), "1");
  for (const { db } of [blind, knowing]) db.mutate.uncomment({ id: 8 });
  assert.deepEqual([shown(kept), shown(judged)], ["1", ""]);
});
