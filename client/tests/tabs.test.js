import assert from "node:assert/strict";
import { test } from "node:test";
import { Authority } from "./support/authority.js";
import { FakeBrowser } from "./support/browser.js";
import { seeded, seeds, tick } from "./support/host.js";
import { CHECK_VIOLATION, DOOR, failsWith } from "./support/world.js";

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
  const seen = follower.all.seen.flatMap(({ data = [] }) => data.map(({ state, value }) => `${value.count} ${state}`));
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
  leader.world.stream.refuse(400, "query_refused", { query: 1 });
  await browser.settle();
  leader.world.commit();
  await browser.settle();
  assert.deepEqual([done.get().failure.code, follower.all.get().state], ["query_refused", "success"]);
  done.stop();
  follower.world.watch("items_in", { status: "done" });
  await browser.settle();
  assert.equal(leader.world.stream.body.queries.length, 2);
  leader.world.scope(1, []);
  leader.world.commit();
  follower.crash();
  await browser.settle();
  await leader.host.advance(5000);
  assert.equal(leader.world.stream.body.queries.length, 1);
});

test("D7: a leader that answers is left alone, and a silent one is replaced within six seconds", async () => {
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

test("laws 2, 4, 5 and 7: tabs write while others open, close, freeze and crash", async () => {
  for (const seed of seeds(20)) {
    await tabsStory(seed).catch((error) => {
      throw new Error(`SEED=${seed} fails`, { cause: error });
    });
  }
});

/** Each write adds one to the door's count. Someone else keeps raising the roof's. */
async function tabsStory(seed) {
  const random = seeded(seed);
  const pick = (list) => list[Math.floor(random() * list.length)];
  const authority = new Authority([1, 2].map((id) => ({ id, title: `Item ${id}`, status: "open", count: 0 })));
  const browser = new FakeBrowser();
  const [made, safe, everyTab] = [[], new Set(), []];
  const count = (tab, id) => tab.all.get().data?.find(({ value }) => value.id === id).value.count;

  const open = () => everyTab.push(Object.assign(browser.open(), { roof: 0, made: [] }));
  const serve = ({ host }) => {
    for (const post of host.open("v1/mutate")) post.answer(200, authority.mutate(post.body));
    for (const stream of host.open("v1/stream")) stream.write(authority.next(stream, pick([1, 2, 99])));
  };
  const write = (tab) => {
    const text = `${tab.id} ${String(made.length).padStart(4)}`;
    tab.db.mutate.restock({ id: 1 });
    tab.db.mutate.rename({ id: 2, title: text });
    for (const list of [made, tab.made]) list.push(text);
  };
  const run = (tab) => tab.tasks.shift()?.();
  const close = (tab) => {
    for (const text of tab.made) if (tab.db.writes.get().stored !== undefined) safe.add(text);
    tab.closed = true;
    void tab.db.close();
  };
  const steps = [
    ...Array(30).fill(run),
    ...Array(6).fill(serve),
    ...Array(4).fill((tab) => tab.closed || write(tab)),
    ...Array(4).fill(() => browser.second()),
    () => authority.outside({ name: "restock", args: { id: 2 } }),
    ({ host }) => pick(host.requests.filter((request) => request.open))?.end("connection reset"),
    (tab) => random() < 0.4 && Object.assign(tab, { frozen: true }),
    () => random() < 0.3 && Object.assign(pick(browser.tabs), { frozen: false }),
    (tab) => random() < 0.3 && !tab.closed && pick([close, () => tab.crash()])(tab),
  ];
  for (let step = 0; step < 600; step++) {
    const awake = browser.tabs.filter((tab) => !tab.frozen);
    if (awake.length < 2) open();
    else await pick(steps)(pick(awake));
    await tick();
    for (const tab of browser.tabs) {
      if (count(tab, 2) === undefined) continue;
      assert.ok(count(tab, 2) >= tab.roof, "law 2: no row goes back");
      assert.ok(count(tab, 1) <= made.length, "law 4: no write shows twice");
      tab.roof = count(tab, 2);
      const { queued, stored } = tab.db.writes.get();
      for (const { args } of queued.slice(0, stored)) if (args.title) safe.add(args.title);
    }
  }

  open();
  for (const tab of browser.tabs) tab.frozen = false;
  for (let second = 0; second < 60; second++) {
    await browser.settle();
    for (const tab of browser.tabs) serve(tab);
    await browser.second();
  }
  await browser.settle();
  const applied = authority.decided.flatMap(({ args }) => args.title ?? []);
  for (const tab of everyTab) {
    const own = applied.filter((text) => tab.made.includes(text));
    assert.deepEqual(
      own,
      tab.made.slice(0, browser.tabs.includes(tab) ? undefined : own.length),
      "law 5: once, in order",
    );
    assert.deepEqual(tab.host.reported, []);
  }
  assert.deepEqual(
    [...safe].filter((text) => !applied.includes(text)),
    [],
    "law 5: no stored write is lost",
  );
  for (const tab of browser.tabs) {
    const shown = [tab.all.get().data.map(({ value }) => value), tab.db.writes.get(), tab.world.deadLetters];
    assert.deepEqual(
      shown,
      [[...authority.rows.values()], { queued: [], stored: 0, failed: [], dead: [] }, []],
      "law 7",
    );
  }
  assert.equal(browser.tabs.flatMap(({ host }) => host.open("v1/stream")).length, 1);
}
