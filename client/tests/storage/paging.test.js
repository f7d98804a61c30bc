import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { Paging } from "../../compiled/runtime/storage/indexeddb/paging.js";

const change = fc.tuple(fc.nat(40), fc.constantFrom(undefined, 0, 10, 5000, 40_000, 200_000));

test("pages hold each row once, and a small change never writes a large page", () => {
  const property = fc.property(fc.array(fc.array(change, { minLength: 1 }), { minLength: 1 }), (commits) => {
    const [rows, disk] = [new Map(), new Map()];
    const paging = new Paging({ rows });
    for (const commit of commits) {
      for (const [id, length] of commit) {
        if (length === undefined) rows.delete(id);
        else rows.set(id, { cells: [id, "x".repeat(length)] });
      }
      paging.outdate(commit.map(([id]) => id));
      for (const [number, page] of paging.takeChanged()) {
        assert.ok(page.length === 1 || JSON.stringify(page).length < 70_000);
        disk.set(number, page);
      }
      const sorted = (all) => all.sort((a, b) => a[0] - b[0]);
      assert.deepEqual(sorted([...disk.values()].flat()), sorted(Array.from(rows.values(), ({ cells }) => cells)));
    }
  });
  fc.assert(property, { seed: 1 });
});

test("small rows share pages, and an edit writes one of them", () => {
  const paging = new Paging({
    rows: new Map(Array.from({ length: 10_000 }, (_, id) => [id, { cells: [id, "Door"] }])),
  });
  assert.ok([...paging.takeChanged()].length < 40);
  paging.outdate([5000]);
  assert.equal([...paging.takeChanged()].length, 1);
});
