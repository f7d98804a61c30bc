import assert from "node:assert/strict";
import { test } from "node:test";
import { patch } from "../../compiled/runtime/features/patches.js";
import * as sql from "../../compiled/runtime/values/sql.js";
import { planned } from "../../compiled/runtime/writes/outbox.js";

const table = { columns: { id: sql.text, title: sql.text, note: sql.text }, key: ["id"] };
const patchOf = (contracts) => {
  const fields = Object.entries(contracts).map(([column, contract]) => [
    column,
    { set: "accepted", checks: [], contract },
  ]);
  return patch("patch:cards", table, Object.fromEntries(fields));
};

test("law 5: a stored patch is predicted after a deploy that changes only other fields", () => {
  const write = { now: "" };
  const core = { write: (call, { kind, contract }) => Object.assign(write, call, { kind, contract }) };
  patchOf({ title: "a" })
    .open(core)
    .update("one", { title: { set: "New" } });
  const isOutdated = (contracts) =>
    planned({ mutations: {}, patches: { cards: patchOf(contracts) } }, "ana", write).ops.length === 0;
  assert.deepEqual([{ title: "a", note: "b" }, { title: "c" }, { note: "b" }].map(isOutdated), [false, true, true]);
});
