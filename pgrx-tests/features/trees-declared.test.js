import assert from "node:assert/strict";
import { test } from "node:test";
import { outlines } from "../fixtures/outlines.js";

const ODD = `
  CREATE SCHEMA "My App";
  CREATE TABLE "My App"."No""de" (
    "Id" integer PRIMARY KEY, up bigint REFERENCES "My App"."No""de" DEFERRABLE INITIALLY DEFERRED, scope text, id text,
    at numeric, "$trash" boolean, loose integer, hidden integer REFERENCES "My App"."No""de"
  );
  SELECT ship.sync('"My App"."No""de"', public => true, columns => '{Id,up,scope,id,at,loose,$trash}', soft_delete => '$trash');`;
const NODES = `"My App"."No""de"`;
const CYCLE = { code: "23514", constraint: "cycle" };

test("declaring a tree", async (t) => {
  const { sql, value, plant, cluster, database } = await outlines(t, ODD, { fanout: false });
  const declare = (options) => sql(`SELECT ship.tree('${NODES}', ${options})`);
  const triggers = (table) =>
    value("SELECT count(*)::int FROM pg_trigger WHERE (tgrelid, tgfoid) = ($1::regclass, 'ship.keep_tree'::regproc)", [
      table,
    ]);

  await t.test("columns that cannot play their parts are refused, with the reason", async () => {
    const reasons = {
      "parent => 'loose'": /no foreign key/,
      "parent => 'hidden'": /does not sync/,
      "parent => 'up', scope => 'up'": /two parts/,
      "parent => 'up', sort => 'at'": /cannot hold sort keys/,
      "parent => 'up', sort => 'id'": /"C" collation/,
      "parent => 'up', scope => 'at'": /type numeric/,
    };
    for (const [options, detail] of Object.entries(reasons))
      await assert.rejects(declare(options), { detail }, options);
    await assert.rejects(declare("parent => 'nope'"), { code: "42703" });
    await assert.rejects(sql("SELECT ship.tree('team_members', 'team_id')"), /does not sync/);
    await assert.rejects(sql("SET LOCAL ROLE ship_user; SELECT ship.drop_tree('pages')"), /must be owner/);
  });

  await t.test("rows that are no tree are refused, and one of them is named", async () => {
    const flaws = {
      "VALUES (1, 2, 'a'), (2, 1, 'a'), (3, NULL, 'a')": /key [12] is in or under a cycle/,
      "VALUES (1, NULL, 'a'), (2, 1, NULL)": /key 2 has a parent in another scope/,
      "SELECT n, nullif(n - 1, 0), 'a' FROM generate_series(1, 1001) n": /key 1001 is more than 1000 levels/,
    };
    for (const [rows, detail] of Object.entries(flaws)) {
      await sql(`INSERT INTO ${NODES} ${rows}`);
      await assert.rejects(declare("parent => 'up', scope => 'scope'"), { code: "23514", detail });
      await sql(`TRUNCATE ${NODES}`);
    }
    assert.equal(await triggers(NODES), 0);
  });

  await t.test("odd names work, and a deferred key opens no way round", async () => {
    for (const _ of ["once", "again"]) await declare("parent => 'UP', scope => '\"scope\"'");
    await sql(
      `INSERT INTO ${NODES} VALUES (1, NULL, 'a'), (2, 1, 'a'); UPDATE ${NODES} SET "$trash" = true WHERE "Id" = 1`,
    );
    assert.equal(await value(`SELECT "$trash" FROM ${NODES} WHERE "Id" = 2`), true);
    await sql(`UPDATE ${NODES} SET "$trash" = NULL WHERE "Id" = 1`);
    assert.equal(await value(`SELECT "$trash" FROM ${NODES} WHERE "Id" = 2`), null);
    const again = (row) => sql(`DELETE FROM ${NODES} WHERE "Id" = 1; INSERT INTO ${NODES} VALUES ${row}`);
    await assert.rejects(again("(1, 2, 'a')"), CYCLE);
    await assert.rejects(again("(1, NULL, 'b')"), { constraint: "scope" });
    await assert.rejects(sql(`INSERT INTO ${NODES} VALUES (3, 4, 'a'); INSERT INTO ${NODES} VALUES (4, 3, 'a')`), {
      code: "23503",
    });
  });

  await t.test("it follows DDL, and DDL cannot take it away unsaid", async () => {
    await sql(`ALTER TABLE ${NODES} RENAME up TO above; ALTER TABLE ${NODES} DISABLE TRIGGER USER`);
    await sql(`DROP TRIGGER ship_tree_update ON ${NODES}`);
    await assert.rejects(sql(`UPDATE ${NODES} SET above = 2`), CYCLE);
    assert.deepEqual(await sql(`SELECT parent, sort, scope FROM ship.trees WHERE "table" = '${NODES}'::regclass`), [
      { parent: "above", sort: null, scope: "scope" },
    ]);
    for (const change of ["DROP above CASCADE", "DROP scope CASCADE", `DROP CONSTRAINT "No""de_up_fkey"`]) {
      await assert.rejects(sql(`ALTER TABLE ${NODES} ${change}`), { message: /cannot be a tree/ }, change);
    }
    await sql(`ALTER TABLE ${NODES} DROP "$trash" CASCADE`);
    assert.equal(await triggers(NODES), 2);
  });

  await t.test("ship.drop_tree, ship.unsync and DROP TABLE each end it", async () => {
    await sql(`SELECT ship.drop_tree('${NODES}'); UPDATE ${NODES} SET above = 2`);
    await sql(`UPDATE ${NODES} SET above = NULL`);
    await declare("parent => 'above'");
    await sql(`SELECT ship.unsync('${NODES}')`);
    assert.equal(await triggers(NODES), 0);
    await sql(`SELECT ship.sync('${NODES}', public => true), ship.tree('${NODES}', 'above'); DROP TABLE ${NODES}`);
    assert.equal(await value("SELECT count(*)::int FROM ship.hierarchies"), 1);
  });

  await t.test("trees, properties and templates survive a dump, and their rows outlive the extension", async (t) => {
    await sql("SELECT ship.properties('pages'), ship.template('copy_book', 'books', given => '{name}')");
    await plant("atlas", "a a/b");
    const copy = await cluster.createDatabase();
    t.after(() => copy.close());
    await cluster.psql(copy, await cluster.client("pg_dump", [database.url]));
    await assert.rejects(copy.sql("UPDATE pages SET parent_id = k('b')"), CYCLE);
    assert.equal(
      await copy.value("SELECT paths($1)", [await copy.value("SELECT ship.fork('books', k('atlas'))")]),
      "a a/b",
    );
    assert.deepEqual(await copy.value("SELECT ship.manifest()"), await value("SELECT ship.manifest()"));
    await copy.sql("DROP EXTENSION ship_sync CASCADE; UPDATE pages SET title = 'free'; SELECT type FROM pages_values");
    assert.equal(await copy.value("SELECT count(*)::int FROM pages"), 4);
  });
});
