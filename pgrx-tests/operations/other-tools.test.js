// The database's other tools work beside the extension.
import assert from "node:assert/strict";
import { test } from "node:test";
import { CREWS, ON_HAND, takePart } from "../fixtures/index.js";
import { blocks, read } from "../fixtures/pages.js";
import { Cluster } from "../harness/cluster.js";
import { Writer, world } from "../harness/index.js";

const USED = `${CREWS}
  SELECT ship.drop_mutation('delete_item'), ship.pii('items', 'notes', 'id'), ship.history('items');
  SELECT ship.retention(hot => '90 days'), ship.legal_hold('audit', '{stock}');
  UPDATE items SET notes = 'private';
  SELECT ship.mutate('rename_item', '{"id": "door", "title": "Paint door"}', 'a key');`;
const [BACKUP_ROLE, OWN_SCHEMAS] = blocks("guides/other-tools.md", "sql");
const NOTES = "SELECT new_value FROM ship.changes('items', 'door'::text, 'notes')";
const TITLE = "SELECT title FROM items WHERE id = 'door'";

async function emptyDatabase(t, cluster) {
  const database = await cluster.createDatabase();
  t.after(() => database.close());
  return database;
}

/** Sealed values, undo and new writes all work in a copy of a database that ran `USED`. */
async function assertWhole(copy) {
  assert.equal(await copy.value(NOTES), "private");
  await copy.sql("SELECT ship.undo('a key')");
  assert.equal(await copy.value(TITLE), "Hang door");
  await copy.sql("INSERT INTO items VALUES ('sill', 'harbor', 'Fit sill', 'also private')");
}

test("under a publication of all tables, every declaration and write works, also after a restore", async (t) => {
  const { cluster, database, sql, value, startFanout } = await world(t, { fanout: false });
  await sql("DROP EXTENSION ship_sync; CREATE PUBLICATION cdc FOR ALL TABLES; CREATE EXTENSION ship_sync");
  await cluster.psql(database, read("examples/punchlist/schema.sql") + read("examples/punchlist/seed.sql"));
  await startFanout();
  await sql("SELECT ship.retention(hot => '1 day'), ship.retention(hot => '2 days'), ship.legal_hold('audit')");
  await sql("SELECT ship.drop_legal_hold('audit'), ship.drop_retention(), ship.relay_key()");
  const unidentified = `
    SELECT class.oid::regclass FROM pg_publication_tables JOIN pg_class class ON relname = tablename
    WHERE relnamespace = schemaname::regnamespace AND relreplident <> 'f'
      AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = class.oid AND indisprimary)`;
  assert.deepEqual(await sql(unidentified), []);
  assert.equal(await value("SELECT count(*)::int FROM pg_publication_tables WHERE tablename = 'bus'"), 0);

  const copy = await emptyDatabase(t, cluster);
  await cluster.psql(copy, await cluster.client("pg_dump", [database.url]));
  await copy.sql("CREATE TABLE spare (id int); DROP TABLE spare; DROP TABLE stock CASCADE; DROP PUBLICATION cdc");
});

for (const where of ["another cluster", "the same cluster"]) {
  test(`a database moves whole to ${where} by logical replication of all tables`, async (t) => {
    const { cluster, database, sql, fanout, startFanout, subscribe } = await world(t, { schema: USED });
    const destination = where === "another cluster" ? await Cluster.start() : cluster;
    const copy = await emptyDatabase(t, destination);
    if (destination !== cluster) t.after(() => destination.stop());
    const [ana, writer] = [await subscribe("ana", ["my_stock"]), new Writer(fanout, "ana")];
    await writer.write([takePart("hinges")]);

    await destination.psql(copy, await cluster.client("pg_dump", ["--schema-only", database.url]));
    await sql("CREATE PUBLICATION move FOR ALL TABLES");
    await sql("SELECT pg_create_logical_replication_slot('move', 'pgoutput')");
    await copy.sql(`CREATE SUBSCRIPTION move CONNECTION '${database.url}' PUBLICATION move WITH (create_slot = false)`);
    await copy.reaches("SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel");
    for (const side of [copy, database])
      await side.sql("ALTER TABLE stock ADD spare int; ALTER TABLE stock DROP spare");
    await assert.rejects(copy.sql("SELECT ship.live('my_items')"), { message: /still a subscriber/ });
    await sql("UPDATE items SET notes = 'later' WHERE id = 'roof'; DELETE FROM items WHERE id = 'gate'");
    await writer.write([takePart("hinges")]);
    await copy.reaches("SELECT on_hand = 3 FROM stock WHERE id = 'hinges'");

    await fanout.kill();
    await copy.sql("DROP SUBSCRIPTION move");
    assert.doesNotMatch(destination.server.stderr, /duplicate key/);
    const moved = await startFanout({}, copy.url);
    await assertWhole(copy);
    Object.assign(ana, { fanout: moved });
    assert.equal((await writer.post(2, [takePart("hinges"), takePart("hinges")], { fanout: moved })).json.settled, 3);
    await ana.until(() => ana.column("on_hand").includes(2));
    await assert.rejects(copy.sql("ALTER TABLE stock DISABLE ROW LEVEL SECURITY"), { message: /cannot sync/ });
  });
}

test("a subscriber of only the application's tables syncs what it applies", async (t) => {
  const source = await world(t, { schema: `${CREWS} ${OWN_SCHEMAS}`, fanout: false });
  const { sql, subscribe } = await world(t, { schema: CREWS });
  await source.sql("SELECT pg_create_logical_replication_slot('cdc', 'pgoutput')");
  await sql(
    `CREATE SUBSCRIPTION cdc CONNECTION '${source.database.url}' PUBLICATION cdc WITH (create_slot = false, copy_data = false)`,
  );
  const ana = await subscribe("ana", ["my_stock"]);
  await source.sql("UPDATE stock SET on_hand = 42");
  await ana.until(() => ana.column("on_hand").join() === "42,42");
  await sql("DROP SUBSCRIPTION cdc");
});

test("pg_repack rewrites a synced table and the log while they are written", async (t) => {
  const schema = `${CREWS} CREATE EXTENSION pg_repack;
    CREATE FUNCTION annotate(id text, notes text) RETURNS void
    BEGIN ATOMIC UPDATE items SET notes = annotate.notes WHERE items.id = annotate.id; END;
    SELECT ship.mutation('annotate', kind => 'accepted');`;
  const { cluster, value, subscribe, settle } = await world(t, { schema });
  const ana = await subscribe("ana", ["my_items"]);
  const files = "SELECT ARRAY[pg_relation_filenode('items'), pg_relation_filenode('ship.log')]";
  const before = await value(files);
  const server = [
    "-h",
    "127.0.0.1",
    "-p",
    `${cluster.port}`,
    "-U",
    "postgres",
    "-d",
    await value("SELECT current_database()"),
  ];
  let isDone = false;
  const repacked = cluster
    .client("pg_repack", [...server, "-t", "items", "-t", "ship.log"], { env: { PGPASSWORD: cluster.password } })
    .finally(() => {
      isDone = true;
    });
  for (let n = 0; !isDone; n++) assert.equal(await ana.mutate("annotate", { id: "door", notes: `${n}` }), undefined);
  await repacked;
  assert.deepEqual(
    (await value(files)).filter((file) => before.includes(file)),
    [],
  );
  assert.equal(await ana.mutate("annotate", { id: "door", notes: "after" }), undefined);
  await settle(ana);
});

test("a backup needs no superuser", async (t) => {
  const { cluster, database, sql } = await world(t, { fanout: false });
  const name = new URL(database.url).pathname.slice(1);
  await sql(`
    CREATE ROLE keeper LOGIN PASSWORD '${cluster.password}'; ALTER DATABASE ${name} OWNER TO keeper;
    GRANT SET ON PARAMETER ship.allow_demotion TO keeper;
    ${BACKUP_ROLE.replace("change me", cluster.password)}`);
  await cluster.psql(database, `SET ROLE keeper; ${USED.replace(/SELECT ship.mutate.*/, "RESET ROLE; $&")}`);
  const dump = (role, ...flags) => cluster.client("pg_dump", [...flags, cluster.url(name, role)]);
  const withoutNonce = (text) => text.replace(/^\\(un)?restrict .*/gm, "");

  assert.equal(
    withoutNonce(await dump("keeper", "--schema-only")),
    withoutNonce(await dump("postgres", "--schema-only")),
  );
  for (const script of [await dump("backup"), await dump("keeper", "--enable-row-security")]) {
    const copy = await emptyDatabase(t, cluster);
    await cluster.psql(copy, script);
    await assertWhole(copy);
    assert.equal(await copy.value(ON_HAND, ["hinges"]), 5);
  }

  // The log has this table's rows, and the database's owner may not read those.
  await sql("CREATE TABLE diary (id int PRIMARY KEY, author text); SELECT ship.sync('diary', owner => 'author')");
  await sql("GRANT SELECT ON diary TO keeper");
  await assert.rejects(dump("keeper", "--enable-row-security"), { message: /may hold rows of table public.diary/ });
});
