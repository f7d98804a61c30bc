import assert from "node:assert/strict";
import { test } from "node:test";
import { FakeBrowser } from "../support/browser.js";
import { tick } from "../support/host.js";
import { CHECK_VIOLATION, DOOR, failsWith } from "../support/world.js";

/** A leader and a follower, both showing the door. */
async function pair() {
  const browser = new FakeBrowser();
  const leader = browser.open();
  await browser.settle();
  await leader.world.load([DOOR]);
  const follower = browser.open();
  await browser.settle();
  return { browser, leader, follower };
}

test("laws 1 and 4: a follower's write shows at once, and settles in one step with its rows", async () => {
  const { browser, leader, follower } = await pair();
  follower.db.mutate.restock({ id: 1 });
  const { value } = follower.all.entry(1);
  await browser.settle();
  assert.deepEqual([leader.all.entry(1).value.count, leader.world.post.body.first], [2, 1]);
  leader.world.commit([{ put: [[1, "Door", "open", 2]] }], { settled: 1 });
  await browser.settle();
  const live = follower.all.seen.filter(({ state }) => state === "success");
  const seen = live.flatMap(({ data }) => data.map(({ state, value }) => `${value.count} ${state}`));
  assert.deepEqual([seen, follower.host.requests], [["1 confirmed", "2 saving", "2 confirmed"], []]);
  assert.equal(follower.all.entry(1).value, value);
});

test("a follower's call gets its result or its refusal, and leaves no dead letter", async () => {
  const { browser, leader, follower } = await pair();
  const counted = follower.db.mutate.recount();
  const refused = assert.rejects(follower.db.mutate.recount(), failsWith("refused"));
  await browser.settle();
  leader.world.commit([], { settled: 2, results: [{ n: 1, rows: [["7"]] }], refusals: [{ n: 2, ...CHECK_VIOLATION }] });
  await browser.settle();
  await refused;
  assert.deepEqual([await counted, leader.db.writes.get().dead, follower.db.writes.get().queued], [7n, [], []]);
});

test("a follower's write that was undone before its refusal is a dead letter in no tab", async () => {
  const { browser, leader, follower } = await pair();
  follower.db.mutate.restock({ id: 1 });
  const { result } = follower.db.history.undo();
  await browser.settle();
  leader.world.commit([], { settled: 1, refusals: [{ n: 1, ...CHECK_VIOLATION }] });
  leader.world.commit([], { settled: 2 });
  await browser.settle();
  for (const { db, world, all } of [leader, follower]) {
    assert.deepEqual([db.writes.get().dead, world.deadLetters, all.entry(1).value.count], [[], [], 1]);
  }
  assert.equal((await result).state, "applied");
});

test("a call outlasts the leader that sent it", async () => {
  const { browser, leader, follower } = await pair();
  const counted = follower.db.mutate.recount();
  await browser.settle();
  leader.crash();
  await browser.settle();
  follower.world.commit([], { settled: 1, results: [{ n: 1, rows: [["7"]] }] });
  assert.equal(await counted, 7n);
});

test("law 5: a dead letter is listed in every tab, told to its own, and retried from any", async () => {
  const { browser, leader, follower } = await pair();
  follower.db.mutate.restock({ id: 1 });
  await browser.settle();
  leader.world.commit([], { settled: 1, refusals: [{ n: 1, ...CHECK_VIOLATION }] });
  await browser.settle();
  assert.deepEqual([leader.world.deadLetters, follower.world.deadLetters], [[], leader.db.writes.get().dead]);
  follower.db.writes.retry(follower.world.deadLetters[0].id);
  await browser.settle();
  for (const { db, all } of [leader, follower]) {
    assert.deepEqual([db.writes.get().dead, db.writes.get().stored, all.summary()], [[], 1, ["Door saving"]]);
  }
});

test("a follower's query is on the stream while it is wanted, and fails alone", async () => {
  const { browser, leader, follower } = await pair();
  const done = follower.world.watch("items_in", { status: "done" });
  await browser.settle();
  leader.world.stream.event("error", { error: { code: "query_refused", message: "no", query: 1 } });
  await browser.settle();
  await leader.world.load();
  await browser.settle();
  assert.deepEqual([done.get().failure.code, follower.all.get().state], ["query_refused", "success"]);
  done.stop();
  follower.world.watch("items_in", { status: "done" });
  await browser.settle();
  assert.equal(leader.world.change.body.add.length, 1);
  leader.world.change.answer(200, {});
  leader.world.scope(1, []);
  leader.world.commit();
  follower.crash();
  await browser.settle();
  await leader.host.advance(5000);
  assert.deepEqual(leader.world.change.body.drop, [1]);
});

test("law 7: a follower that has lost messages catches up, and hears how its writes ended", async () => {
  const { browser, leader, follower } = await pair();
  follower.db.mutate.restock({ id: 1 });
  follower.db.mutate.rename({ id: 1, title: "Gate" });
  const call = assert.rejects(follower.db.mutate.recount(), /may have applied/);
  await browser.settle();
  follower.isInDebugger = true;
  leader.world.commit([{ put: [[1, "Door", "open", 2]] }], { settled: 3, refusals: [{ n: 2, ...CHECK_VIOLATION }] });
  await browser.settle();
  follower.isInDebugger = false;
  await browser.second().then(() => browser.settle());
  await call;
  const counts = follower.all.seen.flatMap(({ data = [] }) => data.map(({ value }) => value.count));
  assert.deepEqual([Math.max(...counts), follower.all.summary()], [2, ["Gate failed"]]);
  assert.deepEqual(
    [follower.db.writes.get().queued, follower.world.deadLetters.map(({ name }) => name)],
    [[], ["rename"]],
  );
});

test("a leader that answers is left alone, and a silent one is replaced within six seconds", async () => {
  const { browser, leader, follower } = await pair();
  const wait = async (seconds) => {
    for (let left = seconds; left; left--) await browser.second().then(() => browser.settle());
  };
  await wait(20);
  assert.deepEqual(follower.host.requests, []);
  leader.frozen = true;
  await wait(6);
  assert.equal(follower.world.stream.body.after, "c1");
});

test("law 5: a write that was being stored when its tab was deposed is queued once", async () => {
  const { browser, leader, follower } = await pair();
  leader.db.mutate.restock({ id: 1 });
  await tick();
  const [saved] = leader.tasks.splice(0);
  leader.frozen = true;
  for (let second = 0; second < 6; second++) await browser.second().then(() => browser.settle());
  leader.frozen = false;
  await browser.settle();
  follower.world.commit([], { settled: 0 });
  saved();
  await browser.settle();
  assert.deepEqual([follower.db.writes.get().queued.length, leader.all.entry(1).value.count], [1, 2]);
});

for (const moment of ["opens", "takes over"]) {
  test(`law 4: a tab that is frozen at any step as it ${moment} shows each write once`, async () => {
    for (let steps = 0; steps < 12; steps++) {
      const browser = new FakeBrowser();
      const wait = async (seconds) => {
        for (let left = seconds; left; left--) await browser.second().then(() => browser.settle());
      };
      const first = browser.open();
      await browser.settle();
      await first.world.load([DOOR]);
      const waiting = moment === "takes over" ? browser.open() : undefined;
      await browser.settle();
      first.db.mutate.restock({ id: 1 });
      await wait(2);
      first.crash();

      const frozen = Object.assign(waiting ?? browser.open(), { frozen: true });
      await tick();
      for (let step = 0; step < steps; step++) await tick(frozen.tasks.shift()?.());
      const other = browser.open();
      await wait(7);
      other.db.mutate.restock({ id: 1 });
      await wait(1);
      other.world.commit([{ put: [[1, "Door", "open", 3]] }], { cursor: "c2", settled: 2 });
      await wait(2);

      // It runs alone, and has yet to hear of the other tab.
      let written = 0;
      for (let step = 0; step < 6; step++) {
        await tick(frozen.tasks.shift()?.());
        const before = frozen.all.seen.at(-1).data?.[0].value.count;
        if (!before) continue;
        frozen.db.mutate.restock({ id: 1 });
        written++;
        await tick();
        assert.equal(frozen.all.entry(1).value.count, before + 1, `after ${steps} steps`);
      }
      frozen.frozen = false;
      await wait(2);
      const counts = frozen.all.seen.flatMap(({ data = [] }) => data.map(({ value }) => value.count));
      assert.deepEqual(
        [counts, counts.at(-1)],
        [counts.toSorted((a, b) => a - b), 3 + written],
        `after ${steps} steps`,
      );
    }
  });
}

test("law 2: a follower keeps its rows while a new leader has older ones", async () => {
  const { browser, leader, follower: behind } = await pair();
  const ahead = browser.open();
  await browser.settle();
  await browser.second();
  leader.world.commit([{ put: [[1, "Gate", "open", 1]] }]);
  // The next leader gets the lock before it has read this report.
  behind.tasks.length = 0;
  leader.crash();
  await browser.settle();
  assert.deepEqual([ahead.all.get().state, ahead.all.summary()], ["refreshing", ["Gate confirmed"]]);
  behind.world.commit([{ put: [[1, "Hatch", "open", 1]] }], { cursor: "c3" });
  await browser.settle();
  assert.deepEqual([ahead.all.get().state, ahead.all.summary()], ["success", ["Hatch confirmed"]]);
});

test("a tab takes over from a leader whose token is refused", async () => {
  const { browser, leader, follower } = await pair();
  for (const message of ["expired", "expired again"]) {
    leader.world.stream.event("error", { error: { code: "token_expired", message } });
    await browser.settle();
  }
  assert.deepEqual([leader.host.open("v1/stream").length, follower.host.open("v1/stream").length], [0, 1]);
});
