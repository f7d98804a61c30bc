import assert from "node:assert/strict";
import { test } from "node:test";
import { pager } from "../../compiled/runtime/features/windows/pager.js";
import { FakeBrowser } from "../support/browser.js";
import { tick } from "../support/host.js";
import {
  answer,
  COMMENTS,
  ISSUES,
  issue,
  issuesFrom,
  LABELS,
  range,
  schema,
  shown,
  spell,
  tracking,
} from "../support/tracker.js";

const firstTwo = () => tracking(["first", { n: 2 }, [ISSUES, issuesFrom(1, 3)]]);
const history = ({ seen }) => seen.map(({ state, data = [] }) => `${state} ${spell(data)}`);

/** Answers the open change of queries with the differences for each of its scopes. */
async function grow(world, ...scopes) {
  await tick();
  const { body } = world.change;
  world.change.answer(200, {});
  for (const [at, [layout, rows]] of scopes.entries()) world.scope(body.first + at, rows, { ...layout, clear: [] });
  world.commit();
  await tick();
  return body;
}

test("a greater limit shows the rows so far, and replaces the query on the stream", async () => {
  const [world, two] = await firstTwo();
  two.stop();
  assert.equal(spell(world.db.query.first({ n: 4 }).get().data), "1 2", "even before it has a subscriber");
  const four = world.watch("first", { n: 4 });
  await tick();
  world.commit([{ put: [issue(2, { title: "Meanwhile" })] }]);
  const before = four.get().data;
  assert.equal(before[1].value.title, "Meanwhile");
  const { add, drop } = await grow(world, [ISSUES, issuesFrom(4, 5)]);
  assert.deepEqual([add, drop], [[{ name: "first", args: { n: 4 }, replaces: 0 }], []]);
  assert.deepEqual(history(four), ["refreshing 1 2", "refreshing 1 2", "success 1 2 3 4"]);
  assert.ok(before.every((entry, at) => entry === four.get().data[at]));
  await world.host.advance(6000);
  assert.deepEqual([world.host.open("v1/queries"), world.db.inspect().queries.length], [[], 1]);
});

test("both limits can be held at once, and the rows shrink when the greater is let go", async () => {
  const [world, two] = await firstTwo();
  const before = two.get();
  const four = world.watch("first", { n: 4 });
  await grow(world, [ISSUES, issuesFrom(4, 5)]);
  assert.deepEqual(
    [two.get() === before, shown(four), history(world.watch("first", { n: 3 }))],
    [true, "1 2 3 4", ["success 1 2 3"]],
  );
  four.stop();
  await world.host.advance(5000);
  assert.deepEqual(world.change.body.add, [{ name: "first", args: { n: 3 }, replaces: 1 }]);
});

test("a query that is let go drops only its latest number", async () => {
  const [world, two] = await firstTwo();
  const four = world.watch("first", { n: 4 });
  await grow(world, [ISSUES, []]);
  for (const each of [two, four]) each.stop();
  await world.host.advance(5000);
  assert.deepEqual(world.change.body.drop, [1]);
  world.change.answer(200, {});
  await tick();
  assert.deepEqual(world.host.open("v1/queries"), []);
});

test("the paths grow with their query, and the entries so far stay the same objects", async () => {
  const labels = (from, to) => range(from, to).map((id) => [id, "bug"]);
  const [world, small] = await tracking([
    "first_labelled",
    { n: 200 },
    [ISSUES, issuesFrom(1, 201)],
    [LABELS, labels(1, 201)],
  ]);
  const large = world.watch("first_labelled", { n: 400 });
  const { add } = await grow(world, [ISSUES, issuesFrom(202, 401)], [LABELS, labels(202, 401)]);
  assert.deepEqual(
    add.map(({ include, replaces }) => [include, replaces]),
    [
      [undefined, 0],
      ["labels", 1],
    ],
  );
  const { data } = large.get();
  assert.deepEqual([data.length, data.every(({ included }) => included.labels.length === 1)], [400, true]);
  assert.ok(small.get().data.every((entry, at) => entry === data[at]));
});

test("the limit of an include pages too, and only parents that gain rows are new", async () => {
  const comments = [
    [7, 1, ""],
    [8, 1, ""],
    [9, 2, ""],
  ];
  const [world, one] = await tracking(["threads", { n: 1 }, [ISSUES, issuesFrom(1, 2)], [COMMENTS, comments]]);
  const before = one.get();
  const three = world.watch("threads", { n: 3 });
  assert.deepEqual([three.get().state, three.entry(1) === one.entry(1)], ["refreshing", true]);
  await grow(world, [ISSUES, []], [COMMENTS, [[6, 1, ""]]]);
  assert.deepEqual([spell(three.entry(1).included.comments), three.entry(2) === before.data[1]], ["8 7 6", true]);
  assert.equal(one.get(), before);
});

test("offline the rows stay, and the next stream resumes them before it asks for more", async () => {
  const [world] = await firstTwo();
  world.stream.end("connection reset");
  await world.host.advance(1000);
  world.stream.end("connection reset");
  const four = world.watch("first", { n: 4 });
  assert.deepEqual(history(four), ["stale 1 2"]);
  await world.host.advance(1000);
  const [{ args, tag, hashes }, ...others] = world.stream.body.queries;
  assert.deepEqual([args, tag, hashes.length, others], [{ n: 2 }, "t", 16, []]);
  await answer(world, [ISSUES, issuesFrom(1, 3)]);
  await grow(world, [ISSUES, issuesFrom(4, 5)]);
  assert.equal(history(four).at(-1), "success 1 2 3 4");
});

test("if a change of queries misses the node, the next stream asks for the greater limit", async () => {
  const [world] = await firstTwo();
  const four = world.watch("first", { n: 4 });
  await tick();
  world.change.refuse(410, "unknown_stream");
  await tick();
  const [{ args, tag, hashes }] = world.stream.body.queries;
  assert.deepEqual([args, tag, hashes.length], [{ n: 4 }, undefined, 16]);
  await answer(world, [ISSUES, issuesFrom(1, 5)]);
  assert.deepEqual(history(four), ["refreshing 1 2", "success 1 2 3 4"]);
});

test("a limit that the server refuses fails alone", async () => {
  const [world, two] = await firstTwo();
  const [huge, negative] = [1e9, -1].map((n) => world.watch("first", { n }));
  await tick();
  world.stream.event("error", { error: { code: "query_refused", message: "too large", query: 1 } });
  await tick();
  world.stream.refuse(400, "query_refused", { query: 1 });
  await tick();
  assert.deepEqual([huge.get().state, negative.get().state, shown(two)], ["failure", "failure", "1 2"]);
  assert.deepEqual(
    world.stream.body.queries.map(({ args }) => args),
    [{ n: 2 }],
  );
});

test("a following tab pages through the leader, and the disk has one copy", async () => {
  const browser = new FakeBrowser();
  const [leader, follower] = [browser.open(schema), browser.open(schema)];
  follower.world.watch("first", { n: 2 });
  await browser.settle();
  await answer(leader.world, [ISSUES, issuesFrom(1, 3)]);
  await browser.settle();
  const four = follower.world.watch("first", { n: 4 });
  await browser.settle();
  await grow(leader.world, [ISSUES, issuesFrom(4, 5)]);
  await browser.settle();
  assert.deepEqual(history(four), ["refreshing 1 2", "success 1 2 3 4"]);
  assert.deepEqual(
    browser.group.replica.scopes.map(({ rows }) => rows.size),
    [5],
  );

  for (const tab of [leader, follower]) tab.crash();
  const three = browser.open(schema).world.watch("first", { n: 3 });
  await browser.settle();
  assert.equal(history(three).at(-1), "refreshing 1 2 3");
});

test("a tab whose rows are at the leader's cursor still gets those that came since", async () => {
  const browser = new FakeBrowser();
  const leader = browser.open(schema);
  leader.world.watch("first", { n: 2 });
  await browser.settle();
  await answer(leader.world, [ISSUES, issuesFrom(1, 3)]);
  const stored = browser.group.replica;
  leader.world.stream.event("rows", { query: 0, remove: [[1]] });
  leader.world.commit([], { cursor: stored.cursor });
  browser.group.replica = stored;
  const two = browser.open(schema).world.watch("first", { n: 2 });
  await browser.settle();
  assert.equal(shown(two), "2 3");
});

test("a pager says whether there are more rows, and asks for one page at a time", async () => {
  const [world] = await firstTwo();
  const pages = pager(world.db.query.first, { n: 2 }, "n");
  const seen = [];
  pages.subscribe(({ result, hasMore, isLoadingMore }) => seen.push([spell(result.data), hasMore, isLoadingMore]));
  pages.get().loadMore();
  pages.get().loadMore();
  const { add } = await grow(world, [ISSUES, [issue(4)]]);
  pages.get().loadMore();
  assert.deepEqual(add[0].args, { n: 4 });
  assert.deepEqual(seen, [
    ["1 2", true, false],
    ["1 2", true, true],
    ["1 2 3 4", false, false],
  ]);
  assert.throws(() => pager(world.db.query.labelled, { label: "bug" }, "label"), /"label" is not a limit of labelled/);
});

test("a pager keeps its rows if the next page is refused", async () => {
  const [world] = await firstTwo();
  const pages = pager(world.db.query.first, { n: 2 }, "n");
  pages.subscribe(() => {});
  pages.get().loadMore();
  await tick();
  world.stream.event("error", { error: { code: "query_refused", message: "too large", query: 1 } });
  const { result, hasMore, failure } = pages.get();
  assert.deepEqual([spell(result.data), hasMore, failure.message], ["1 2", false, "too large"]);
});

test("a pager of an include has more while some parent does", async () => {
  const [world] = await tracking([
    "threads",
    { n: 1 },
    [ISSUES, issuesFrom(1, 2)],
    [
      COMMENTS,
      [
        [7, 2, ""],
        [8, 2, ""],
      ],
    ],
  ]);
  const pages = pager(world.db.query.threads, { n: 1 }, "n");
  pages.subscribe(() => {});
  assert.equal(pages.get().hasMore, true);
  pages.get().loadMore();
  await grow(world, [ISSUES, []], [COMMENTS, []]);
  assert.equal(pages.get().hasMore, false);
});
