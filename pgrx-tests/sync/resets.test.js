// Commands that change rows with no row event.
import assert from "node:assert/strict";
import { test } from "node:test";
import { CREWS, published } from "../fixtures/index.js";
import { world } from "../harness/index.js";

const READINGS = `
  CREATE TABLE readings (id int PRIMARY KEY, level int NOT NULL);
  INSERT INTO readings VALUES (1, 1), (11, 2);
  ${published("readings")}`;

const PARTITIONED = `
  CREATE TABLE readings (id int PRIMARY KEY, level int NOT NULL) PARTITION BY RANGE (id);
  CREATE TABLE low PARTITION OF readings FOR VALUES FROM (0) TO (10);
  CREATE TABLE middle PARTITION OF readings FOR VALUES FROM (10) TO (20);
  CREATE TABLE high (level int NOT NULL, id int NOT NULL);
  INSERT INTO readings VALUES (1, 1), (11, 2);
  INSERT INTO high VALUES (3, 21);
  ${published("readings")}`;
const ATTACH = "ALTER TABLE readings ATTACH PARTITION high FOR VALUES FROM (20) TO (30)";

/** Each step is a transaction, and the levels that it leaves. All start from levels 1 and 2. */
const CASES = {
  "TRUNCATE then INSERT": [READINGS, ["TRUNCATE readings; INSERT INTO readings VALUES (2, 7)", [7]]],
  "INSERT, TRUNCATE, INSERT at the same ctid": [
    READINGS,
    [
      "INSERT INTO readings VALUES (3, 3); TRUNCATE readings; INSERT INTO readings VALUES (4, 4), (5, 5), (6, 6)",
      [4, 5, 6],
    ],
  ],
  "a rewrite by ALTER COLUMN USING": [READINGS, ["ALTER TABLE readings ALTER level TYPE int USING level * 3", [3, 6]]],
  "a rewrite between two updates": [
    READINGS,
    [
      "UPDATE readings SET level = level + 1; CLUSTER readings USING readings_pkey; UPDATE readings SET level = level * 2",
      [4, 6],
    ],
  ],
  "a write under DISABLE TRIGGER ALL": [
    READINGS,
    [
      "ALTER TABLE readings DISABLE TRIGGER ALL; UPDATE readings SET level = level + 4; ALTER TABLE readings ENABLE TRIGGER ALL",
      [5, 6],
    ],
    ["SET LOCAL session_replication_role = replica; UPDATE readings SET level = level + 1", [6, 7]],
  ],
  "truncating a partition": [PARTITIONED, ["TRUNCATE low; INSERT INTO low VALUES (2, 7)", [2, 7]]],
  "attaching a partition with another column order": [
    PARTITIONED,
    [ATTACH, [1, 2, 3]],
    ["UPDATE high SET level = 4", [1, 2, 4]],
    ["UPDATE readings SET id = 22, level = 5 WHERE id = 1", [2, 4, 5]],
    ["TRUNCATE high", [2]],
  ],
  "detaching a partition": [
    PARTITIONED,
    ["ALTER TABLE readings DETACH PARTITION low", [2]],
    ["INSERT INTO low VALUES (2, 9); UPDATE readings SET level = 3", [3]],
  ],
  "dropping a partition": [PARTITIONED, ["DROP TABLE low", [2]]],
  "truncating a partition made after the declaration": [
    PARTITIONED,
    [
      "CREATE TABLE late PARTITION OF readings FOR VALUES FROM (30) TO (40); INSERT INTO late VALUES (31, 8)",
      [1, 2, 8],
    ],
    ["TRUNCATE late", [1, 2]],
  ],
};

for (const [name, [schema, ...steps]] of Object.entries(CASES)) {
  test(`online and offline clients follow ${name}, with no state between`, async (t) => {
    const { sql, subscribe, settle } = await world(t, { schema });
    const online = await subscribe("ana", ["all_readings"]);
    const offline = await subscribe("ben", ["all_readings"]);
    const [onlineSaw, offlineSaw] = [online, offline].map((client) => client.watch(() => client.column("level")));

    for (const [statements] of steps) {
      offline.leave();
      await sql(statements);
      await settle(online, await offline.connect());
    }
    const states = [[1, 2], ...steps.map(([, levels]) => levels)];
    assert.deepEqual(onlineSaw, states);
    assert.deepEqual(offlineSaw, states);
  });
}

test("writes made while triggers stay disabled arrive by the time they are enabled", async (t) => {
  const { sql, subscribe, settle } = await world(t, { schema: READINGS });
  const ana = await subscribe("ana", ["all_readings"]);
  await sql("ALTER TABLE readings DISABLE TRIGGER ALL");
  await sql("DELETE FROM readings WHERE id = 1");
  await sql("ALTER TABLE readings ENABLE TRIGGER ALL");
  await settle(ana);
  assert.deepEqual(ana.column("level"), [2]);
});

test("truncating the members list empties every replica", async (t) => {
  const { sql, subscribe, settle } = await world(t, { schema: CREWS });
  const ana = await subscribe("ana", ["my_items"]);
  await sql("TRUNCATE crew_members");
  await settle(ana);
  assert.deepEqual(ana.rows(), []);
});
