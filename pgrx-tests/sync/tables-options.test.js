// The options of ship.sync, and which columns leave the server.
import assert from "node:assert/strict";
import { test } from "node:test";
import { CREWS, liveQueryOf } from "../fixtures/index.js";
import { assertNeverSent, world } from "../harness/index.js";

const NOTES = `
  CREATE TABLE notes (
    id int PRIMARY KEY, author text NOT NULL, "Title" text, body text, is_gone boolean DEFAULT false,
    size int GENERATED ALWAYS AS (length(body)) STORED, edited_at timestamptz, trashed_at timestamptz);
  INSERT INTO notes (id, author, "Title", body) VALUES (1, 'ana', 'Plan', 'Private words');`;
const sync = (options = "") => `SELECT ship.sync('notes', owner => 'author'${options && ", "}${options});`;
const OPTIONS = "SELECT writable, server_fills, soft_delete FROM ship.tables";

test("options are read as people type them, follow renames and drops, and are replaced whole", async (t) => {
  const options = `writable => ARRAY['BODY', '"Title"', 'body'], server_fills => '{Edited_At}', soft_delete => 'TRASHED_AT'`;
  const { sql } = await world(t, { schema: NOTES + sync(options), fanout: false });
  const holds = async (writable, server_fills, soft_delete) =>
    assert.deepEqual(await sql(OPTIONS), [{ writable, server_fills, soft_delete }]);
  await holds(["Title", "body"], ["edited_at"], "trashed_at");
  await sql(`ALTER TABLE notes RENAME "Title" TO a; ALTER TABLE notes RENAME edited_at TO b;
    ALTER TABLE notes RENAME trashed_at TO c`);
  await holds(["a", "body"], ["b"], "c");
  await assert.rejects(sql("ALTER TABLE notes ALTER c SET DEFAULT now()"), { detail: /"c" is not null in a new row/ });
  await sql("ALTER TABLE notes DROP a, DROP b, DROP c");
  await holds(["body"], [], null);
  await sql(sync());
  await holds([], null, null);
});

test("a column that cannot play its part is refused", async (t) => {
  const { sql } = await world(t, { schema: NOTES, fanout: false });
  for (const [options, detail] of [
    ["writable => '{id}'", /"id" is part of the primary key/],
    ["writable => '{size}'", /"size" is generated/],
    ["writable => '{body}', server_fills => '{body}'", /also in server_fills/],
    ["writable => '{body}', columns => '{id}'", /"body" does not sync/],
    ["server_fills => '{id}'", /"id" is part of the primary key/],
    ["soft_delete => 'author'", /cannot be null/],
    ["soft_delete => 'is_gone'", /is not null in a new row/],
    ["soft_delete => 'trashed_at', columns => '{id}'", /does not sync/],
  ]) {
    await assert.rejects(sql(sync(options)), { code: "42611", message: 'table "notes" cannot sync', detail });
  }
  for (const options of ["writable => '{nope}'", "server_fills => '{nope}'", "soft_delete => 'nope'"]) {
    await assert.rejects(sql(sync(options)), { code: "42703" });
  }
  await assert.rejects(sql(sync("writable => '{NULL}'")), { code: "22004", message: /"writable"/ });
});

test("a column added later stays on the server, with a notice, until the table is declared again", async (t) => {
  const { session, subscribe } = await world(t, { schema: NOTES + sync() + liveQueryOf("notes", "my_notes") });
  const [ana, { sql, client }, notices] = [await subscribe("ana", ["my_notes"]), await session(), []];
  client.on("notice", ({ message }) => notices.push(message));
  await sql("ALTER TABLE notes ADD pin text; UPDATE notes SET pin = '4711', body = 'Pinned'");
  await ana.until(() => ana.rows()[0].body === "Pinned");
  assertNeverSent(ana, '"4711"', '"pin"');
  assert.deepEqual(notices, ['column "pin" of table public.notes stays on the server']);
  await sql(sync());
  await ana.until(() => ana.rows()[0].pin === "4711");
});

for (const [how, declaration] of [
  ["columns", sync("columns => '{id,Title}'")],
  ["a grant of some columns", `GRANT SELECT (id, "Title") ON notes TO ship_user; ${sync()}`],
]) {
  test(`${how} keeps the rest from snapshots and deltas, even one that a policy reads`, async (t) => {
    const { sql, subscribe } = await world(t, { schema: NOTES + declaration + liveQueryOf("notes", "my_notes") });
    const ana = await subscribe("ana", ["my_notes"]);
    await sql(`UPDATE notes SET "Title" = 'Next', body = 'More words'`);
    await ana.until(() => ana.rows()[0].Title === "Next");
    assert.deepEqual(ana.rows(), [{ id: 1, Title: "Next" }]);
    assertNeverSent(ana, "words", "author", '"ana"');
  });
}

test("an owner can put their row only under a parent that they read", async (t) => {
  const schema = `${CREWS}
    CREATE TABLE remarks (id int PRIMARY KEY, author text, item_id text REFERENCES items);
    SELECT ship.sync('remarks', owner => 'author', via => 'item_id');`;
  const { database, sql } = await world(t, { schema, fanout: false });
  const asCy = (text) => database.as("cy", (client) => client.query(text));
  await asCy("INSERT INTO remarks VALUES (1, 'cy', 'gate'), (2, 'cy', NULL)");
  await assert.rejects(asCy("INSERT INTO remarks VALUES (3, 'cy', 'door')"), { code: "42501" });
  await assert.rejects(asCy("UPDATE remarks SET item_id = 'door'"), { code: "42501" });
  await sql("DELETE FROM crew_members WHERE user_id = 'cy'");
  assert.equal((await asCy("DELETE FROM remarks WHERE id = 1")).rowCount, 1);
});

test("REASSIGN OWNED reaches open streams", async (t) => {
  const schema = `${NOTES}
    CREATE ROLE founder; CREATE ROLE heir;
    CREATE TABLE seats (who text); INSERT INTO seats VALUES ('ana');
    CREATE VIEW seated AS TABLE seats;
    CREATE FUNCTION is_seated() RETURNS boolean STABLE SECURITY DEFINER RETURN ship.user_id() IN (TABLE seats);
    ALTER VIEW seated OWNER TO founder; ALTER FUNCTION is_seated OWNER TO founder;
    ALTER TABLE seats ENABLE ROW LEVEL SECURITY; ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
    GRANT SELECT ON seats, seated, notes TO PUBLIC;
    CREATE POLICY p ON seats TO heir USING (who = 'ben');
    CREATE POLICY q ON seats TO pg_monitor USING (true); GRANT pg_monitor TO founder;
    CREATE POLICY p ON notes USING (author IN (TABLE seated) OR is_seated());
    SELECT ship.sync('notes'); ${liveQueryOf("notes", "my_notes")}`;
  const { sql, subscribe } = await world(t, { schema });
  const ana = await subscribe("ana", ["my_notes"]);
  assert.equal(ana.rows().length, 1);
  await sql("REASSIGN OWNED BY founder TO heir");
  await ana.until(() => ana.rows().length === 0);
});
