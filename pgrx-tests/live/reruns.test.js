// What a node sends of a refreshed query, and when.
import assert from "node:assert/strict";
import { test } from "node:test";
import { HELPDESK, live } from "../fixtures/helpdesk.js";
import { absentStandby, commitInvisibly } from "../fixtures/invisible.js";
import { closeGate, LEDGER, reruns } from "../fixtures/ledger.js";
import { assertNeverSent, orderedOracle, tokenFor, world } from "../harness/index.js";

const MANY = `${LEDGER} INSERT INTO entries SELECT n, 'north', 'entry', n * 10 FROM generate_series(10, 309) n;`;

/** Each frame that changes them adds the first query's state and notes. */
const history = (subscriber) =>
  subscriber.watch(() => [subscriber.scope().state, ...subscriber.column("note")].join(" "));

/** How many rows were put and removed while `work` ran and the subscriber settled. */
async function traffic({ settle }, subscriber, work) {
  const counts = { put: 0, remove: 0 };
  subscriber.replica.onEvent = (_scope, _event, { put = [], remove = [] }) => {
    counts.put += put.length;
    counts.remove += remove.length;
  };
  await work();
  await settle(subscriber);
  return counts;
}

test("a client's own write is refreshing in the frame of its receipt, until a result has it", async (t) => {
  const schema = `${LEDGER}
    CREATE FUNCTION annotate(entry int, words text) RETURNS void
      BEGIN ATOMIC UPDATE entries SET note = words WHERE id = entry; END;
    SELECT ship.mutation('annotate');`;
  const made = await world(t, { schema });
  const ana = await made.subscribe("ana", ["gated"]);
  await ana.current();
  const seen = ana.watch(() => [ana.replica.settled, ana.scope().state, ana.rows()[0].note].join(" "));
  const gate = await closeGate(made);
  await ana.mutate("annotate", { entry: 1, words: "first" });
  await gate.reached();
  await ana.mutate("annotate", { entry: 1, words: "second" });
  await gate.open();
  await ana.current();
  assert.deepEqual(seen, [
    "0 current rent",
    "1 refreshing rent",
    "2 refreshing rent",
    "2 refreshing first",
    "2 current second",
  ]);
});

test("only differences travel: after a write, to a greater limit, and to a client that returns", async (t) => {
  const made = await world(t, { schema: MANY });
  const { sql, database, fanout } = made;
  const page = (n) => ({ name: "ranked", args: { n } });
  const ana = await made.subscribe("ana", [page(200)]);
  await ana.current();

  await fanout.restart();
  assert.deepEqual(await traffic(made, ana, () => ana.connect()), { put: 0, remove: 0 });
  ana.leave();
  await sql("UPDATE entries SET note = 'edited' WHERE id = 50");
  const { put } = await traffic(made, ana, () => ana.connect());
  assert.ok(put > 0 && put < 60, `${put} rows`);
  assert.equal(ana.starts.at(-1), "hashes");

  const after = (statement) => traffic(made, ana, () => sql(statement));
  assert.deepEqual(await after("UPDATE entries SET amount = 5 WHERE id = 100"), { put: 1, remove: 0 });
  assert.deepEqual(await after("INSERT INTO entries VALUES (4, 'north', 'new', 505)"), { put: 1, remove: 1 });
  const lengths = ana.watch(() => ana.rows().length);
  assert.deepEqual(await traffic(made, ana, () => ana.change([{ ...page(230), replaces: 0 }])), { put: 30, remove: 0 });
  await ana.change([{ ...page(240), replaces: 1 }]);
  await ana.change([{ ...page(250), replaces: 2 }]);
  assert.deepEqual(await ana.current(), await orderedOracle(database, "ana", page(250)));
  assert.deepEqual(lengths, lengths.toSorted());
});

test("a replay of a refreshed query is refused, since no commit tells what its result became", async (t) => {
  const { subscribe, fanout } = await world(t, { schema: LEDGER });
  const ana = await subscribe("ana", ["ranked"]);
  await ana.current();
  const query = new URLSearchParams({
    after: ana.replica.cursor,
    queries: JSON.stringify(ana.replica.resumeQueries({ withHashes: true })),
  });
  const { json } = await fanout.request("GET", `/v1/deltas?${query}`, { token: tokenFor("ana") });
  assert.equal(json.error.code, "cursor_expired");
});

test("users with the same access share each rerun, and a newcomer needs none", async (t) => {
  const { sql, subscribe, settle, fanout } = await world(t, { schema: LEDGER });
  const ana = await subscribe("ana", ["ranked"]);
  await ana.current();
  const bo = await subscribe("bo", ["ranked"]);
  assert.equal(bo.scope().state, "current");
  assert.equal(await reruns(fanout), 1);
  const cy = await subscribe("cy", ["ranked"]);
  await cy.current();
  await sql("UPDATE entries SET amount = 99 WHERE id = 1");
  await settle(ana, bo, cy);
  assert.equal(await reruns(fanout), 3);
  assertNeverSent(cy, "fuel", "refreshing");

  ana.leave();
  await sql("UPDATE entries SET amount = 0 WHERE id = 1");
  await settle(bo);
});

test("a query and its include come in one frame, though another user has only the query", async (t) => {
  const search = live(
    "search()",
    "SETOF tickets",
    "SELECT * FROM tickets WHERE title ILIKE '%r%'",
    "include => '{replies}'",
  );
  const { subscribe } = await world(t, { schema: `${HELPDESK} INSERT INTO members VALUES ('north', 'di'); ${search}` });
  await (await subscribe("ana", ["search"])).current();
  const di = await subscribe("di", []);
  const seen = di.watch(() => di.replica.scopes.flatMap((scope) => scope.rows()).length);
  await di.change([{ name: "search" }, { name: "search", include: "replies" }]);
  await di.current();
  assert.deepEqual(seen, [0, 6]);
});

for (const [loss, statement] of [
  ["a membership ends", "DELETE FROM members WHERE user_id = 'ana'"],
  ["a row leaves the team", "UPDATE entries SET team = 'south' WHERE id = 1"],
]) {
  test(`when ${loss} during a rerun, the result is withdrawn and that rerun is never sent`, async (t) => {
    const made = await world(t, { schema: LEDGER });
    const ana = await made.subscribe("ana", ["gated"]);
    await ana.current();
    const [seen, gate] = [history(ana), await closeGate(made)];
    await made.sql("UPDATE entries SET note = 'read in time' WHERE id = 1");
    await gate.reached();
    await ana.until(() => ana.scope().state === "refreshing");
    await made.sql(`${statement}; UPDATE entries SET note = 'written with it' WHERE id = 1`);
    await ana.until(() => ana.scope().state === "withdrawn");
    await gate.open();
    await made.settle(ana);
    assert.deepEqual(seen.slice(0, 3), ["current fuel rent", "refreshing fuel rent", "withdrawn"]);
    assertNeverSent(ana, "read in time", "written with it");
  });
}

test("the rows of a query that is being replaced are withdrawn too", async (t) => {
  const made = await world(t, { schema: LEDGER });
  const ana = await made.subscribe("ana", ["gated"]);
  await ana.current();
  const gate = await closeGate(made);
  await ana.change([{ name: "gated", args: { seconds: 0.001 }, replaces: 0 }]);
  await gate.reached();
  assert.equal(ana.rows().length, 2);
  await made.sql("UPDATE entries SET team = 'south' WHERE id = 1");
  await ana.until(() => ana.rows().length === 0);
  await gate.open();
  await made.settle(ana);
});

test("a user who gains access during every rerun still gets results", async (t) => {
  const made = await world(t, { schema: LEDGER });
  const ana = await made.subscribe("ana", ["gated"]);
  await ana.current();
  const gate = await closeGate(made);
  await made.sql("UPDATE entries SET amount = 0 WHERE id = 1");
  for (let round = 0; round < 3; round++) {
    await gate.reached();
    await made.sql(`INSERT INTO members VALUES ('team ${round}', 'ana');
      UPDATE entries SET amount = ${round + 1} WHERE id = 1`);
    await ana.mutate("a write whose receipt follows the new grant");
    await gate.pass();
    await ana.until(() => ana.scope().ordered()[0].amount === round);
    assert.equal(ana.scope().state, "refreshing");
  }
  await gate.open();
  await made.settle(ana);
  assertNeverSent(ana, "withdrawn");
});

test("a grant that is renewed with no change sends nothing and runs nothing", async (t) => {
  const { sql, subscribe, settle, fanout } = await world(t, { schema: LEDGER });
  const ana = await subscribe("ana", ["ranked"]);
  await ana.current();
  await sql("DELETE FROM members WHERE user_id = 'ana'; INSERT INTO members VALUES ('north', 'ana')");
  await settle(ana);
  assert.equal(await fanout.metric("ship_joins_total"), 2);
  assert.equal(await reruns(fanout), 1);
  assertNeverSent(ana, "withdrawn", "refreshing");
});

test("a snapshot that sees a later commit and misses an earlier one gives no result", async (t) => {
  const made = await world(t, { schema: LEDGER, settings: absentStandby });
  const ana = await made.subscribe("ana", ["ranked"]);
  await ana.current();
  const seen = history(ana);
  const reveal = await commitInvisibly(made, "UPDATE entries SET note = 'earlier' WHERE id = 1");
  await made.sql("UPDATE entries SET note = 'later' WHERE id = 2");
  const bo = await made.subscribe("bo", ["ranked"]);
  const before = await reruns(made.fanout);
  while ((await reruns(made.fanout)) < before + 3) await ana.mutate("a write that lets time pass");
  assert.deepEqual(bo.rows(), []);
  assert.equal(await made.fanout.metric("ship_stale_results"), 2);
  assert.ok((await made.fanout.metric("ship_result_age_seconds")) > 0);

  await reveal();
  await made.settle(ana, bo);
  assert.deepEqual(seen, ["current fuel rent", "refreshing fuel rent", "current earlier later"]);
  assert.equal(await made.fanout.metric("ship_result_age_seconds"), 0);
});

test("under constant writes and changes of access, results keep coming, whole, in order and to their own", async (t) => {
  const made = await world(t, { schema: LEDGER });
  const [ana, bo] = [await made.subscribe("ana", ["ranked"]), await made.subscribe("bo", ["ranked"])];
  const north = (subscriber) => subscriber.rows().filter(({ team }) => team === "north");
  await made.settle(ana, bo);
  const amounts = [ana, bo].map((subscriber) => subscriber.watch(() => north(subscriber).map(({ amount }) => amount)));
  let isDone = false;
  const repeat = async (...statements) => {
    for (let count = 0; !isDone; count++) await made.sql(statements[count % statements.length]);
  };
  const writers = [
    repeat("UPDATE entries SET amount = amount + 1 WHERE team = 'north'"),
    repeat(
      "INSERT INTO members VALUES ('south', 'ana')",
      "SELECT pg_sleep(0.02)",
      "DELETE FROM members WHERE (team, user_id) = ('south', 'ana')",
      "SELECT pg_sleep(0.02)",
    ),
  ];
  await bo.until(() => amounts[1].length > 100).finally(() => (isDone = true));
  await Promise.all(writers);
  await made.settle(ana, bo);
  for (const results of amounts.map((all) => all.filter((result) => result.length > 0))) {
    assert.ok(results.every(([rent, fuel]) => fuel === rent + 10));
    assert.ok(results.every(([rent], index) => index === 0 || rent >= results[index - 1][0]));
  }
  assertNeverSent(bo, "southern", "withdrawn");
});

test("a query with `every` runs with no write, and a result that has not changed sends nothing", async (t) => {
  const every = "every => '1 second'";
  const schema = `${LEDGER}
    ${live("clock()", "text", "SELECT now()::text", every)}
    ${live("century()", "text", "SELECT to_char(now(), 'CC')", every)}`;
  const { subscribe } = await world(t, { schema });
  const [ana, bo] = [await subscribe("ana", ["clock"]), await subscribe("bo", ["century"])];
  await Promise.all([ana.current(), bo.current()]);
  const [times, { frames }] = [ana.watch(() => ana.rows()), bo.replica];
  await ana.until(() => times.length > 2);
  assert.equal(bo.replica.frames, frames);
});

test("a node that polls the log, since it can get no slot yet, sends results too", async (t) => {
  const { sql, session, cluster, fanout, subscribe, settle } = await world(t, { schema: LEDGER, settings: {} });
  const writer = await session(cluster.url("postgres"));
  await writer.sql("BEGIN; CREATE TABLE unrelated ()");
  await sql("SELECT pg_terminate_backend(pid) FROM pg_stat_replication");
  await fanout.process.printed(/polling the log/, "stderr");
  const ana = await subscribe("ana", ["ranked"]);
  await ana.current();
  await sql("UPDATE entries SET amount = 99 WHERE id = 1");
  await settle(ana);
});
