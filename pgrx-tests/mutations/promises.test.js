// A write that clients show as saved stays one that Postgres cannot refuse, unless somebody says otherwise.
import assert from "node:assert/strict";
import { test } from "node:test";
import { mutationOf } from "../fixtures/mutations.js";
import { world } from "../harness/index.js";

const touch = (body = "") => `CREATE OR REPLACE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql
  AS $$ BEGIN ${body} NEW.edited_at := now(); RETURN NEW; END $$;`;
const trigger = (name, when = "") =>
  `CREATE OR REPLACE TRIGGER ${name} BEFORE UPDATE ON notes FOR EACH ROW ${when} EXECUTE FUNCTION touch();`;
const VETO = "IF NEW.body = 'no' THEN RAISE 'vetoed'; END IF;";
const NOTES = (options = "") => `
  CREATE TABLE notes (id uuid PRIMARY KEY, author text, body text, votes int, edited_at timestamptz);
  SELECT ship.sync('notes', owner => 'author', server_fills => '{edited_at}'${options});`;
const REWRITE = mutationOf("rewrite(note uuid, words text)", "UPDATE notes SET body = words WHERE id = note");
const KIND = "SELECT string_agg(kind, ' ' ORDER BY name) FROM ship.mutations";
const DEMOTED = { message: /"rewrite" would no longer be accepted/, hint: /SET ship.allow_demotion = on/ };

test("server_fills vouches for no trigger, and a vouch is for one definition of one trigger", async (t) => {
  const schema = NOTES() + touch() + trigger('"Touch"') + REWRITE;
  const { sql, value, cluster, database } = await world(t, { schema, fanout: false });
  assert.equal(await value(KIND), "request");
  await assert.rejects(sql("SELECT ship.vouch('notes', 'tuoch')"), { code: "42704" });
  await assert.rejects(sql(`SET LOCAL ROLE ship_user; SELECT ship.vouch('notes', 'Touch')`), { code: "42501" });
  await sql(`SELECT ship.vouch('notes', '"Touch"')`);
  assert.equal(await value(KIND), "accepted");

  for (const change of [trigger("later"), touch(VETO), trigger('"Touch"', "WHEN (NEW.votes > 0)")]) {
    await assert.rejects(sql(change), DEMOTED, change);
  }
  await sql(`${touch()} ALTER FUNCTION touch RENAME TO stamp; ALTER FUNCTION stamp RENAME TO touch`);
  const copy = await cluster.createDatabase();
  t.after(() => copy.close());
  await cluster.psql(copy, await cluster.client("pg_dump", [database.url]));
  assert.equal(await copy.value(KIND), "accepted");

  await sql('DROP TRIGGER "Touch" ON notes');
  await assert.rejects(sql(trigger('"Touch"')), DEMOTED);
});

test("a vouch in advance covers the next definition, and no later one", async (t) => {
  const { sql, value } = await world(t, { schema: NOTES() + touch() + REWRITE, fanout: false });
  for (const change of [trigger("touch"), touch("NULL;")]) {
    await sql("SELECT ship.vouch('notes', 'TOUCH', in_advance => true)");
    await sql(change);
    assert.equal(await value(KIND), "accepted");
    assert.deepEqual(await sql("SELECT trigger, in_advance FROM ship.vouches"), [
      { trigger: "touch", in_advance: false },
    ]);
    await assert.rejects(sql(touch(VETO)), DEMOTED);
  }
});

test("a migration fails that demotes an inferred kind, unless it says so", async (t) => {
  const { sql, value, session } = await world(t, { schema: NOTES() + REWRITE, fanout: false });
  const migration = "CREATE UNIQUE INDEX one_each ON notes (body)";
  await assert.rejects(sql(migration), { ...DEMOTED, detail: /one_each/ });
  await assert.rejects(sql(`SET LOCAL ship.allow_demotion = off; ${migration}`), DEMOTED);
  assert.equal(await value(KIND), "accepted");

  const migrator = await session();
  const warnings = [];
  migrator.client.on("notice", ({ message }) => warnings.push(message));
  await migrator.sql(`SET LOCAL ship.allow_demotion = on; ${migration}`);
  assert.deepEqual(warnings, ['mutation "rewrite" is no longer accepted, and becomes a request']);
  assert.equal(await value(KIND), "request");
  await migrator.sql("ALTER TABLE notes ADD more text; DROP INDEX one_each");
  await assert.rejects(migrator.sql(migration), DEMOTED);
});

test("so does one that demotes a derived update", async (t) => {
  const { sql, value } = await world(t, { schema: NOTES(", writable => '{body,votes}'") + touch(), fanout: false });
  const demoted = { message: 'mutation "patch:public.notes" would no longer be accepted' };
  await sql("ALTER TABLE notes RENAME body TO words");
  for (const migration of [
    "CREATE UNIQUE INDEX ON notes (words)",
    "ALTER TABLE notes ADD CHECK (votes > 0)",
    trigger("touch"),
  ]) {
    await assert.rejects(sql(migration), demoted, migration);
  }
  await sql("SET LOCAL ship.allow_demotion = on; CREATE UNIQUE INDEX ON notes (words)");
  assert.equal(await value(KIND), "request");
  await sql("DROP INDEX notes_words_idx");
  await assert.rejects(sql("CREATE UNIQUE INDEX ON notes (words)"), demoted);
});
