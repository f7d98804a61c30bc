import assert from "node:assert/strict";
import { test } from "node:test";
import { includes } from "../../compiled/runtime/features/includes.js";
import { FakeHost, seeded, seeds, tokenFor } from "../support/host.js";
import { schema } from "../support/schema.js";
import { World } from "../support/world.js";

// An item's `count` names its parent. Each item includes its children, and their children and parent.
const { all_items } = schema.queries;
const children = { name: "children", on: [["id", "count"]], many: true, query: all_items };
const STEPS = [
  { ...children, path: "children" },
  { ...children, path: "children.children", parent: 0 },
  { path: "children.count", name: "parent", parent: 0, on: [["count", "id"]], query: all_items },
];
const family = { ...all_items, includes: includes(all_items.table, STEPS) };

test("after any commit, included rows are those of a plain join, and an entry is new only if it differs", async () => {
  for (const seed of seeds(20)) {
    const random = seeded(seed);
    const pick = (count) => Math.floor(random() * count);
    const size = seed % 2 ? 12 : 250;
    const world = new World(new FakeHost(), tokenFor("ana"), { ...schema, queries: { family } });
    const watched = world.watch("family");
    await world.load([], [], [], []);
    const rows = new Map();
    for (let commit = 0; commit < 20; commit++) {
      const ids = new Set(Array.from({ length: 1 + pick(pick(3) ? 3 : size) }, () => pick(size)));
      // Rows with one title are a run in the list.
      const title = `T${pick(9)}`;
      const remove = [...ids].filter((id) => rows.has(id) && !pick(4) && rows.delete(id) && ids.delete(id));
      const put = Array.from(ids, (id) => [id, title, "open", pick(size)]);
      for (const row of put) rows.set(row[0], row);
      const before = new Map(watched.get().data.map((entry) => [entry.value.id, entry]));
      world.commit(
        [0, 1, 2, 3].flatMap((query) => [
          { query, remove: remove.map((id) => [id]) },
          { query, put },
        ]),
      );

      const sorted = [...rows.values()].sort((a, b) => a[1].localeCompare(b[1]) || a[0] - b[0]);
      const under = ([id]) => sorted.filter((row) => row[3] === id);
      const joined = sorted.map((row) => [row, under(row).map((child) => [child, under(child), row])]);
      const cells = ({ value }) => Object.values(value);
      const nested = (child) => [cells(child), child.included.children.map(cells), cells(child.included.parent)];
      const spell = (entry) => [cells(entry), entry.included.children.map(nested)];
      const { data } = watched.get();
      assert.equal(JSON.stringify(data.map(spell)), JSON.stringify(joined), `SEED=${seed}`);
      for (const entry of data) {
        const old = before.get(entry.value.id);
        if (old && String(spell(old)) === String(spell(entry))) assert.ok(old === entry, `SEED=${seed}`);
      }
    }
  }
});
