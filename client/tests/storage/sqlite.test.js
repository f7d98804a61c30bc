import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { keyValueStorage, sqliteStorage } from "../../compiled/runtime/adapters/storage/index.js";
import { DRIVERS, sqliteFile } from "../support/sqlite.js";
import { STORE_CONTRACT } from "../support/store-contract.js";

for (const [driver, open] of Object.entries(DRIVERS)) {
  for (const { name, run, expected } of STORE_CONTRACT) {
    test(`in SQLite with the ${driver} driver, ${name}`, async (t) => {
      assert.deepEqual(await run(sqliteStorage(open(t, sqliteFile())).at("server")), expected);
    });
  }
}

const queueOf = (...ids) => ({ client: "c", settled: 0, records: ids.map((id) => ({ id, json: `secret ${id}` })) });
const storedIds = async (storage) => (await storage.open("ana")).queue?.records.map(({ id }) => id);

test("law 5: a client that opens the file fences the one before it", async (t) => {
  const file = sqliteFile();
  const [first, second] = [1, 2].map(() => sqliteStorage(DRIVERS.synchronous(t, file)).at("server"));
  const old = await first.open("ana");
  await old.saveQueue(queueOf(1), []);
  await second.open("ana");
  await assert.rejects(old.saveQueue(queueOf(2), []), /another client has opened/);
  assert.deepEqual(await storedIds(second), [1]);
});

test("a save that fails halfway stores nothing, and the next one works", async (t) => {
  const run = DRIVERS.asynchronous(t, sqliteFile());
  const isDoomed = (params) => params.some((param) => param.includes("secret 900"));
  const storage = sqliteStorage((sql, params) => (isDoomed(params) ? run("SELECT missing", []) : run(sql, params))).at(
    "server",
  );
  const store = await storage.open("ana");
  await assert.rejects(store.saveQueue(queueOf(...Array(1000).keys()), []), /no such column/);
  await store.saveQueue(queueOf(1), []);
  assert.deepEqual(await storedIds(storage), [1]);
});

test("servers are apart, and a wipe leaves none of the user's bytes in the file", async (t) => {
  const file = sqliteFile();
  const given = sqliteStorage(DRIVERS.synchronous(t, file));
  await (await given.at("server").open("ana")).saveQueue(queueOf(...Array(500).keys()), []);
  assert.equal(await storedIds(given.at("another")), undefined);
  assert.match(readFileSync(file, "latin1"), /secret/);
  await given.at("server").wipe("ana");
  assert.doesNotMatch(readFileSync(file, "latin1"), /secret/);
});

test("a file of a newer format is left alone", async (t) => {
  const run = DRIVERS.synchronous(t, sqliteFile());
  const storage = sqliteStorage(run).at("server");
  await storage.open("ana");
  run("UPDATE ship_sync SET value = '2' WHERE key = 'format/'", []);
  await assert.rejects(storage.open("ana"), /format 2, which is newer/);
});

test("what is not a driver or a store is refused at once", () => {
  assert.throws(() => sqliteStorage({}), /expected a function/);
  assert.throws(() => keyValueStorage({}), /read and write/);
});
