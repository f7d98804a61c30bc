// A parent that comes, moves or goes costs only the rows under it.
import assert from "node:assert/strict";
import { test } from "node:test";
import * as lineage from "../fixtures/lineage.js";
import { INCLUDED, SCHEMA } from "../fixtures/tenants.js";
import { assertNeverSent, world } from "../harness/index.js";
import { poll } from "../harness/wait.js";

const crowd = (count) => `
  INSERT INTO cards SELECT -n, 1 FROM generate_series(1, ${count}) n;
  INSERT INTO remarks SELECT -n, -n FROM generate_series(1, ${count}) n;`;

const rowsIn = (bytes) =>
  [...bytes.matchAll(/^event: rows\ndata: (.*)$/gm)].flatMap(([, data]) => {
    const { put, remove } = JSON.parse(data);
    return (put ?? remove).map(([id]) => `${put ? "+" : "-"}${id}`);
  });

for (const [what, query] of [
  ["an include", INCLUDED],
  ["a query with no filter", "all_remarks"],
]) {
  test(`${what} is sent only the rows under a parent that changes, and is not read again`, async (t) => {
    const { sql, fanout, subscribe, settle } = await world(t, { schema: SCHEMA + crowd(500) });
    const ana = await subscribe("ana", [query]);
    for (const [change, sent] of [
      ["INSERT INTO cards VALUES (0, 1)", []],
      ["INSERT INTO remarks VALUES (0, 0)", ["+0"]],
      ["UPDATE cards SET up = 1 WHERE id = 7", ["+7"]],
      ["UPDATE lists SET up = 1 WHERE id = 8", ["+8"]],
      ["INSERT INTO cards VALUES (9000, 8); INSERT INTO remarks VALUES (9000, 9000)", ["+9000"]],
      ["UPDATE cards SET up = 8 WHERE id = 7", []],
      ["UPDATE lists SET up = 8 WHERE id = 8", ["-7", "-8", "-9000"]],
      ["DELETE FROM remarks WHERE id = 0; DELETE FROM cards WHERE id = 0", ["-0"]],
    ]) {
      ana.bytes = "";
      await sql(change);
      await settle(ana);
      assert.deepEqual(rowsIn(ana.bytes).sort(), sent, change);
    }
    assert.equal(await fanout.metric("ship_snapshots_total"), 1);

    // The amended scope is the one that Postgres would grant.
    await ana.connect();
    assert.deepEqual(ana.starts, ["load", "replay"]);
  });

  test(`${what} keeps its hashes through partial resyncs, so a reset resends nothing`, async (t) => {
    const { sql, subscribe, settle } = await world(t, { schema: SCHEMA + crowd(500) });
    const ana = await subscribe("ana", [query]);
    for (const up of ["1 WHERE id = 7", "9 WHERE id = -1"]) {
      await sql(`UPDATE cards SET up = ${up}`);
      await settle(ana);
    }
    ana.bytes = "";
    await sql("GRANT SELECT ON remarks TO ship_user");
    await settle(ana);
    assert.deepEqual([ana.bytes.includes("event: scope"), rowsIn(ana.bytes)], [true, []]);
  });

  test(`law 6: ${what} hears nothing of a parent that it has lost`, async (t) => {
    const { sql, fanout, subscribe, settle } = await world(t, { schema: SCHEMA });
    const ana = await subscribe("ana", [query]);
    await sql("UPDATE lists SET up = 2 WHERE id = 1; INSERT INTO remarks VALUES (777001, 1)");
    await settle(ana);
    const [sent, joins] = [ana.bytes, await fanout.metric("ship_joins_total")];
    await sql("INSERT INTO cards VALUES (777002, 1); INSERT INTO remarks VALUES (777003, 777002)");
    await poll(
      async () => (await fanout.metric("ship_joins_total")) > joins,
      () => "the dependency that was left behind",
    );
    await settle(ana);
    assert.match(ana.bytes.slice(sent.length), /^event: commit\n.*"refusals".*\n\n$/);
    assertNeverSent(ana, "[777001", "[777002", "[777003");
  });
}

test("law 6: a version that was written while its parent was out of reach is never sent", async (t) => {
  const { sql, fanout, subscribe, settle } = await world(t, { schema: SCHEMA });
  const ana = await subscribe("ana", [INCLUDED]);
  fanout.freeze();
  await sql("UPDATE cards SET up = 2 WHERE id = 1");
  await sql("UPDATE remarks SET id = 777001 WHERE id = 1");
  await sql("UPDATE remarks SET id = 777002 WHERE id = 777001");
  await sql("UPDATE cards SET up = 1 WHERE id = 1");
  fanout.thaw();
  await settle(ana);
  assertNeverSent(ana, "[777001");
});

test("past the limits of a partial resync, the rows are read whole", async (t) => {
  const wide = "ALTER TABLE remarks ADD body text; SELECT ship.sync('remarks', via => 'up');";
  const { sql, fanout, subscribe, settle } = await world(t, { schema: SCHEMA + wide });
  const ana = await subscribe("ana", [INCLUDED]);
  for (const change of [
    crowd(1001),
    "UPDATE lists SET up = 2 WHERE id = 1",
    "UPDATE remarks SET body = repeat('x', 1100000) WHERE id = 7; UPDATE lists SET up = 1 WHERE id = 7",
  ]) {
    const before = await fanout.metric("ship_snapshots_total");
    await sql(change);
    await settle(ana);
    assert.ok((await fanout.metric("ship_snapshots_total")) > before, change);
  }
});

test("the dependencies that partial resyncs leave behind are cleared now and then", async (t) => {
  const { sql, fanout, subscribe, settle } = await world(t, { schema: SCHEMA });
  const ana = await subscribe("ana", [INCLUDED]);
  for (let round = 1; round <= 8; round++) {
    await sql("INSERT INTO cards SELECT -100 * $1 - n, 1 FROM generate_series(1, 30) n", [round]);
    await settle(ana);
  }
  const snapshots = await fanout.metric("ship_snapshots_total");
  assert.ok(snapshots > 1 && snapshots < 5, `${snapshots} snapshots`);
});

test("row security that is forced on the owner hides no lost row from a partial resync", async (t) => {
  const owned = `DO $$ BEGIN CREATE ROLE keeper; EXCEPTION WHEN duplicate_object THEN END $$;
    ${["cards", "remarks"].map((table) => `ALTER TABLE ${table} OWNER TO keeper, FORCE ROW LEVEL SECURITY;`).join("")}`;
  const { sql, fanout, subscribe, settle } = await world(t, { schema: SCHEMA + owned });
  const ana = await subscribe("ana", [INCLUDED]);
  await sql("UPDATE lists SET up = 2 WHERE id = 1");
  await settle(ana);
  assert.deepEqual([ana.rows(), await fanout.metric("ship_snapshots_total")], [[], 1]);
});

test("a parent that a step above has lost through another table is watched anew", async (t) => {
  const policies = `CALL replant();
    ALTER POLICY readers ON people USING (is_staff(org_id));
    ALTER POLICY readers ON remarks USING (author IN (SELECT id FROM people));
    ALTER POLICY readers ON tags USING (card_id IN (SELECT card_id FROM remarks));
    DELETE FROM remarks; INSERT INTO remarks VALUES (1, 1, 'ana'); DELETE FROM cards WHERE id > 1;`;
  const { sql, subscribe, settle } = await world(t, { schema: lineage.SCHEMA + policies });
  const ana = await subscribe("ana", [
    { name: "board", args: { key: 1 }, include: "lists.cards.tags.label_id", expected: "board_labels" },
  ]);
  for (const [change, rows] of [
    ["UPDATE remarks SET author = 'ben'", 0],
    ["UPDATE people SET org_id = 1 WHERE id = 'ben'", 1],
  ]) {
    await sql(change);
    await settle(ana);
    assert.equal(ana.rows().length, rows, change);
  }
});
