import assert from "node:assert/strict";
import { test } from "node:test";
import { hydrate, snapshot } from "../../compiled/runtime/features/first-paint.js";
import { FakeBrowser } from "../support/browser.js";
import { tick } from "../support/host.js";
import { answer, ISSUES, issue, LABELS, RANKED, ranked, schema, shown, spell, tracking } from "../support/tracker.js";
import { World } from "../support/world.js";

const RESULT = [RANKED, [ranked(issue(1), 20), ranked(issue(2), 10)], "current"];
const SEARCH = ["search", { n: 5 }, RESULT];

function send(world, state, changes = [], more = {}, queries = [0]) {
  for (const query of queries) world.stream.event("state", { query, state });
  world.commit(changes, more);
}

test("a result is in the order of its ranks, which its entries neither have nor change by", async () => {
  const [world, search] = await tracking(SEARCH);
  const [two, one] = search.get().data;
  assert.deepEqual([search.get().state, two.value], ["success", { id: 2, title: "#2", status: "open", rank: 20 }]);
  send(world, "refreshing");
  assert.deepEqual([search.get().state, shown(search)], ["refreshing", "2 1"]);
  send(world, "current", [{ put: [ranked(issue(1), 5), ranked(issue(3), 7)] }, { remove: [["[2]"]] }]);
  assert.deepEqual([search.get().state, shown(search), search.entry(1) === one], ["success", "1 3", true]);
});

test("a stream's first commit does not make a result current", async () => {
  const [world, search] = await tracking(SEARCH);
  await world.disconnect();
  world.commit([], { settled: 0 });
  assert.equal(search.get().state, "refreshing");
  send(world, "current");
  assert.equal(search.get().state, "success");
});

test("pending edits and deletes show on a result and on its repeats, but it is the base of nothing else", async () => {
  const rows = [...RESULT[1], ranked(issue(1), 30, "#2")];
  const [{ db }, search, all] = await tracking(
    ["search", { n: 5 }, [RANKED, rows, "current"]],
    ["all", {}, [ISSUES, []]],
  );
  db.mutate.edit({ id: 1, title: "Renamed" });
  db.mutate.ask_remove({ id: 2 });
  db.mutate.add({ id: 3, rank: 0 });
  assert.deepEqual([shown(search), shown(all)], ["2:leaving 1:saving 1:saving", "3:saving"]);
});

test("a confirmed write stays on a result that is older, and is not applied to a newer one again", async () => {
  const [world, search] = await tracking(SEARCH);
  world.db.mutate.bump({ id: 1 });
  world.db.mutate.remove({ id: 2 });
  const from = search.seen.length - 1;
  await tick();
  send(world, "refreshing", [], { settled: 2 });
  send(world, "refreshing", [{ put: [ranked(issue(1, { title: "Older" }), 20)] }]);
  send(world, "refreshing", [{ put: [ranked(issue(1, { title: "Older", rank: 11 }), 20)] }, { remove: [["[2]"]] }]);
  const seen = search.seen
    .slice(from)
    .map(({ data }) => data.map(({ value, state }) => `${value.title} ${value.rank} ${state}`));
  assert.deepEqual(seen, [["#1 11 saving"], ["#1 11 saving"], ["Older 11 saving"], ["Older 11 confirmed"]]);
});

test("a current result has the last word on a confirmed write", async () => {
  const [world, search] = await tracking(SEARCH);
  world.db.mutate.edit({ id: 1, title: "Mine" });
  await tick();
  send(world, "refreshing", [], { settled: 1 });
  send(world, "current");
  assert.deepEqual([shown(search), search.entry(1).value.title], ["2 1", "#1"]);
});

test("included rows of a result show writes too, until the result has them", async () => {
  const [world, search] = await tracking(["search_labelled", {}, RESULT, [LABELS, [[1, "bug"]], "current"]]);
  const labels = () => search.entry(1).included.labels.map(({ state, value }) => `${value.label} ${state}`);
  world.db.mutate.label({ issue: 1, label: "api" });
  await tick();
  send(world, "refreshing", [], { settled: 1 }, [0, 1]);
  assert.deepEqual(labels(), ["api saving", "bug confirmed"]);
  send(world, "current", [{ query: 1, put: [[1, "api"]] }], {}, [0, 1]);
  assert.deepEqual(labels(), ["api confirmed", "bug confirmed"]);
});

test("law 6: a withdrawn result leaves every tab and the disk, and a tab that opens hears the state", async () => {
  const browser = new FakeBrowser();
  const leader = browser.open(schema);
  const watched = [leader.world.watch("search", { n: 5 })];
  await browser.settle();
  await answer(leader.world, RESULT);
  watched.push(browser.open(schema).world.watch("search", { n: 5 }));
  await browser.settle();
  const states = () => watched.map(({ get }) => `${get().state} ${spell(get().data ?? [])}`);
  assert.deepEqual(states(), ["success 2 1", "success 2 1"]);
  leader.db.mutate.edit({ id: 1, title: "Mine" });
  send(leader.world, "withdrawn");
  await browser.settle();
  assert.deepEqual(states(), ["loading ", "loading "]);
  assert.deepEqual(
    browser.group.replica.scopes.flatMap(({ rows }) => [...rows.values()].flatMap(({ cells }) => cells ?? [])),
    [],
  );
  leader.world.scope(0, [ranked(issue(2), 1)], RANKED);
  send(leader.world, "current");
  await browser.settle();
  assert.deepEqual(states(), ["success 2", "success 2"]);
});

test("a first paint waits for the result, and the browser starts from it", async () => {
  const server = new World(undefined, undefined, schema);
  let text;
  snapshot(server.db, [server.db.query.search({ n: 5 })]).then((made) => (text = made));
  await answer(server);
  await server.host.advance(10);
  assert.equal(text, undefined);
  server.scope(0, RESULT[1], RANKED);
  send(server, "current");
  await server.host.advance(10);
  const { db } = new World(undefined, undefined, schema, { snapshot: hydrate(text) });
  const { state, data } = db.query.search({ n: 5 }).get();
  assert.deepEqual([state, spell(data)], ["success", "2 1"]);
});

test("a query that sorts text takes its order from the server if the server reruns it", async () => {
  const [world, sorted] = await tracking(["by_title", {}, [ISSUES, [issue(2), issue(1)]]]);
  assert.equal(shown(sorted), "1 2");
  world.scope(0, RESULT[1], RANKED);
  send(world, "current");
  assert.deepEqual([shown(sorted), Object.keys(sorted.entry(1).value)], ["2 1", ISSUES.columns]);
  world.scope(0, [issue(2), issue(1)], ISSUES);
  world.commit();
  world.db.mutate.add({ id: 0, rank: 0 });
  assert.deepEqual([sorted.get().state, shown(sorted)], ["success", "0:saving 1 2"]);
});
