import assert from "node:assert/strict";
import { test } from "node:test";
import { seeded, seeds, tick } from "../support/host.js";
import { COMMENTS, ISSUES, issue, issuesFrom, range, shown, spell, tracking } from "../support/tracker.js";
import { CHECK_VIOLATION } from "../support/world.js";

const firstThree = (held) => tracking(["first", { n: 3 }, [ISSUES, issuesFrom(1, held).reverse()]]);

test("a window shows its first rows in order, and a change to a spare row changes nothing", async () => {
  const [world, first] = await firstThree(5);
  const before = first.get();
  assert.equal(shown(first), "1 2 3");
  world.commit([{ put: [issue(4, { title: "Spare" })] }]);
  assert.equal(first.get(), before);
  world.commit([{ remove: [[2]] }]);
  assert.equal(shown(first), "1 3 4");
  assert.equal(first.entry(3), before.data[2]);
});

test("law 1: accepted writes enter, leave and reorder a window, and a spare row fills the gap", async () => {
  const [{ db }, first] = await firstThree(5);
  db.mutate.add({ id: 9, rank: 15 });
  assert.equal(shown(first), "1 9:saving 2");
  db.mutate.edit({ id: 1, status: "done" });
  assert.equal(shown(first), "9:saving 2 3");
  db.mutate.edit({ id: 5, rank: 0 });
  assert.equal(shown(first), "5:saving 9:saving 2");
});

test("a pending row takes no place past the last row known, unless the client has all the rows", async () => {
  const [cut, some] = await firstThree(4);
  const [whole, all] = await firstThree(3);
  for (const { db } of [cut, whole]) {
    db.mutate.edit({ id: 1, rank: 99 });
    db.mutate.remove({ id: 2 });
  }
  assert.deepEqual([shown(some), shown(all)], ["3 4", "3 1:saving"]);
});

test("law 3: rows that a request takes or pushes out of a window stay until it applies", async () => {
  const [world, first] = await firstThree(5);
  world.db.mutate.ask_edit({ id: 1, rank: 99 });
  assert.equal(shown(first), "2 3 4 1:leaving");
  world.db.mutate.ask_remove({ id: 5 });
  await tick();
  world.commit([{ remove: [[1], [5]] }, { put: issuesFrom(6, 7) }], { settled: 2 });
  assert.equal(shown(first), "2 3 4");
  world.db.mutate.ask_add({ id: 9, rank: 0 });
  assert.equal(shown(first), "9:pending 2 3 4:leaving");
  await tick();
  world.commit([], { settled: 3, refusals: [{ n: 3, ...CHECK_VIOLATION }] });
  assert.equal(shown(first), "9:failed 2 3 4");
});

test("a refused write never hides the real row of a window of one", async () => {
  const [world, next] = await tracking(["next", {}, [ISSUES, issuesFrom(1, 3)]]);
  world.db.mutate.ask_add({ id: 9, rank: 0 });
  assert.equal(spell([next.get().data]), "9:pending");
  await tick();
  world.commit([], { settled: 1, refusals: [{ n: 1, ...CHECK_VIOLATION }] });
  assert.equal(spell([next.get().data]), "1");
  world.commit([{ remove: [[1], [2], [3]] }]);
  assert.equal(spell([next.get().data]), "9:failed");
});

test("a window or an include whose spare rows have run out is refreshing, unless it has all the rows", async () => {
  const states = async ([{ db }, query], remove) =>
    range(1, 2).map((id) => {
      db.mutate[remove]({ id });
      return query.get().state;
    });
  const threads = (last) =>
    tracking(["threads", { n: 2 }, [ISSUES, [issue(1)]], [COMMENTS, range(1, last).map((id) => [id, 1, ""])]]);
  assert.deepEqual(await states(await firstThree(4), "remove"), ["success", "refreshing"]);
  assert.deepEqual(await states(await firstThree(3), "remove"), ["success", "success"]);
  assert.deepEqual(await states(await threads(3), "uncomment"), ["success", "refreshing"]);
  assert.deepEqual(await states(await threads(2), "uncomment"), ["success", "success"]);
});

test("a window is never replayed, so a new stream sends its hashes at once, however many rows it has", async () => {
  const [world] = await tracking(["first", { n: 3000 }, [ISSUES, issuesFrom(1, 3001)]]);
  await world.disconnect();
  assert.equal(typeof world.stream.body.queries[0].hashes, "string");
});

test("an undo brings back a row that the window has let go", async () => {
  const [world, first] = await firstThree(5);
  world.db.mutate.edit({ id: 1, rank: 99 });
  await tick();
  world.commit([{ remove: [[1]] }], { settled: 1 });
  world.db.history.undo();
  assert.equal(shown(first), "1:pending 2 3 4:leaving");
});

test("a limit of zero shows nothing, whatever is written", async () => {
  const [{ db }, none] = await tracking(["first", { n: 0 }, [ISSUES, []]]);
  db.mutate.add({ id: 1, rank: 0 });
  assert.deepEqual(none.get().data, []);
});

test("an include has a window under each parent, and a parent is new only if what it shows is", async () => {
  const comments = [...range(1, 4).map((id) => [id, 1, ""]), [5, 2, ""]];
  const [world, threads] = await tracking(["threads", { n: 2 }, [ISSUES, issuesFrom(1, 2)], [COMMENTS, comments]]);
  const lists = () => threads.get().data.map(({ included }) => spell(included.comments));
  const before = threads.get();
  assert.deepEqual(lists(), ["4 3", "5"]);
  world.commit([{ query: 1, put: [[1, 1, "Spare"]] }]);
  assert.equal(threads.get(), before);
  world.db.mutate.uncomment({ id: 4 });
  assert.deepEqual([lists(), threads.entry(2) === before.data[1]], [["3 2", "5"], true]);
  for (const id of [3, 2]) world.db.mutate.uncomment({ id });
  world.db.mutate.comment({ id: 0, issue: 1 });
  world.db.mutate.comment({ id: -1, issue: 2 });
  assert.deepEqual(lists(), ["1", "5 -1:saving"]);
});

test("under any writes, a window shows the start of what the whole table would give", async () => {
  for (const seed of seeds(200)) {
    const random = seeded(seed);
    const pick = (count) => Math.floor(random() * count);
    const limit = pick(5);
    const table = new Map(range(1, pick(12)).map((id) => [id, pick(8)]));
    const sorted = () => [...table].sort((a, b) => a[1] - b[1] || a[0] - b[0]);
    const held = sorted().slice(0, limit && limit + 1 + pick(3));
    const isWhole = table.size <= limit;
    const [{ db }, first] = await tracking([
      "first",
      { n: limit },
      [ISSUES, held.map(([id, rank]) => issue(id, { rank }))],
    ]);
    const ids = held.map(([id]) => id);
    for (let step = 0; step < 6; step++) {
      const prefix = pick(2) ? "ask_" : "";
      const [id, rank] = [ids[pick(ids.length + 1)], pick(9)];
      if (!table.has(id)) {
        db.mutate[`${prefix}add`]({ id: 100 + step, rank });
        table.set(100 + step, rank);
        ids.push(100 + step);
      } else if (pick(3)) {
        db.mutate[`${prefix}edit`]({ id, rank });
        table.set(id, rank);
      } else {
        db.mutate[`${prefix}remove`]({ id });
        table.delete(id);
      }
      const staying = first.get().data.flatMap(({ value, filtered_out }) => (filtered_out ? [] : value.id));
      const [edgeId, edgeRank] = held.at(-1) ?? [];
      const isKnown = ([id, rank]) => isWhole || (rank - edgeRank || id - edgeId) <= 0;
      const due = sorted().slice(0, limit).filter(isKnown);
      assert.deepEqual(
        staying,
        due.map(([id]) => id),
        `SEED=${seed}`,
      );
    }
  }
});

test("a pending write is judged by the client's clock", async () => {
  const [{ db }, recent] = await tracking(["recent", {}, [ISSUES, []]]);
  db.mutate.add({ id: 1, rank: 1, title: "2026-12-31T00:00:00.000000Z" });
  db.mutate.add({ id: 2, rank: 2, title: "2026-12-30T23:59:59.000000Z" });
  assert.equal(shown(recent), "1:saving");
});
