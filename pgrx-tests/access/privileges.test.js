import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { CREWS } from "../fixtures/index.js";
import { assertNeverSent, world } from "../harness/index.js";

const DENIED = { code: "42501" };

/** Makes a role that can log in, and returns its URL. `grants` says what else it gets, naming it `%I`. */
async function login({ cluster, database }, grants = "") {
  const role = `role_${randomUUID().slice(0, 8)}`;
  await database.sql(`CREATE ROLE ${role} LOGIN PASSWORD '${cluster.password}'; ${grants.replaceAll("%I", role)}`);
  return database.url.replace("//postgres:", `//${role}:`);
}

for (const [who, grants] of Object.entries({
  "a role with no grants": "",
  "a member of ship_user": "GRANT ship_user TO %I",
})) {
  test(`${who} can neither read the log, write our tables, nor call the fanout's functions`, async (t) => {
    const site = await world(t, { schema: CREWS, fanout: false });
    const { sql } = await site.session(await login(site, grants));
    for (const table of ["log", "clients", "outcomes", "keys"])
      await assert.rejects(sql(`TABLE ship.${table}`), DENIED);
    for (const name of ["apply", "resync", "rows", "barrier"])
      await assert.rejects(sql(`SELECT ship.${name}('')`), DENIED);
    const writable = await sql(`
      SELECT relname FROM pg_class WHERE relnamespace = 'ship'::regnamespace AND relkind = 'r'
        AND has_table_privilege(oid, 'INSERT, UPDATE, DELETE, TRUNCATE')`);
    assert.deepEqual(writable, []);
  });
}

test("a role with no grants can neither declare nor mutate", async (t) => {
  const site = await world(t, { schema: CREWS, fanout: false });
  const { sql } = await site.session(await login(site));
  await assert.rejects(sql("SELECT ship.sync('items', public => true)"), DENIED);
  await assert.rejects(sql("SELECT ship.mutation('take_part')"), DENIED);
  await sql(`SET request.jwt.claims = '{"sub": "ana"}'`);
  await assert.rejects(sql(`SELECT ship.mutate('take_part', '{"stock_id": "hinges"}')`), DENIED);
});

test("a logical message is ignored, even one that holds real facts", async (t) => {
  const site = await world(t, { schema: CREWS });
  await site.sql("INSERT INTO items VALUES ('forged', 'harbor', 'Not real')");
  const facts = await site.value("SELECT facts FROM ship.log ORDER BY id DESC LIMIT 1");
  await site.sql("DELETE FROM items WHERE id = 'forged'");
  const ana = await site.subscribe("ana", ["my_items"]);

  const { sql } = await site.session(await login(site));
  for (const transactional of [true, false]) {
    await sql("SELECT pg_logical_emit_message($1, 'ship_sync', $2::bytea)", [transactional, facts]);
  }
  await site.settle(ana);
  assertNeverSent(ana, "forged");
  assert.deepEqual(ana.starts, ["load"]);
});

test("our capture trigger on a stranger's table puts nothing in anyone's replica", async (t) => {
  const site = await world(t, { schema: CREWS });
  const ana = await site.subscribe("ana", ["my_items"]);
  const definition = await site.value(`
    SELECT pg_get_triggerdef(oid) FROM pg_trigger
    WHERE tgrelid = 'items'::regclass AND tgfoid = 'ship.capture'::regproc AND tgtype & 1 = 1`);

  const { sql } = await site.session(await login(site));
  await sql("CREATE TEMPORARY TABLE items (id text PRIMARY KEY, project_id text, title text, notes text)");
  // Refusing either statement is as good as ignoring the row.
  await sql(`
    ${definition.replace("public.items", "pg_temp.items")};
    INSERT INTO pg_temp.items VALUES ('forged', 'harbor', 'Not real', '')`).catch(() => {});
  await site.settle(ana);
  assertNeverSent(ana, "forged");
});

test("tables in pg_temp do not stand in for the log, the members list or a mutation's target", async (t) => {
  const site = await world(t, { schema: CREWS });
  const cy = await site.subscribe("cy", ["my_stock"]);
  const { sql } = await site.session(await login(site, "GRANT ship_user TO %I"));
  await sql(`
    SET request.jwt.claims = '{"sub": "cy"}';
    SET search_path = pg_temp, public, ship;
    CREATE TEMPORARY TABLE log (id bigint, xid xid8, at timestamptz, facts bytea);
    CREATE TEMPORARY TABLE keys (role text, user_id text, key text, digest bytea, at timestamptz);
    CREATE TEMPORARY TABLE crew_members AS SELECT 'north' AS crew_id, 'cy' AS user_id;
    CREATE TEMPORARY TABLE stock AS SELECT 'rivets' AS id, 'south' AS crew_id, 1000 AS on_hand`);

  assert.deepEqual(await sql("SELECT id FROM public.stock"), [{ id: "rivets" }]);
  await sql(`SELECT ship.mutate('take_part', '{"stock_id": "rivets"}', key => 'once')`);
  await site.settle(cy);
  assert.deepEqual(cy.column("on_hand"), [6]);
  assert.deepEqual(await sql("SELECT FROM pg_temp.log UNION ALL SELECT FROM pg_temp.keys"), []);
});

test("the fanout needs only REPLICATION and membership of ship_fanout", async (t) => {
  const site = await world(t, { schema: CREWS, fanout: false });
  const fanout = await site.startFanout({}, await login(site, "ALTER ROLE %I REPLICATION; GRANT ship_fanout TO %I"));
  const ana = await site.subscribe("ana", ["my_stock"], { fanout });
  assert.equal(await ana.mutate("take_part", { stock_id: "hinges" }), undefined);
  await site.settle(ana);
  assert.deepEqual(ana.column("on_hand"), [100, 4]);
});
