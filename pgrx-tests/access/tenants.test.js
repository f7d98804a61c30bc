// What one subscription costs in a database with many tenants, or in one large tenant.
import assert from "node:assert/strict";
import { test } from "node:test";
import { INCLUDED, rowsRead, SCHEMA } from "../fixtures/tenants.js";
import { world } from "../harness/index.js";

const AUTHORS = `
  ALTER TABLE cards ADD author text; ALTER TABLE remarks ADD author text;
  CREATE INDEX ON cards (author); CREATE INDEX ON remarks (author);
  SELECT ship.sync('cards', via => 'up', owner => 'author'), ship.sync('remarks', via => 'up', owner => 'author');
  ANALYZE;`;

const remarksOf = (card) => ({ name: "remarks_of", args: { card } });
const byKey = (key) => ({ name: "remark", args: { key } });

for (const [what, user, query, more = "", ids = [1]] of [
  ["a query with no filter reads no other tenant's rows", "ana", "all_remarks"],
  ["nor does it where either of two columns grants a row", "ana", "all_remarks", AUTHORS],
  ["a query on one parent reads no other parent", "ben", remarksOf(1)],
  ["nor does a query on one key", "ben", byKey(1)],
  ["nor on a key that is not there", "ben", byKey(0), "", []],
  ["nor on another tenant's key", "ben", byKey(4000), "", []],
  ["nor on a parent that is not there", "ben", remarksOf(0), "", []],
  ["nor on another tenant's parent", "ben", remarksOf(4000), "", []],
  ["an include reads only what is under its query", "ben", INCLUDED],
]) {
  test(what, async (t) => {
    const made = await world(t, { schema: SCHEMA + more });
    const read = await rowsRead(made, ["lists", "cards", "remarks"], async () => {
      assert.deepEqual((await made.subscribe(user, [query])).column("id"), ids);
    });
    assert.ok(read >= ids.length && read < 100, `it read ${read} rows`);
  });
}

test("a query on one parent joins again only for changes above that parent", async (t) => {
  const { sql, fanout, subscribe, settle } = await world(t, { schema: SCHEMA });
  const ben = await subscribe("ben", [remarksOf(1)]);
  const joins = await fanout.metric("ship_joins_total");
  await sql(`INSERT INTO boards VALUES (0, 1); INSERT INTO lists VALUES (0, 1); INSERT INTO cards VALUES (0, 1);
    UPDATE lists SET up = 4000 WHERE id = 2; DELETE FROM staff WHERE org = 3; INSERT INTO remarks VALUES (0, 1)`);
  await ben.until(() => ben.rows().length === 2);
  assert.equal(await fanout.metric("ship_joins_total"), joins);

  for (const table of ["boards", "lists", "cards"]) {
    for (const [up, rows] of [
      [4000, 0],
      [5, 2],
      [1, 2],
    ]) {
      await sql(`UPDATE ${table} SET up = ${up} WHERE id = 1`);
      await settle(ben);
      assert.equal(ben.rows().length, rows, `with ${table} under ${up}`);
    }
  }
});

test("a parent that is out of reach, or not there yet, is found when anything above it changes", async (t) => {
  const { sql, subscribe, settle } = await world(t, { schema: SCHEMA });
  const [hidden, missing] = await Promise.all([2, 0].map((card) => subscribe("ana", [remarksOf(card)])));
  await sql(
    "UPDATE boards SET up = 1 WHERE id = 2; INSERT INTO cards VALUES (0, 1); INSERT INTO remarks VALUES (0, 0)",
  );
  await settle(hidden, missing);
  assert.deepEqual([hidden.column("id"), missing.column("id")], [[2], [0]]);
});

test("law 6: a stream shows neither whether a hidden row is there, nor what becomes of it", async (t) => {
  const odd = "CREATE POLICY odd ON remarks AS RESTRICTIVE USING (id <> 7 OR up = 8);";
  const { sql, subscribe, settle } = await world(t, { schema: SCHEMA + odd });
  const queries = [byKey(0), byKey(7), byKey(4000), remarksOf(0), remarksOf(4000)];
  const ben = await subscribe("ben", queries);
  assert.equal(new Set(ben.replica.scopes.map(({ tag }) => tag)).size, 1);

  await ben.connect();
  ben.bytes = "";
  await sql("UPDATE remarks SET up = 9 WHERE id = 7; UPDATE lists SET up = 4001 WHERE id = 4000");
  await sql("INSERT INTO cards VALUES (0, 4002); INSERT INTO remarks VALUES (0, 0)");
  await settle(ben);
  assert.match(ben.bytes, /^event: commit\n.*"refusals".*\n\n$/);

  await sql("UPDATE remarks SET up = 8 WHERE id = 7; INSERT INTO staff VALUES (4001, 'ben'), (4002, 'ben')");
  await settle(ben);
  assert.ok(ben.replica.scopes.every((scope) => scope.rows().length === 1));
});

test("an argument that the parent's key cannot hold matches nothing", async (t) => {
  const { subscribe } = await world(t, { schema: SCHEMA });
  const rows = async (card) => (await subscribe("ana", [{ name: "remarks_on", args: { card } }])).rows().length;
  assert.deepEqual(await Promise.all(["1.5", "1e30", "1.0"].map(rows)), [0, 0, 1]);
});

test("an include follows a move at any level above it", async (t) => {
  const { sql, subscribe } = await world(t, { schema: SCHEMA });
  const ana = await subscribe("ana", [INCLUDED]);
  for (const table of ["boards", "lists", "cards", "remarks"]) {
    for (const up of [4000, 1]) {
      await sql(`UPDATE ${table} SET up = ${up} WHERE id = 1`);
      await ana.until(() => ana.rows().length === Number(up === 1), `${table} under ${up}`);
    }
  }
});

test("a query on one key follows its row to other parents, out of reach and back", async (t) => {
  const { sql, fanout, subscribe, settle } = await world(t, { schema: SCHEMA });
  const ben = await subscribe("ben", [byKey(1)]);
  const joins = await fanout.metric("ship_joins_total");
  for (const change of [
    "INSERT INTO cards VALUES (0, 1)",
    "DELETE FROM remarks WHERE id = 1",
    "INSERT INTO remarks VALUES (1, 1)",
  ]) {
    await sql(change);
    await settle(ben);
  }
  assert.equal(await fanout.metric("ship_joins_total"), joins);

  for (const [change, rows] of [
    ["UPDATE remarks SET up = 7 WHERE id = 1", 1],
    ["UPDATE lists SET up = 4000 WHERE id = 7", 0],
    ["INSERT INTO staff VALUES (4000, 'ben')", 1],
    ["DELETE FROM remarks WHERE id = 1", 0],
    ["INSERT INTO remarks VALUES (1, 9)", 1],
    ["UPDATE remarks SET up = 4001 WHERE id = 1", 0],
  ]) {
    await sql(change);
    await settle(ben);
    assert.equal(ben.rows().length, rows, change);
  }
});
