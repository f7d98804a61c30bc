import assert from "node:assert/strict";
import { test } from "node:test";
import { memoryStorage } from "../../compiled/runtime/storage/memory.js";
import { FakeHost, tick } from "../support/host.js";
import { schema } from "../support/schema.js";
import { STORE_CONTRACT } from "../support/store-contract.js";
import { DOOR, showing, World } from "../support/world.js";

for (const { name, run, expected } of STORE_CONTRACT.filter(({ isForDisks }) => !isForDisks)) {
  test(`in memory, ${name}`, async () => assert.deepEqual(await run(memoryStorage()), expected));
}

const sent = ({ body }) => [body.first, ...body.writes.map(({ name }) => name)];

/** Closes the client, and starts one on the same storage whose mutations have these `changes`. */
async function reload({ db, host }, changes = {}) {
  await db.close();
  const changed = Object.entries(changes).map(([name, change]) => [name, { ...schema.mutations[name], ...change }]);
  const mutations = { ...schema.mutations, ...Object.fromEntries(changed) };
  const world = new World(host, undefined, { ...schema, mutations });
  const all = world.watch("all_items");
  await tick();
  return { world, all };
}

test("law 5: after an outage or a reload, reads catch up before anything is sent", async () => {
  const { world: before, db, host } = await showing([DOOR]);
  await before.disconnect();
  db.mutate.restock({ id: 1 });
  db.mutate.close({ id: 1 });
  await tick();
  assert.deepEqual(host.open("v1/mutate"), []);
  const { world, all } = await reload(before);
  assert.deepEqual([host.open("v1/mutate"), all.summary()], [[], ["Door pending"]]);
  world.commit([], { settled: 0 });
  await tick();
  assert.deepEqual(sent(world.post), [1, "restock", "close"]);
});

test("a node that cannot stream is still sent writes", async () => {
  const { world, db, host } = await showing([DOOR]);
  await world.disconnect();
  db.mutate.restock({ id: 1 });
  world.stream.refuse(503, "unavailable");
  await host.advance(0);
  assert.deepEqual(sent(world.post), [1, "restock"]);
});

test("law 5: a write keeps the contract that it was made under, also when retried", async () => {
  const first = await showing([DOOR]);
  first.db.mutate.rename({ id: 1, title: "Gate" });
  first.db.mutate.restock({ id: 1 });
  const { world, all } = await reload(first, { rename: { contract: "new" }, restock: { kind: "request" } });
  assert.deepEqual(all.summary(), ["Door pending"]);
  world.commit([], { settled: 0 });
  await tick();
  assert.deepEqual(sent(world.post), [1, "rename", "restock"]);
  const [original] = world.post.body.writes;
  assert.notEqual(original.contract, "new");
  world.post.answer(200, { settled: 2 });
  world.commit([], { settled: 2, refusals: [{ n: 1, sqlstate: "SY001", message: "the contract has changed" }] });
  const [{ id, args, failure }] = world.deadLetters;
  assert.deepEqual([args.title, failure.code], ["Gate", "contract_changed"]);
  world.db.writes.retry(id);
  await tick();
  assert.deepEqual([world.post.body.first, world.post.body.writes], [3, [original]]);
  world.commit([], { settled: 3, refusals: [{ n: 3, sqlstate: "SY001", message: "the contract has changed" }] });
  assert.deepEqual([world.deadLetters.length, world.db.status.get().reload], [2, false]);
});

test("law 1: a write from a supported contract is predicted with the present parameters", async () => {
  const first = await showing([DOOR]);
  first.db.mutate.close({ id: 1 });
  const close = { ...schema.mutations.restock, contract: "new", supports: [schema.mutations.close.contract] };
  const { all } = await reload(first, { close });
  assert.deepEqual([all.summary(), all.entry(1).value.count], [["Door saving"], 2]);
});

test("law 5: a write that applied before its contract changed is no dead letter", async () => {
  const first = await showing([DOOR]);
  first.db.mutate.rename({ id: 1, title: "Gate" });
  first.db.mutate.restock({ id: 1 });
  const { world } = await reload(first, { rename: { contract: "new" } });
  world.commit([], { settled: 1 });
  await tick();
  assert.deepEqual([sent(world.post), world.deadLetters], [[2, "restock"], []]);
});

test("a closed tab's increment shows at once if the rows are known to lack it", async () => {
  const first = await showing([DOOR]);
  first.db.mutate.restock({ id: 1 });
  await first.db.close();
  const closed = await first.host.storage.open("ana");
  const store = { ...closed, queue: undefined, onOrphan: (adopt) => adopt(closed.queue) };
  first.host.storage = { open: async () => store };
  const { all } = await reload(first);
  assert.equal(all.entry(1).value.count, 2);
});

test("law 5: the writes of a closed tab keep its name and numbers, behind this tab's own", async () => {
  const [host, store] = [new FakeHost(), await memoryStorage().open("ana")];
  let adopt;
  store.onOrphan = (listener) => {
    adopt = listener;
  };
  host.storage = { open: async () => store };
  const { world, db, all } = await showing([DOOR], host);
  db.mutate.restock({ id: 1 });
  await tick();
  const [theirs] = store.queue.records;
  adopt({ client: "closed tab", settled: 7, records: [theirs, { ...theirs, id: 2 }] });
  db.mutate.rename({ id: 1, title: "Gate" });
  world.post.answer(200, { settled: 1 });
  await tick();
  // The rows may have the closed tab's increments already.
  assert.deepEqual([all.entry(1).value.count, host.open("v1/mutate")], [2, []]);
  world.commit([], { settled: 1 });
  await tick();
  assert.deepEqual([world.stream.body.client, host.open("v1/mutate")], ["closed tab", []]);
  world.commit([], { settled: 8 });
  await tick();
  assert.deepEqual([world.post.body.client, ...sent(world.post)], ["closed tab", 9, "restock", "rename"]);
});
