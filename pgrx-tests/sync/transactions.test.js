// Transactions work as they did before their tables synced.
import assert from "node:assert/strict";
import { test } from "node:test";
import { CREWS, liveQueryOf, published } from "../fixtures/index.js";
import { world } from "../harness/index.js";

const PEOPLE = `
  CREATE TABLE people (id int PRIMARY KEY, name text, visits int NOT NULL DEFAULT 0) WITH (fillfactor = 50);
  INSERT INTO people SELECT n, 'before' FROM generate_series(1, 20) n;
  ${published("people")}
  SELECT ship.pii('people', 'name', 'id'), ship.history('people');
  CREATE FUNCTION visit(id int) RETURNS int LANGUAGE plpgsql AS $$
  BEGIN UPDATE people SET visits = visits + 1 WHERE people.id = visit.id; RETURN id; END $$;
  SELECT ship.mutation('visit', kind => 'server');
  ANALYZE;`;

test("SERIALIZABLE writers of different rows do not fail each other", async (t) => {
  const { sql, value, session, subscribe, settle } = await world(t, { schema: PEOPLE, settings: {} });
  const ana = await subscribe("ana", ["all_people"]);
  const writers = await Promise.all([1, 2, 3, 4].map(() => session()));
  for (const write of [
    (id) => `UPDATE people SET name = 'with a new key' WHERE id = ${id}`,
    (id) => `UPDATE people SET name = 'with its key' WHERE id = ${id}`,
    (id) => `UPDATE people SET name = repeat('more than one row of the log', 10000) WHERE id = ${id}`,
    (id) => `INSERT INTO people VALUES (${100 + id}, 'new')`,
    (id) => `DELETE FROM people WHERE id = ${id}`,
    (id) => `SELECT ship.mutate('visit', '{"id": 1${id}}', 'key ${id}')`,
  ]) {
    // Preparing writes the log while the others are still open.
    const steps = [
      () => "BEGIN ISOLATION LEVEL SERIALIZABLE; SET LOCAL enable_seqscan = off; SELECT 1",
      (id) => `${write(id)}; RESET enable_seqscan`,
      (id) => `PREPARE TRANSACTION '${id}'`,
      (id) => `COMMIT PREPARED '${id}'`,
    ];
    for (const step of steps)
      for (const [place, writer] of writers.entries())
        await writer
          .sql(step(place + 1))
          .catch((error) => assert.fail(`${write(place + 1)}, at ${step("n")}: ${error}`));
  }
  await settle(ana);
  assert.deepEqual(
    await value("SELECT array_agg(subject ORDER BY subject) FROM ship.secrets WHERE length(subject) <> 2"),
    ["101", "102", "103", "104"],
  );
  assert.deepEqual(await sql("SELECT FROM ship.log WHERE position('with its key' IN facts) > 0"), []);
  assert.equal(await value(`SELECT ship.mutate('visit', '{"id": 12}', 'key 2')`), 12);
});

test("a transaction may become read-only after it has written", async (t) => {
  const { value, session, subscribe, settle } = await world(t, { schema: PEOPLE });
  const [ana, writer] = [await subscribe("ana", ["all_people"]), await session()];
  for (const write of [
    "UPDATE people SET name = 'after' WHERE id < 3",
    "DELETE FROM people WHERE id = 1",
    "ALTER TABLE people ADD spare int; ALTER TABLE people DROP spare",
  ]) {
    await writer.sql(`BEGIN; ${write}; SET TRANSACTION READ ONLY; COMMIT`);
    await settle(ana);
  }
  assert.deepEqual(await value("SELECT array_agg(subject) FROM ship.secrets"), ["2"]);
  await writer.sql("BEGIN; UPDATE people SET visits = 1; SET TRANSACTION READ ONLY");
  await assert.rejects(writer.sql("UPDATE people SET visits = 2"), { code: "25006" });
});

test("an open migration holds up no migration of another table", async (t) => {
  const { sql, session, subscribe, settle } = await world(t, { schema: CREWS });
  const [open, other, ana] = [await session(), await session(), await subscribe("ana", ["my_stock"])];
  await open.sql(`BEGIN; ALTER TABLE items ADD due date; SELECT ship.sync('items', via => 'project_id');
    ${liveQueryOf("items", "due_items")}`);
  await other.sql(`SET lock_timeout = '2s'; ALTER TABLE stock ADD shelf text; SELECT ship.sync('stock', via => 'crew_id'); CREATE INDEX ON stock (shelf);
    ${liveQueryOf("stock", "shelved")} CREATE TABLE extras (id int PRIMARY KEY); ${published("extras")}`);
  await open.sql("COMMIT");
  await sql("UPDATE items SET due = '2027-01-01'; UPDATE stock SET on_hand = 1");
  const ben = await subscribe("ben", ["due_items", "all_extras"]);
  await settle(ana, ben);
  assert.deepEqual(ben.column("due"), ["2027-01-01", "2027-01-01"]);
});

test("two migrations that pass apart and not together do not both commit", async (t) => {
  const annotate = `CREATE FUNCTION annotate(id text, notes text) RETURNS void
    BEGIN ATOMIC UPDATE items SET notes = annotate.notes WHERE items.id = annotate.id; END;`;
  for (const order of [
    [0, 1],
    [1, 0],
  ]) {
    const { session } = await world(t, { schema: `${CREWS} UPDATE items SET notes = id; ${annotate}`, fanout: false });
    const migrations = [await session(), await session()];
    await migrations[0].sql("BEGIN; SELECT ship.mutation('annotate', kind => 'accepted')");
    await migrations[1].sql("BEGIN; SET LOCAL lock_timeout = '5s'; CREATE UNIQUE INDEX ON items (notes)");
    await migrations[order[0]].sql("COMMIT");
    await assert.rejects(migrations[order[1]].sql("COMMIT"), { message: /annotate/ });
  }
});

test("concurrent migrations capture every column that either of them needs", async (t) => {
  const schema = `
    CREATE TABLE flags (id text PRIMARY KEY, sees_a boolean, sees_b boolean);
    INSERT INTO flags VALUES ('ana', true, true);
    ${["a", "b"]
      .map(
        (name) => `
          CREATE TABLE ${name} (id int PRIMARY KEY); INSERT INTO ${name} VALUES (1);
          ALTER TABLE ${name} ENABLE ROW LEVEL SECURITY; GRANT SELECT ON ${name}, flags TO ship_user;
          CREATE POLICY seen ON ${name} USING (EXISTS (SELECT FROM flags WHERE flags.id = ship.user_id() AND sees_${name}));
          SELECT ship.sync('${name}'); ${liveQueryOf(name, `all_${name}`)}`,
      )
      .join("")}`;
  const { sql, session, subscribe, settle } = await world(t, { schema });
  const [drops, adds] = [await session(), await session()];
  await adds.sql(
    "BEGIN; ALTER POLICY seen ON b USING (EXISTS (SELECT FROM flags WHERE flags.id = ship.user_id() AND sees_a AND sees_b))",
  );
  await drops.sql("BEGIN; SET LOCAL lock_timeout = '5s'; ALTER POLICY seen ON a USING (true); COMMIT");
  await adds.sql("COMMIT");
  const ana = await subscribe("ana", ["all_b"]);
  await sql("UPDATE flags SET sees_a = false");
  await settle(ana);
  assert.deepEqual(ana.rows(), []);
});
