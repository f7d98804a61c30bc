import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { test } from "node:test";
import { CREWS, itemsOf, liveQueryOf, published } from "../fixtures/index.js";
import { assertNeverSent, world } from "../harness/index.js";

const megabyteOfItems = (prefix) =>
  `INSERT INTO items SELECT '${prefix} ' || n, 'harbor', 'Bulk', repeat('x', 1000) FROM generate_series(1, 1000) n`;

test("rolling back to a savepoint drops its megabyte, and keeps what came before and after", async (t) => {
  const { sql, subscribe, settle } = await world(t, { schema: CREWS });
  const ana = await subscribe("ana", [itemsOf("harbor")]);
  await sql(`
    BEGIN;
    INSERT INTO items VALUES ('before', 'harbor', 'Kept');
    SAVEPOINT attempt;
    UPDATE items SET title = 'undone' WHERE id = 'before';
    ${megabyteOfItems("undone")};
    ROLLBACK TO attempt;
    INSERT INTO items VALUES ('after', 'harbor', 'Kept');
    COMMIT`);
  await settle(ana);
  assert.deepEqual(ana.column("id"), ["after", "before", "door"]);
  assertNeverSent(ana, "undone");
});

test("a released savepoint shares the fate of the one around it", async (t) => {
  const { sql, subscribe, settle } = await world(t, { schema: CREWS });
  const ana = await subscribe("ana", [itemsOf("harbor")]);
  await sql(`
    BEGIN;
    SAVEPOINT outer_one; SAVEPOINT inner_one; ${megabyteOfItems("undone")}; RELEASE inner_one; ROLLBACK TO outer_one;
    INSERT INTO items VALUES ('small', 'harbor', 'First');
    SAVEPOINT kept; UPDATE items SET title = 'Second' WHERE id = 'small'; ${megabyteOfItems("kept")}; RELEASE kept;
    DO $$ BEGIN
      INSERT INTO items VALUES ('undone in a block', 'harbor', 'Caught');
      RAISE 'give up';
    EXCEPTION WHEN raise_exception THEN NULL;
    END $$;
    COMMIT`);
  await sql(`BEGIN; ${megabyteOfItems("undone whole")}; ROLLBACK`);
  await settle(ana);
  assert.equal(ana.rows().length, 1002);
  assertNeverSent(ana, "undone");
});

test("a prepared transaction arrives when it commits, and never if it is rolled back", async (t) => {
  const { sql, session, subscribe, settle } = await world(t, { schema: CREWS });
  const ana = await subscribe("ana", [itemsOf("harbor")]);
  const writer = await session();
  await writer.sql("BEGIN; INSERT INTO items VALUES ('prepared', 'harbor', 'Later'); PREPARE TRANSACTION 'yes'");
  await writer.sql("BEGIN; INSERT INTO items VALUES ('undone', 'harbor', 'Never'); PREPARE TRANSACTION 'no'");
  await writer.sql("INSERT INTO items VALUES ('plain', 'harbor', 'Same backend')");
  await settle(ana);
  assert.deepEqual(ana.column("id"), ["door", "plain"]);

  await sql("ROLLBACK PREPARED 'no'");
  await sql("COMMIT PREPARED 'yes'");
  await settle(ana);
  assert.deepEqual(ana.column("id"), ["door", "plain", "prepared"]);
  assertNeverSent(ana, "undone");
});

const SEATS = `
  CREATE TABLE seats (number int PRIMARY KEY DEFERRABLE, guest text NOT NULL, moves int NOT NULL DEFAULT 0);
  INSERT INTO seats VALUES (1, 'Ana'), (2, 'Ben');
  ${published("seats")}`;

// Triggers fire in the order of their names, so these run before and after ours.
for (const trigger of ['"0 first"', '"~ last"']) {
  test(`trigger ${trigger} updates a row that its statement also updates`, async (t) => {
    const { sql, subscribe, settle } = await world(t, {
      schema: `${SEATS}
        CREATE FUNCTION bump_neighbour() RETURNS trigger LANGUAGE plpgsql AS $$
          BEGIN UPDATE seats SET moves = moves + 10 WHERE number = 2; RETURN NULL; END $$;
        CREATE TRIGGER ${trigger} AFTER UPDATE ON seats FOR EACH ROW WHEN (NEW.number = 1)
          EXECUTE FUNCTION bump_neighbour();`,
    });
    const ana = await subscribe("ana", ["all_seats"]);
    await sql("UPDATE seats SET moves = moves + 1");
    await settle(ana);
    assert.deepEqual(ana.column("moves"), [1, 11]);
  });
}

test("a row that a trigger deletes as it is inserted leaves no ghost", async (t) => {
  const { sql, subscribe, settle } = await world(t, {
    schema: `${SEATS}
      CREATE FUNCTION turn_away() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN DELETE FROM seats WHERE guest = 'Gatecrasher'; RETURN NULL; END $$;
      CREATE TRIGGER "0 first" AFTER INSERT ON seats FOR EACH ROW EXECUTE FUNCTION turn_away();`,
  });
  const ana = await subscribe("ana", ["all_seats"]);
  await sql("INSERT INTO seats VALUES (3, 'Cy'), (4, 'Gatecrasher')");
  await settle(ana);
  assert.deepEqual(ana.column("number"), [1, 2, 3]);
  assertNeverSent(ana, "Gatecrasher");
});

test("two rows swap deferrable keys", async (t) => {
  const { sql, subscribe, settle } = await world(t, { schema: SEATS });
  const ana = await subscribe("ana", ["all_seats"]);
  const seating = ana.watch(() => ana.rows().map(({ number, guest }) => `${number} ${guest}`));
  await sql("UPDATE seats SET number = 3 - number");
  await settle(ana);
  await sql(`
    SET CONSTRAINTS ALL DEFERRED;
    UPDATE seats SET number = 1 WHERE guest = 'Ana';
    UPDATE seats SET number = 2 WHERE guest = 'Ben'`);
  await settle(ana);
  assert.deepEqual(seating, [
    ["1 Ana", "2 Ben"],
    ["1 Ben", "2 Ana"],
    ["1 Ana", "2 Ben"],
  ]);
});

test("a changed primary key leaves nothing under the old one", async (t) => {
  const { sql, subscribe, settle } = await world(t, { schema: CREWS });
  const ana = await subscribe("ana", [itemsOf("harbor")]);
  await sql("UPDATE items SET id = 'front door' WHERE id = 'door'");
  await settle(ana);
  assert.deepEqual(ana.column("id"), ["front door"]);
});

test("a row that moves takes its out-of-line value along", async (t) => {
  const { sql, value, subscribe, settle } = await world(t, { schema: CREWS });
  const notes = randomBytes(6750).toString("base64");
  await sql("UPDATE items SET notes = $1 WHERE id = 'door'", [notes]);
  assert.ok(await value("SELECT pg_relation_size(reltoastrelid) > 0 FROM pg_class WHERE oid = 'items'::regclass"));
  const cy = await subscribe("cy", ["my_items"]);

  await sql("UPDATE items SET project_id = 'quarry' WHERE id = 'door'");
  await settle(cy);
  assert.equal(cy.rows().find(({ id }) => id === "door").notes, notes);
});

test("generated columns, quoted names and a twin table agree on every path", async (t) => {
  const order = (schema) => `
    CREATE SCHEMA "${schema}";
    CREATE TABLE "${schema}"."Order" (
      "Id" int PRIMARY KEY, "a""b" int NOT NULL, "Twice" int GENERATED ALWAYS AS ("a""b" * 2) STORED, "Owner" text NOT NULL);
    INSERT INTO "${schema}"."Order" ("Id", "a""b", "Owner") VALUES (1, 1, 'ana');
    SELECT ship.sync('"${schema}"."Order"', owner => 'Owner');`;
  const { sql, fanout, subscribe, settle } = await world(t, {
    schema: `${order("My App")} ${order("twin")}
      ${liveQueryOf('"My App"."Order"', '"My App"."Orders"')} ${liveQueryOf('twin."Order"', "twins")}
      CREATE FUNCTION "Set it"("Id" int, "a""b" int) RETURNS void LANGUAGE sql AS $$
        UPDATE "My App"."Order" SET "a""b" = $2 WHERE "Id" = $1 $$;
      SELECT ship.mutation('"Set it"');`,
  });
  const ana = await subscribe("ana", ["Orders", "twins"]);
  const twice = () => [ana.column("Twice", "Orders"), ana.column("Twice", "twins")].flat();
  assert.deepEqual(ana.rows(), [{ Id: 1, 'a"b': 1, Twice: 2, Owner: "ana" }]);

  assert.equal(await ana.mutate("Set it", { Id: 1, 'a"b': 21 }), undefined);
  assert.deepEqual(twice(), [42, 2]);

  ana.leave();
  await sql('UPDATE twin."Order" SET "a""b" = 4');
  await settle(await ana.connect());
  assert.deepEqual(twice(), [42, 8]);

  // Equal hashes show that the rows of deltas and of snapshots are the same bytes.
  ana.leave();
  await fanout.restart();
  ana.bytes = "";
  await settle(await ana.connect());
  assert.deepEqual(ana.starts, ["load", "replay", "hashes"]);
  assertNeverSent(ana, '"put"');
});

test("COPY, MERGE, an upsert and a replica-role session all sync", async (t) => {
  const { cluster, database, subscribe, settle } = await world(t, { schema: CREWS });
  const ana = await subscribe("ana", ["my_items"]);
  await cluster.psql(
    database,
    `COPY items (id, project_id, title) FROM STDIN CSV;\ncopied,harbor,Copied\n\\.
    INSERT INTO items VALUES ('door', 'harbor', 'Upserted') ON CONFLICT (id) DO UPDATE SET title = excluded.title;
    MERGE INTO items USING (VALUES ('roof')) named (id) ON items.id = named.id WHEN MATCHED THEN UPDATE SET title = 'Merged';
    SET session_replication_role = replica;
    INSERT INTO items VALUES ('replicated', 'harbor', 'Replicated');`,
  );
  await settle(ana);
  assert.deepEqual(ana.column("title"), ["Copied", "Merged", "Replicated", "Upserted"]);
});
