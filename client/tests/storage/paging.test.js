import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { Paging, readPages } from "../../compiled/runtime/storage/paging.js";

const scopeOf = (name, rows = new Map()) => ({ call: { json: name }, layout: {}, rows });
const cellsIn = ({ rows }) => Array.from(rows.values(), ({ cells }) => cells).sort((a, b) => a[0] - b[0]);

const holders = fc.subarray([0, 1, 2]);
const change = fc.tuple(fc.nat(40), fc.constantFrom(0, 10, 5000, 40_000, 200_000), holders);

test("pages hold each row once, whichever scopes have it, and a small change never writes a large page", () => {
  const commit = fc.tuple(fc.array(change, { minLength: 1 }), holders);
  const property = fc.property(fc.array(commit, { minLength: 1 }), (commits) => {
    const [all, disk, paging] = [["a", "b", "c"].map((name) => scopeOf(name)), new Map(), new Paging()];
    for (const [changes, kept] of commits) {
      for (const [id, length, holders] of changes) {
        const cells = [id, "x".repeat(length)];
        for (const [at, { rows }] of all.entries()) holders.includes(at) ? rows.set(id, { cells }) : rows.delete(id);
      }
      const scopes = kept.map((at) => all[at]);
      paging.outdate(new Map(all.map((scope) => [scope, changes.map(([id]) => id)])));
      const [head, pages] = paging.take({ scopes }, "");
      for (const [number, text] of pages) {
        assert.ok(!text || text.length < 70_000 || JSON.parse(text).length === 1);
        text ? disk.set(number, text) : disk.delete(number);
      }
      const texts = [...disk.values()];
      assert.deepEqual(
        readPages(
          head,
          texts.map((text) => [text]),
          "",
        ).scopes.map(cellsIn),
        scopes.map(cellsIn),
      );
      assert.equal(texts.flatMap((text) => JSON.parse(text)).length, new Set(scopes.flatMap(cellsIn)).size);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 50 });
});

test("small rows share pages, and an edit writes one of them", () => {
  const scope = scopeOf("a", new Map(Array.from({ length: 10_000 }, (_, id) => [id, { cells: [id, "Door"] }])));
  const paging = new Paging();
  const written = () => paging.take({ scopes: [scope] }, "")[1].length;
  assert.ok(written() < 40);
  scope.rows.set(5000, { cells: [5000, "Gate"] });
  paging.outdate(new Map([[scope, [5000]]]));
  assert.equal(written(), 1);
});
