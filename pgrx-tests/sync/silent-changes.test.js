// DDL that changes what Postgres returns, with no rewrite of the table, or with no event at all.
import assert from "node:assert/strict";
import { test } from "node:test";
import { published } from "../fixtures/index.js";
import { closeGate } from "../fixtures/ledger.js";
import { world } from "../harness/index.js";

test("subscribers follow a change to any type inside a column", async (t) => {
  const schema = `
    CREATE TYPE mood AS ENUM ('glad');
    CREATE TYPE inner_part AS (mood mood);
    CREATE DOMAIN parts AS inner_part[];
    CREATE TABLE addresses (street text);
    CREATE TYPE outer_part AS (parts parts, address addresses, count int);
    CREATE TYPE moods AS RANGE (subtype = mood);
    CREATE TABLE things (id int PRIMARY KEY, whole outer_part, span moods_multirange);
    INSERT INTO things VALUES (1, (ARRAY[ROW('glad')::inner_part], ROW('Quay'), 1), '{[glad,glad]}');
    ${published("things")}`;
  const { sql, subscribe, settle } = await world(t, { schema });
  const ana = await subscribe("ana", ["all_things"]);
  const seen = ana.watch(() => ana.rows());
  const changes = [
    "ALTER TYPE outer_part ADD ATTRIBUTE extra text",
    "ALTER TYPE outer_part DROP ATTRIBUTE count",
    "ALTER TYPE inner_part ADD ATTRIBUTE weight int",
    "ALTER TYPE mood RENAME VALUE 'glad' TO 'happy'",
    "ALTER TABLE addresses ADD city text",
    "ALTER TABLE addresses DROP street",
  ];
  for (const change of changes) {
    ana.leave();
    await sql(change);
    await settle(await ana.connect());
  }
  assert.equal(seen.length, 1 + changes.length);
});

const READINGS = `
  CREATE TABLE readings (id int PRIMARY KEY) PARTITION BY RANGE (id);
  CREATE TABLE low PARTITION OF readings FOR VALUES FROM (0) TO (10);
  CREATE TABLE high PARTITION OF readings FOR VALUES FROM (10) TO (20);
  INSERT INTO readings VALUES (1), (11);
  ${published("readings")}`;

/** Leaves `high` half detached. Another transaction must be using the table. */
async function interruptDetach({ sql, database, session }) {
  const migration = await session();
  const detached = migration.sql("ALTER TABLE readings DETACH PARTITION high CONCURRENTLY").catch((error) => error);
  await database.reaches("SELECT bool_or(inhdetachpending) FROM pg_inherits");
  await sql("SELECT pg_cancel_backend($1)", [migration.client.processID]);
  assert.equal((await detached).code, "57014");
}

test("a plan that was made in a snapshot from before a DETACH PARTITION is not used again", async (t) => {
  const schema = `${READINGS}
    CREATE FUNCTION gate() RETURNS void LANGUAGE sql SET lock_timeout = 0 AS 'SELECT pg_advisory_xact_lock_shared(7)';`;
  const made = await world(t, { schema, env: { SHIP_PRE_REQUEST: "gate", SHIP_JOIN_CONNECTIONS: "1" } });
  await (await made.session()).sql("BEGIN; TABLE readings");
  const gate = await closeGate(made);
  const subscribed = made.subscribe("ana", ["all_readings"]);
  await gate.reached();
  await interruptDetach(made);
  await gate.open();
  assert.deepEqual((await subscribed).column("id"), [1]);
});

test("an interrupted DETACH PARTITION CONCURRENTLY takes the partition's rows, also those of a late writer", async (t) => {
  const made = await world(t, { schema: READINGS });
  const { session, subscribe, settle } = made;
  const [ana, writer] = [await subscribe("ana", ["all_readings"]), await session()];
  await writer.sql("BEGIN; INSERT INTO readings VALUES (12), (2)");
  await interruptDetach(made);

  for (const [step, ids] of [
    ["SELECT", [1]],
    ["COMMIT", [1, 2]],
    ["INSERT INTO high VALUES (13)", [1, 2]],
    ["ALTER TABLE readings DETACH PARTITION high FINALIZE", [1, 2]],
    ["ALTER TABLE readings ATTACH PARTITION high FOR VALUES FROM (10) TO (20)", [1, 11, 12, 13, 2]],
  ]) {
    await writer.sql(step);
    await settle(ana);
    assert.deepEqual(ana.column("id"), ids, step);
  }
});

test("a generated column syncs, whether this Postgres stores it or computes it as it is read", async (t) => {
  const { sql, value, subscribe, settle } = await world(t);
  const isVirtual = await value("SELECT current_setting('server_version_num')::int >= 180000");
  const kind = isVirtual ? "" : "STORED";
  await sql(`
    CREATE TABLE lines (
      id int PRIMARY KEY, name text, total int, count int,
      price int GENERATED ALWAYS AS (total / count) ${kind}, shout text GENERATED ALWAYS AS (upper(name)) ${kind});
    INSERT INTO lines VALUES (1, 'nut', 10, 2);
    ${published("lines")}
    CREATE FUNCTION dear_lines() RETURNS SETOF lines STABLE BEGIN ATOMIC SELECT l FROM lines l WHERE price > 5; END;
    SELECT ship.live('dear_lines');`);
  const ana = await subscribe("ana", ["all_lines", "dear_lines"]);
  await sql("INSERT INTO lines VALUES (2, NULL, 1, 1); UPDATE lines SET count = 1, name = 'bolt' WHERE id = 1");
  await settle(ana);
  assert.deepEqual(ana.rows("dear_lines"), [{ id: 1, name: "bolt", total: 10, count: 1, price: 10, shout: "BOLT" }]);
  if (!isVirtual) return;

  await sql("ALTER TABLE lines ALTER price SET EXPRESSION AS (10 * total / count)");
  await settle(ana);
  assert.deepEqual(ana.column("price"), [10, 100]);
  // Postgres stores this row, and fails only whoever reads it.
  await sql("INSERT INTO lines VALUES (3, 'none', 1, 0); DELETE FROM lines WHERE id = 3");
  await settle(ana);
});
