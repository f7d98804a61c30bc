import assert from "node:assert/strict";
import { test } from "node:test";
import { CREWS } from "../../client/tests/support/crews.js";
import { failsWith, liveWorld, loaded, valuesOf, when } from "../../client/tests/support/live.js";
import { gate } from "../../client/tests/support/proxy.js";
import { poll, secondsFromNow, tokenFor } from "../harness/index.js";

const titles = (tasks) => valuesOf(tasks).map(({ title }) => title);

test("a server mutation shows while it runs, and resolves with its result once its rows have folded", async (t) => {
  const db = (await liveWorld(t, CREWS)).connect("ana");
  const tasks = await loaded(db.query.tasks());
  const joining = db.mutate.join_crew({ crew: "Summit" });
  assert.deepEqual(db.writes.get().queued, [{ id: 1, name: "join_crew", kind: "server", args: { crew: "Summit" } }]);
  assert.equal(await joining, 2n);
  assert.deepEqual([titles(tasks), db.writes.get().queued], [["Door", "Roof", "Wall"], []]);
  assert.equal(await db.mutate.idle(), undefined);
});

test("a refused server mutation rejects with its failure, and leaves nothing to dismiss", async (t) => {
  const db = (await liveWorld(t, CREWS)).connect("ana");
  const failure = { code: "refused", sqlstate: "P0002", message: "no such crew" };
  await assert.rejects(db.mutate.join_crew({ crew: "Nobody" }), { name: "CallFailed", failure });
  await assert.rejects(db.mutate.join_crew({ crew: 1 }), { name: "InvalidArgument" });
  assert.deepEqual(db.writes.get(), { queued: [], failed: [], dead: [] });
});

test("law 5: a server mutation keeps its place, and applies once though its answer is lost", async (t) => {
  const { connect, module, proxy } = await liveWorld(t, CREWS);
  const db = connect("ana");
  const task = await loaded(db.query.task({ wanted: 1 }));
  const { opened, open } = gate();
  proxy.beforeChunk = () => opened;
  proxy.beforeAnswer = () => proxy.answers === 1 && "lose";
  db.table.tasks.update(1, { hours: module.set(10) });
  const doubling = db.mutate.double_hours();
  db.table.tasks.update(1, { hours: module.inc(1) });
  await poll(() => proxy.answers === 2, "the repeat").then(open);
  assert.deepEqual(await doubling, [{ task: 1, doubled: 20 }]);
  await when(task, ({ data }) => data.state === "confirmed");
  assert.equal(task.get().data.value.hours, 21);
});

test("offline, a server mutation and a fetch reject, and the mutation never applies", async (t) => {
  const { connect, fanout } = await liveWorld(t, CREWS);
  const [db, cold] = [connect("ana"), connect("ana")];
  const tasks = await loaded(db.query.tasks());
  await fanout.kill();
  await when(tasks, ({ state }) => state === "stale");
  for (const client of [db, cold]) await assert.rejects(client.mutate.double_hours(), failsWith("offline"));
  await assert.rejects(db.fetch.total(), failsWith("network"));
  await fanout.start();
  await when(tasks, ({ state }) => state === "success");
  await db.mutate.idle();
  assert.deepEqual([await db.fetch.total(), cold.writes.get().queued], [7n, []]);
});

test("a fetch gives typed rows under the caller's row security, or a typed failure", async (t) => {
  const { connect } = await liveWorld(t, CREWS);
  const [ana, ben, cleo] = [connect("ana"), connect("ben"), connect("cleo")];
  assert.deepEqual(await ana.fetch.longest({ most: 1 }), [{ title: "Roof", minutes: 300n }]);
  assert.deepEqual(await Promise.all([ana, ben, cleo].map((db) => db.fetch.total())), [7n, 1n, null]);
  await assert.rejects(ana.fetch.longest({ most: -1 }), failsWith("query_refused"));
  await assert.rejects(ana.fetch.longest({}), { name: "InvalidArgument" });
});

test("a fetch replaces an expired token", async (t) => {
  const { connect } = await liveWorld(t, CREWS);
  let tokens = 0;
  const db = connect("ana", { token: () => tokenFor("ana", { exp: secondsFromNow(tokens++ ? 3600 : -3600) }) });
  assert.deepEqual([await db.fetch.total(), tokens], [7n, 2]);
});
