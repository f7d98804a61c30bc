// Windows, holds and pruning, on the schema of docs/guides/retention.md.
import assert from "node:assert/strict";
import { test } from "node:test";
import { liveQueryOf } from "../fixtures/index.js";
import { blocks } from "../fixtures/pages.js";
import { world } from "../harness/index.js";

const [START, HOLD, PRUNE, IMPORT] = blocks("guides/retention.md", "sql");
const RELEASE = "SELECT ship.drop_legal_hold('Acme v. Harbor')";
const add = (table, body, days) => `INSERT INTO ${table} VALUES
  (gen_random_uuid(), 'ana', '${body}', ${days === undefined ? "NULL" : `now() - interval '${days} days'`});`;

test("retention", async (t) => {
  const schema = `${START} ${liveQueryOf("notes", "my_notes")}
    CREATE FUNCTION nothing() RETURNS void LANGUAGE plpgsql AS 'BEGIN END'; SELECT ship.mutation('nothing', 'server');`;
  const { sql, value, session, database, cluster, subscribe, startFanout } = await world(t, { schema });
  const age = (days) => sql("UPDATE ship.log SET at = at - $1::interval", [`${days} days`]);
  const logged = (...texts) =>
    value(
      "SELECT ARRAY(SELECT text FROM unnest($1::text[]) text WHERE EXISTS (SELECT FROM ship.log WHERE position(text::bytea IN facts) > 0))",
      [texts],
    );
  const bodies = (table) => value(`SELECT ARRAY(SELECT body FROM ${table} ORDER BY 1)`);
  const keptDays = (table) =>
    value("SELECT round(extract(epoch FROM now() - ship.kept_since($1)) / 86400)::int", [table]);

  await t.test("each table's changes go at its own time, also out of a shared transaction", async () => {
    await sql(add("notes", "first note") + add("drafts", "first draft"));
    await sql(PRUNE);
    assert.deepEqual(await logged("first note", "first draft"), ["first note", "first draft"]);
    await age(2);
    await sql(add("drafts", "new draft"));
    await sql(PRUNE);
    assert.deepEqual(await logged("first note", "first draft", "new draft"), ["first note", "new draft"]);
    assert.deepEqual([await keptDays("notes"), await keptDays("drafts")], [90, 1]);
    await sql("SELECT ship.drop_retention('drafts')");
    assert.equal(await keptDays("drafts"), 2, "a wider window brings nothing back");
  });

  await t.test("a hold pins its table's changes and trash until it is dropped", async () => {
    await sql(`${HOLD} ${add("notes", "old trash", 31)} ${add("drafts", "old trash", 31)} ${add("drafts", "beside")}`);
    await age(91);
    await sql(PRUNE);
    assert.deepEqual(await logged("first note", "new draft", "beside"), ["first note"]);
    assert.deepEqual(await bodies("notes"), ["first note", "old trash"]);
    assert.deepEqual(await bodies("drafts"), ["beside", "first draft", "new draft"]);
    await assert.rejects(sql("SELECT ship.import('notes')"), /under a legal hold/);
    await assert.rejects(sql("SELECT ship.unsync('notes')"), /legal hold/);

    const copy = await cluster.createDatabase();
    await cluster.psql(copy, await cluster.client("pg_dump", [database.url]));
    const VIEWS = `SELECT "table"::text, hot, trash, is_held FROM ship.retentions ORDER BY 1`;
    assert.deepEqual(await copy.sql(VIEWS), await sql(VIEWS));
    await copy.close();

    await sql(RELEASE);
    await sql(PRUNE);
    assert.deepEqual([await logged("first note"), await bodies("notes")], [[], ["first note"]]);
  });

  await t.test(
    "a purge runs as the owner, past forced row security, and goes round what it cannot delete",
    async () => {
      await sql(`
      CREATE ROLE keeper; ALTER TABLE notes OWNER TO keeper, FORCE ROW LEVEL SECURITY;
      CREATE TABLE links (note uuid REFERENCES notes, draft uuid REFERENCES drafts ON DELETE CASCADE);
      CREATE TABLE purgers (name text); GRANT ALL ON purgers TO PUBLIC;
      CREATE FUNCTION note_purger() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN INSERT INTO purgers VALUES (current_user); RETURN NULL; END';
      CREATE CONSTRAINT TRIGGER late AFTER DELETE ON notes INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note_purger();
      ${["linked", "locked", "recent"].map((body) => add("notes", body, body === "recent" ? 29 : 31)).join("")}
      INSERT INTO notes SELECT gen_random_uuid(), 'ana', 'due', now() - interval '31 days' FROM generate_series(1, 450);
      INSERT INTO links SELECT id FROM notes WHERE body = 'linked'`);
      const [writer, pruner, warnings] = [await session(), await session(), []];
      pruner.client.on("notice", ({ message, detail }) => warnings.push(`${message}: ${detail}`));
      await writer.sql("BEGIN; UPDATE notes SET trashed_at = NULL WHERE body = 'locked'");
      await pruner.sql(PRUNE);
      await writer.sql("COMMIT");
      assert.equal(warnings.length, 1);
      warnings.length = 0;
      await pruner.sql(PRUNE);
      assert.match(warnings.join(), /^some rows of table notes stay in the trash.*"links_note_fkey"/);
      assert.deepEqual(await bodies("notes"), ["first note", "linked", "locked", "recent"]);
      assert.deepEqual(await sql("SELECT name, count(*)::int FROM purgers GROUP BY 1"), [
        { name: "keeper", count: 450 },
      ]);
    },
  );

  await t.test("trash that would cascade to a held table stays", async () => {
    await sql(
      `ALTER TABLE notes ADD draft uuid REFERENCES drafts ON DELETE SET NULL; ${HOLD} ${add("drafts", "cited", 31)}`,
    );
    await sql(PRUNE);
    assert.ok((await bodies("drafts")).includes("cited"));
    await sql(RELEASE);
  });

  await t.test("a step that is under way holds up no writer, and is one of several", async () => {
    await cluster.psql(database, `SELECT 'UPDATE drafts SET body = body' FROM generate_series(1, 600) \\gexec`);
    await age(91);
    const [before, pruner] = [await value("SELECT count(*)::int FROM ship.log"), await session()];
    await pruner.sql("BEGIN; SELECT ship.prune_log(now())");
    await sql(
      `SET LOCAL lock_timeout = 1; ${add("notes", "meanwhile")} SELECT ship.mutate('nothing', key => 'meanwhile')`,
    );
    await pruner.sql("COMMIT");
    assert.equal(await value("SELECT count(*)::int FROM ship.log"), before - 500 + 1);
  });

  await t.test("a pass ends although more falls due at every step", async () => {
    await sql(`SELECT ship.retention(hot => '0');
      CREATE FUNCTION write_more() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN ${add("drafts", "more")} RETURN NULL; END $$;
      CREATE TRIGGER more AFTER DELETE ON ship.log FOR EACH STATEMENT EXECUTE FUNCTION write_more();
      ALTER FUNCTION write_more SET search_path = public`);
    const pruner = await session();
    await pruner.sql("SET statement_timeout = '20s'");
    await pruner.sql(PRUNE);
    await sql("DROP FUNCTION write_more CASCADE");
    assert.deepEqual(await logged("meanwhile", "more"), ["more"]);
  });

  await t.test("by default the fanout bounds the log and the keys, and deletes no trash", async () => {
    await sql(
      `SELECT ship.drop_retention(); ${add("notes", "ancient", 10_000)} SELECT ship.mutate('nothing', key => 'old')`,
    );
    await age(31);
    await sql(`UPDATE ship.keys SET at = at - interval '31 days'; SELECT ship.mutate('nothing', key => 'new');
      CREATE ROLE node LOGIN REPLICATION PASSWORD '${cluster.password}' IN ROLE ship_fanout`);
    await startFanout({ SHIP_PRUNE_SECONDS: "1" }, database.url.replace("//postgres:", "//node:"));
    await database.reaches("SELECT (SELECT count(*) FROM ship.log) = 1 AND (SELECT count(*) FROM ship.keys) = 1");
    assert.equal(await value("SELECT count(*)::int FROM ship.trail WHERE log_id NOT IN (SELECT id FROM ship.log)"), 0);
    assert.ok((await bodies("notes")).includes("ancient"));

    const ana = await subscribe("ana", ["my_notes"]);
    await sql("SELECT ship.retention(trash => '1 year')");
    await database.reaches("SELECT NOT EXISTS (SELECT FROM notes WHERE body = 'ancient')");
    await cluster.psql(database, IMPORT);
    await ana.until(() => ana.rows().length > 1000);
  });

  await t.test("a declaration that cannot hold is refused", async () => {
    await sql(`CREATE TABLE flags (id int PRIMARY KEY, is_gone boolean);
      SELECT ship.sync('flags', public => true, soft_delete => 'is_gone')`);
    for (const [statement, message] of [
      ["SELECT ship.retention(hot => '-1 day')", /hot must be from 0/],
      ["SELECT ship.retention(trash => '100000 years')", /trash must be from 0/],
      [`SELECT ship.retention(hot => '31 days', "table" => 'drafts')`, /only narrow hot, which is 30 days/],
      [`SELECT ship.retention(trash => '1 day', "table" => 'flags')`, /tells when a row was trashed/],
      ["SELECT ship.legal_hold('x', '{links}')", /does not sync/],
      ["SET LOCAL ROLE keeper; SELECT ship.retention(hot => '1 day')", /must be owner of database/],
      ["SET LOCAL ROLE keeper; SELECT ship.drop_legal_hold('x')", /must be owner of database/],
      ["SET LOCAL ROLE keeper; SELECT ship.import('drafts')", /must be owner of table/],
      ["SET LOCAL ROLE ship_user; SELECT ship.prune_log(now())", /permission denied to prune/],
    ]) {
      await assert.rejects(sql(statement), message);
    }
  });
});
