import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { Groups } from "../../compiled/runtime/features/shared/groups.js";

const ENTRIES = Array.from({ length: 12 }, (_, id) => ({ state: id % 4 ? "confirmed" : "pending", value: { id } }));

test("after any change of the list, the groups are those of a new grouping, and only those that differ are new", () => {
  const turn = fc.tuple(fc.shuffledSubarray(ENTRIES), fc.nat(2));
  const property = fc.property(fc.array(turn, { minLength: 1 }), (turns) => {
    let moved;
    // A pending entry is also in a second group, which can change while the entry does not.
    const keysOf = ({ state, value }) => [value.id % 3, ...(state === "pending" ? [3 + moved] : [])];
    const groups = new Groups((entry) => keysOf(entry).map((key) => [key, entry]));
    for (const [list, to] of turns) {
      moved = to;
      const before = new Map(groups.byKey);
      const changed = groups.update([...list]);
      for (let key = 0; key < 6; key++) {
        const expected = list.filter((entry) => keysOf(entry).includes(key));
        assert.deepEqual(groups.byKey.get(key) ?? [], expected);
        const isSame = JSON.stringify(before.get(key) ?? []) === JSON.stringify(expected);
        assert.deepEqual([changed.includes(key), before.get(key) === groups.byKey.get(key)], [!isSame, isSame]);
      }
    }
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("a long run of new entries does not make those after it new", () => {
  const entries = (from, count) =>
    Array.from({ length: count }, (_, at) => ({ state: "confirmed", value: { id: from + at } }));
  const old = entries(0, 5000);
  let placed = 0;
  const groups = new Groups((entry) => [[++placed && entry.value.id, entry]]);
  groups.update(old);
  placed = 0;
  groups.update([...entries(10_000, 300), ...old.slice(0, 2000), ...entries(20_000, 300), ...old.slice(2000)]);
  assert.ok(placed < 620, `${placed} were placed`);
});

test("each edit or insert places one entry, however far apart they are", () => {
  let placed = 0;
  const groups = new Groups((entry) => ++placed && [[entry.value.id % 100, entry]]);
  const list = Array.from({ length: 10_000 }, (_, id) => ({ state: "confirmed", value: { id } }));
  groups.update(list);
  const edited = list.with(5000, { ...list[5000] });
  assert.deepEqual(groups.update(edited), [0]);
  assert.deepEqual(groups.update(edited.toSpliced(70, 0, { ...list[7] })), [7]);
  assert.equal(placed, 10_002);
  const apart = edited
    .toSpliced(9000, 1)
    .toSpliced(70, 0, { ...list[7] })
    .toSpliced(3, 0, { ...list[8] });
  assert.deepEqual([groups.update(apart).sort(), placed], [[0, 7, 8], 10_004]);
});
