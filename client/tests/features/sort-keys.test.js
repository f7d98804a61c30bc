import assert from "node:assert/strict";
import { test } from "node:test";
import { outline } from "../../compiled/runtime/features/trees/helpers.js";
import * as sql from "../../compiled/runtime/values/sql.js";
import { seeded, seeds } from "../support/host.js";

const table = { columns: { id: sql.integer, up: sql.integer, sort: sql.text }, key: ["id"] };
const byBytes = (a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b));

function treeOf(random) {
  const host = { randomBytes: (count) => Uint8Array.from({ length: count }, () => random() * 256) };
  return outline({ host }, table, { parent: "up", sort: "sort" });
}

/** Places `count` rows among those with the keys `start`. Returns all keys in order, and how many were given anew. */
function fill(random, start, count, where) {
  const tree = treeOf(random);
  const node = (sort) => {
    const value = { sort };
    return { key: value, entry: { state: "confirmed", value } };
  };
  const siblings = start.map(node);
  let resorted = 0;
  for (let made = 0; made < count; made++) {
    const index = where(siblings.length, made);
    const sort = tree.place(siblings, index, (value, sort) => {
      value.sort = sort;
      resorted++;
    });
    siblings.splice(index, 0, node(sort));
    const near = siblings.slice(Math.max(0, index - 1), index + 2).map(({ key }) => key.sort);
    assert.ok(
      near.every((key, at) => !at || key === null || byBytes(near[at - 1], key) < 0),
      JSON.stringify(near),
    );
  }
  const keys = siblings.map(({ key }) => key.sort);
  return { keys, resorted, longest: Math.max(...keys.map((key) => key?.length ?? 0)) };
}

const SPOTS = {
  "at the end": (length) => length,
  "at the start": () => 0,
  "right after one row": () => 1,
  "right before one row": (length) => length - 1,
};

for (const [spot, where] of Object.entries(SPOTS)) {
  test(`5,000 rows placed ${spot} have short keys, and move no other`, () => {
    const { keys, resorted, longest } = fill(seeded(1), ["a0", "a1"], 5000, where);
    assert.deepEqual(keys, keys.toSorted(byBytes));
    assert.equal(resorted, 0);
    assert.ok(longest <= 16, `${longest}`);
  });
}

test("rows placed ever in the middle give their neighbours new keys now and then, and no key grows long", () => {
  const { keys, resorted, longest } = fill(seeded(1), [], 1000, (length) => length >> 1);
  assert.deepEqual(keys, keys.toSorted(byBytes));
  assert.ok(longest <= 48 && resorted > 0 && resorted < 3 * 1000, `${longest} long, ${resorted} moved`);
});

test("there is a place among keys that were made elsewhere, tie, or are null", () => {
  const pieces = ["", "!", " ", "0", "00", "1", "Zz", "a0", "z", "zz", "~", "é", "\uff5e", "😀"];
  for (const seed of seeds(300)) {
    const random = seeded(seed);
    const pick = () => pieces[Math.floor(random() * pieces.length)];
    const start = [...Array.from({ length: 6 }, () => pick() + pick()).sort(byBytes), null, null];
    const keys = fill(random, start, 12, (length) => Math.floor(random() * (length + 1))).keys;
    assert.deepEqual(
      keys,
      [...keys.filter((key) => key !== null).sort(byBytes), ...keys.filter((key) => key === null)],
      `seed ${seed}`,
    );
  }
});

test("two clients who fill one gap get different keys, and a gap that is none is refused", () => {
  const [ana, ben] = [treeOf(seeded(1)), treeOf(seeded(2))];
  assert.notEqual(ana.sortKey("a0", "a1"), ben.sortKey("a0", "a1"));
  for (const gap of [
    ["b", "b"],
    ["b", "a"],
    [null, ""],
  ])
    assert.throws(() => ana.sortKey(...gap), { name: "InvalidArgument" });
  assert.throws(() => ana.place([], 1, assert.fail), { name: "InvalidArgument" });
});
