import assert from "node:assert/strict";
import { test } from "node:test";
import { orderOf, patch, sort } from "../../compiled/runtime/replica/sorted.js";
import * as sql from "../../compiled/runtime/values/sql.js";
import { seeded, seeds } from "../support/host.js";
import { showing } from "../support/world.js";

const RANKS = [null, Number.NaN, Number.NEGATIVE_INFINITY, -1e308, -1, 0, 0.5, 3, 1e308];
const table = { columns: { id: sql.integer, rank: sql.double }, key: ["id"] };

test("sorting, then patching, gives what a plain sort would, in few comparisons", () => {
  for (const seed of seeds(100)) {
    const random = seeded(seed);
    const term = { column: "rank", descending: random() < 0.5, nullsFirst: random() < 0.5 };
    const order = orderOf({ table, order: [term, { column: "id" }] });
    const ranks = RANKS.filter(() => random() < 0.7).concat(1);
    const item = (id) => ({ value: { id, rank: ranks[Math.floor(random() * ranks.length)] } });
    const places = Array.from({ length: random() * 1500 }, (_, id) => ({ id, listed: item(id), at: 0 }));
    const plainly = () => places.flatMap(({ listed }) => listed ?? []).sort(order.compare);
    let list = sort(places, order);
    for (const share of [0.002, 0.05, 0.002]) {
      assert.ok(plainly().every((entry, at) => entry === list[at]) && plainly().length === list.length, `SEED=${seed}`);
      let comparisons = 0;
      const counted = { compare: (a, b) => ++comparisons && order.compare(a, b) };
      const edited = places.filter(() => random() < share);
      list = patch(Object.freeze(list), edited, ({ id }) => (random() < 0.7 ? item(id) : undefined), counted);
      assert.ok(comparisons <= 35 * edited.length, `SEED=${seed}`);
    }
    assert.deepEqual(list, plainly(), `SEED=${seed}`);
  }
});

test("text with long shared beginnings sorts as a plain sort would, in few comparisons", () => {
  const columns = { id: sql.integer, title: sql.text };
  for (const seed of seeds(60)) {
    const random = seeded(seed);
    const pick = (choices) => choices[Math.floor(random() * choices.length)];
    const term = { column: "title", descending: random() < 0.5, nullsFirst: random() < 0.5 };
    const order = orderOf({ table: { columns }, order: [term, { column: "id" }] });
    const letters = seed % 2 ? ["a", "b", "", "~", "\x7f", "é", "\uff5e", "😀"] : [..."0123456789"];
    const start = "Item number ".repeat(pick([0, 1, 2]));
    const title = () => (random() < 0.002 ? null : start + Array.from({ length: 6 }, () => pick(letters)).join(""));
    const places = Array.from({ length: 2000 }, (_, id) => ({ listed: { value: { id, title: title() } } }));
    let comparisons = 0;
    const list = sort(places, { ...order, compare: (a, b) => ++comparisons && order.compare(a, b) });
    const plain = places.map(({ listed }) => listed).sort(order.compare);
    assert.ok(plain.every((entry, at) => entry === list[at]) && (seed % 2 || comparisons < 4000), `SEED=${seed}`);
  }
});

test("a write among 100,000 sorted rows makes one new entry", async () => {
  const { db, all } = await showing(Array.from({ length: 100_000 }, (_, id) => [id, `Item ${id}`, "open", 0]));
  const before = new Set(all.get().data);
  db.mutate.rename({ id: 70_000, title: "First" });
  const { data } = all.get();
  assert.deepEqual(
    data.filter((entry) => !before.has(entry)),
    [{ state: "saving", value: { id: 70_000, title: "First", status: "open", count: 0 } }],
  );
  assert.deepEqual([data.length, data[0].value.id], [100_000, 70_000]);
});
