// What the extension and its declarations make has the same rights whatever the database's default privileges.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { NOTES, notes } from "../fixtures/notes.js";
import { world } from "../harness/index.js";

const ROLES = ["app", "reporter", "loader", "author"]
  .map((role) => `DO $$ BEGIN CREATE ROLE ${role}; EXCEPTION WHEN duplicate_object THEN NULL; END $$;`)
  .join("\n");
const forBoth = (...clauses) =>
  clauses.map((clause) => `ALTER DEFAULT PRIVILEGES FOR ROLE postgres, author ${clause};`).join("\n");
const KINDS = ["TABLES", "SEQUENCES", "FUNCTIONS", "TYPES"];
const HOSTILE = {
  "give everything away": forBoth(
    ...[...KINDS, "SCHEMAS"].map((kind) => `GRANT ALL ON ${kind} TO PUBLIC, reporter, ship_guest`),
    ...KINDS.map((kind) => `IN SCHEMA public GRANT ALL ON ${kind} TO app, ship_user WITH GRANT OPTION`),
  ),
  "close functions and types": forBoth("REVOKE ALL ON FUNCTIONS FROM PUBLIC", "REVOKE ALL ON TYPES FROM PUBLIC"),
};

/** The tables of a user who has policies of their own, beside those that have shorthands. */
const TABLES = `
  CREATE TABLE crews (id uuid PRIMARY KEY);
  CREATE TABLE seats (crew uuid REFERENCES crews, person text, PRIMARY KEY (person, crew));
  CREATE TABLE jobs (
    id uuid PRIMARY KEY, crew uuid NOT NULL REFERENCES crews, up uuid REFERENCES jobs, link uuid UNIQUE, notes text);
  CREATE TABLE memos (id int PRIMARY KEY, body text);
  ALTER TABLE memos ENABLE ROW LEVEL SECURITY;
  CREATE POLICY open ON memos USING (true);
  GRANT SELECT, UPDATE ON memos TO ship_user;`;
const DECLARATIONS = `
  SELECT ship.sync('crews', members => 'seats.person'), ship.sync('jobs', via => 'crew', token => 'link');
  SELECT ship.sync('memos'), ship.tree('jobs', 'up'), ship.history('jobs'), ship.pii('jobs', 'notes', 'id');
  SELECT ship.collab('jobs', 'notes'), ship.collab('memos', 'body'), ship.properties('jobs');
  SELECT ship.template('new_job', 'jobs');`;

const RIGHTS = `
  SELECT identity || ': ' || string_agg(held, ', ' ORDER BY held) AS line FROM (
    SELECT tableoid, oid, coalesce(relacl, acldefault(CASE relkind WHEN 'S' THEN 's' ELSE 'r' END::"char", relowner))
    FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'S')
    UNION ALL SELECT 'pg_class'::regclass, attrelid, attacl FROM pg_attribute
    UNION ALL SELECT tableoid, oid, coalesce(proacl, acldefault('f', proowner)) FROM pg_proc
    UNION ALL SELECT tableoid, oid, coalesce(typacl, acldefault('T', typowner)) FROM pg_type
    UNION ALL SELECT tableoid, oid, coalesce(nspacl, acldefault('n', nspowner)) FROM pg_namespace
  ) object (catalog, id, items), pg_identify_object(catalog, id, 0), aclexplode(items),
    concat(grantee::regrole, ' ', privilege_type, CASE WHEN is_grantable THEN '*' END) held
  WHERE id >= 16384 AND identity <> ALL ($1) GROUP BY type, identity ORDER BY identity, type`;
const rightsOf = async (database, leftOut = []) => (await database.sql(RIGHTS, [leftOut])).map(({ line }) => line);

async function declared(t, defaults) {
  const { cluster } = await world(t, { fanout: false, schema: ROLES });
  const database = await cluster.createDatabase();
  t.after(() => database.close());
  await cluster.psql(
    database,
    `GRANT CREATE ON SCHEMA public TO author; SET ROLE author; ${TABLES} RESET ROLE;
     ${defaults} CREATE EXTENSION ship_sync; SET ROLE author; ${DECLARATIONS}`,
  );
  return { cluster, database };
}

for (const [name, defaults] of Object.entries(HOSTILE)) {
  test(`every object has the rights that it has in a stock database, where default privileges ${name}`, async (t) => {
    const stock = await declared(t, "");
    const expected = await rightsOf(stock.database);
    for (const object of ["ship.log", "_memberships", "_notes_edits", "_cursor", "_convert", "new_job_rows"]) {
      assert.ok(
        expected.some((line) => line.includes(object)),
        object,
      );
    }
    assert.deepEqual(await rightsOf((await declared(t, defaults)).database), expected);

    // A restore gives the user's own tables the defaults too, as it would without the extension.
    const copy = await stock.cluster.createDatabase();
    t.after(() => copy.close());
    const dump = await stock.cluster.client("pg_dump", [stock.database.url]);
    await stock.cluster.psql(copy, `${defaults}\n${dump}\nSELECT ship.arm();`);
    const own = ["crews", "seats", "jobs", "memos"].map((table) => `public.${table}`);
    assert.deepEqual(await rightsOf(copy, own), await rightsOf(stock.database, own));
  });
}

test("arming keeps what was granted and revoked by hand", async (t) => {
  const { database } = await declared(t, forBoth("GRANT ALL ON TABLES TO app", "GRANT ALL ON FUNCTIONS TO app"));
  await database.sql("GRANT SELECT ON jobs_values TO reporter; REVOKE ALL ON FUNCTION new_job FROM PUBLIC");
  const before = await rightsOf(database);
  await database.sql("DELETE FROM ship.armed; SELECT ship.arm()");
  assert.deepEqual(await rightsOf(database), before);
});

async function assertMembersViewIsReadOnly(database, view) {
  await database.sql(`GRANT ALL ON ALL TABLES IN SCHEMA public TO app; GRANT ship_user TO app;
    GRANT pg_write_all_data, pg_read_all_data TO loader`);
  for (const role of ["app", "loader"]) {
    database.role = role;
    for (const write of [
      `UPDATE ${view} SET id = 'south'`,
      `INSERT INTO ${view} VALUES ('south')`,
      `DELETE FROM ${view}`,
    ]) {
      await assert.rejects(
        database.as("ana", (client) => client.query(write)),
        { code: "55000" },
        write,
      );
    }
  }
  database.role = "app";
  assert.deepEqual((await database.as("ana", (client) => client.query(`TABLE ${view}`))).rows, [{ id: "north" }]);
}

test("no grant lets anybody write through a members view", async (t) => {
  const { database } = await world(t, { schema: ROLES + NOTES, fanout: false });
  await assertMembersViewIsReadOnly(database, "ship_teams_memberships");
});

test("a document opens and takes typing where new functions are closed to PUBLIC", async (t) => {
  const schema = `${ROLES} ${HOSTILE["close functions and types"]} ${NOTES}`;
  const { newPage, typist, agreed } = await notes(t, { schema });
  const id = await newPage("hello");
  const ana = await typist(t, "ana", id);
  ana.text.replace(5, 5, "!");
  assert.equal(await agreed(id, ana), "hello!");
});

test("arming brings what 0.1.0 made up to date, and refuses only the declarations that would leak", async (t) => {
  const { cluster } = await world(t, { fanout: false, schema: ROLES });
  const database = await cluster.createDatabase();
  t.after(() => database.close());
  const dump = readFileSync(new URL("../releases/0.1.0/dump.sql", import.meta.url), "utf8");
  await cluster.psql(database, `${forBoth("GRANT ALL ON TABLES TO reporter")}\n${dump}`);
  // One document is folded as 0.1.0 would have done it later.
  await database.sql(`ALTER FUNCTION count_items SECURITY DEFINER;
    UPDATE items_notes_edits SET folded_at = at WHERE row_id = id('latch') AND rev = 1;
    INSERT INTO items_notes_edits SELECT row_id, rev, true, id, op, NULL, length, author, at FROM items_notes_edits
    WHERE folded_at IS NOT NULL`);
  const TEXTS = "SELECT array_agg(ship.plain_text('items', 'notes', id) ORDER BY id) FROM items";
  const OPS = "SELECT string_agg(op, '') FROM items_notes_edits";
  const texts = await database.value(TEXTS);
  assert.match(await database.value(OPS), /Secret/);

  const { client, sql } = await database.session();
  const warnings = [];
  client.on("notice", ({ severity, message }) => severity === "WARNING" && warnings.push(message));
  await sql("SELECT ship.arm()");
  assert.deepEqual(warnings, ['clients cannot call function "count_items"']);
  assert.deepEqual(await database.value(TEXTS), texts);
  assert.doesNotMatch(await database.value(OPS), /Secret/);
  assert.match(await database.value(`${OPS} WHERE folded_at IS NOT NULL`), /^(\[(\d+,)?" +"\])+$/);
  assert.deepEqual(await sql("SELECT name FROM ship.queries WHERE name ~ 'edits_(since|from)'"), [
    { name: "items_notes_edits_from" },
  ]);
  const VOUCHES = "SELECT array_agg(trigger ORDER BY trigger) FROM ship.vouches";
  assert.deepEqual(await database.value(VOUCHES), ["keep_type", "stamp"]);
  const READS = "SELECT bool_or(has_table_privilege('reporter', oid, 'SELECT')) FROM pg_class WHERE relname ~ $1";
  assert.equal(
    await database.value(READS, ["^(items_notes_(edits|lags)|items_values|ship_crews_memberships)$"]),
    false,
  );
  const titles = await sql(`SET LOCAL ROLE ship_guest; SELECT set_config('request.share_token', id('link')::text, true);
    SELECT title FROM items WHERE trashed_at IS NOT NULL`);
  assert.deepEqual(titles, []);
  await assertMembersViewIsReadOnly(database, "ship_crews_memberships");
});
