import assert from "node:assert/strict";
import { test } from "node:test";
import { outliner } from "../../compiled/runtime/features/trees/outline.js";
import * as sql from "../../compiled/runtime/values/sql.js";
import { seeded, seeds } from "../support/host.js";

const table = { columns: { id: sql.bigint, up: sql.integer, sort: sql.text }, key: ["id"] };
const newFold = () => outliner(table, { parent: "up", sort: "sort" });
const row = (id, up = null, sort = "V", state = "confirmed") => ({ state, value: { id: BigInt(id), up, sort } });
const draw = (nodes) =>
  nodes
    .map(
      ({ key, children, is_detached }) =>
        `${is_detached ? "?" : ""}${key}${children.length ? `(${draw(children)})` : ""}`,
    )
    .join(" ");

test("siblings are in the order of their sort keys, then of their keys", () => {
  assert.equal(
    draw(newFold()([row(5, 1, null), row(4, 1, "a"), row(3, 1, "a"), row(2, 1, "Z"), row(1)])),
    "1(2 3 4 5)",
  );
});

test("only the nodes above a change are new", () => {
  const fold = newFold();
  const rows = [row(1), row(2, 1), row(3, 1), row(4), row(5, 4)];
  const before = fold(rows);
  assert.equal(fold([...rows]), before);
  const after = fold(rows.with(1, row(2, 1, "W")));
  assert.equal(draw(after), "1(3 2) 4(5)");
  assert.notEqual(after[0], before[0]);
  assert.equal(after[0].children[0], before[0].children[1]);
  assert.equal(after[1], before[1]);
});

test("a row whose parent is missing, or whose move closes a cycle, stands at the top; a refused move stays put", () => {
  assert.equal(draw(newFold()([row(2, 9), row(3, 2)])), "?2(3)");
  assert.equal(draw(newFold()([row(1, 2), row(2, 3, "V", "pending"), row(3, 1), row(4, 1)])), "?2(1(3 4))");
  assert.equal(draw(newFold()([row(1, 2), { ...row(2, 1, "V", "failed"), base: row(2).value }])), "2(1)");
});

test("whatever the parents, each row shows once", () => {
  for (const seed of seeds(200)) {
    const [random, fold] = [seeded(seed), newFold()];
    for (let round = 0; round < 3; round++) {
      const rows = Array.from({ length: 10 }, (_, id) => row(id, Math.floor(random() * 12)));
      assert.equal(draw(fold(rows)).match(/\d/g).sort().join(""), "0123456789", `seed ${seed}`);
    }
  }
});

test("a chain of any length needs no stack", () => {
  let [node] = newFold()(Array.from({ length: 20_000 }, (_, id) => row(id, id ? id - 1 : null)));
  while (node.children.length) [node] = node.children;
  assert.equal(node.key, 19_999n);
});

test("after edits, moves and cycles, the tree is that of a new fold", () => {
  for (const seed of seeds(200)) {
    const [random, fold] = [seeded(seed), newFold()];
    const below = (count) => Math.floor(random() * count);
    let rows = Array.from({ length: 10 }, (_, id) => row(id, id ? below(id) : null));
    for (let round = 0; round < 20; round++) {
      for (const id of [below(10), below(10)]) {
        const up = below(8) ? rows[id].value.up : below(11);
        rows = rows.with(id, row(id, up, "ABC"[below(3)], ["confirmed", "pending"][below(2)]));
      }
      assert.deepEqual(fold(rows), newFold()(rows), `seed ${seed}`);
    }
  }
});
