// Postgres makes no replication slot while a writer in any database is open. Nodes serve streams all the same.
import assert from "node:assert/strict";
import { test } from "node:test";
import { CREWS, itemsOf, onHand } from "../fixtures/index.js";
import { assertNeverSent, world } from "../harness/index.js";
import { Nats } from "../harness/servers.js";

const HAS_NO_SLOT = "SELECT count(confirmed_flush_lsn) = 0 FROM pg_replication_slots";
const SCHEMA = `${CREWS} SELECT ship.drop_mutation('delete_item'), ship.pii('items', 'notes', 'id');`;

/** Returns the function that ends it. */
async function idleWriterElsewhere({ session, cluster }) {
  const writer = await session(cluster.url("postgres"));
  await writer.sql("BEGIN; CREATE TABLE unrelated ()");
  return () => writer.sql("ROLLBACK");
}

const hasSlot = (node) => node.process.printed(/polling the log.*reading the log/s, "stderr");

test("after its slot breaks, a node serves streams past an idle writer in another database", async (t) => {
  const site = await world(t, { schema: SCHEMA, settings: {} });
  const { sql, value, session, fanout, subscribe, settle } = site;
  const [ana, ben] = [await subscribe("ana", ["my_stock", "my_items"]), await subscribe("ben", ["my_items"])];
  const end = await idleWriterElsewhere(site);
  await sql("SELECT pg_terminate_backend(pid) FROM pg_stat_replication");
  await fanout.process.printed(/polling the log/, "stderr");
  await settle(ana, ben);

  await t.test("with writes, receipts and sealed values, as deltas", async () => {
    const snapshots = await fanout.metric("ship_snapshots_total");
    assert.equal(await ana.mutate("take_part", { stock_id: "hinges" }), undefined);
    await sql("UPDATE items SET notes = 'personal' WHERE id = 'door'");
    await settle(ana, ben);
    assert.deepEqual([onHand(ana, "hinges"), await fanout.metric("ship_snapshots_total")], [4, snapshots]);
    await sql("DELETE FROM items WHERE id = 'door'");
    await settle(ana, ben);
  });

  await t.test("a commit arrives whole, though it logged its first rows before one that was sent earlier", async () => {
    const seen = ana.watch(() => ana.rows("my_items").length);
    const slow = await session();
    await slow.sql("BEGIN; INSERT INTO items SELECT n, 'harbor', repeat('x', 10000) FROM generate_series(1, 60) n");
    await sql("INSERT INTO items VALUES ('quick', 'harbor', 'Committed first')");
    await settle(ana);
    await slow.sql("COMMIT");
    await settle(ana);
    assert.deepEqual(seen, [1, 2, 62]);
  });

  await t.test("concurrent writers of one row are seen in their order", async () => {
    const seen = ana.watch(() => onHand(ana, "screws"));
    await Promise.all(
      Array.from({ length: 60 }, () => sql("UPDATE stock SET on_hand = on_hand - 1 WHERE id = 'screws'")),
    );
    await settle(ana);
    assert.deepEqual(
      seen,
      Array.from({ length: 61 }, (_, taken) => 100 - taken),
    );
  });

  await t.test("nothing that follows a revocation gets through", async () => {
    await sql("DELETE FROM crew_members WHERE user_id = 'ben'");
    await sql("INSERT INTO items VALUES ('safe', 'harbor', 'The combination')");
    await settle(ana, ben);
    assertNeverSent(ben, "combination");
  });

  await t.test("and it goes over to a slot once it can have one", async () => {
    assert.equal(await value(HAS_NO_SLOT), true);
    await Promise.all([end(), sql("UPDATE stock SET on_hand = 1")]);
    await hasSlot(fanout);
    await settle(ana, ben);
  });
});

test("a node starts past a long writer in its own database, and misses nothing that it had logged", async (t) => {
  const site = await world(t, { schema: CREWS, settings: {}, fanout: false });
  const { sql, value, session, subscribe, settle } = site;
  await idleWriterElsewhere(site);
  const slow = await session();
  await slow.sql("BEGIN; DELETE FROM crew_members WHERE user_id = 'ben'");
  await slow.sql("INSERT INTO items SELECT n, 'harbor', repeat('x', 10000) FROM generate_series(1, 60) n");
  assert.ok((await slow.sql("SELECT FROM ship.log WHERE xid = pg_current_xact_id()")).length > 0);

  site.fanout = await site.startFanout();
  const [ana, ben] = [await subscribe("ana", ["my_stock", "my_items"]), await subscribe("ben", ["my_items"])];
  const seen = ana.watch(() => ana.rows("my_items").length);
  await ana.mutate("take_part", { stock_id: "hinges" });
  await slow.sql("COMMIT");
  await sql("UPDATE items SET title = 'The combination' WHERE id = 'door'");
  await settle(ana, ben);
  assert.deepEqual([seen, ben.rows(), await value(HAS_NO_SLOT)], [[2, 62], [], true]);
  assertNeverSent(ben, "combination");
});

test("nodes that share a reader start past an idle writer in another database", async (t) => {
  const site = await world(t, { schema: CREWS, settings: {}, fanout: false });
  const { sql, value, startFanout, subscribe, settle } = site;
  const [env, end] = [{ SHIP_NATS_URL: (await Nats.start(t)).url }, await idleWriterElsewhere(site)];
  const nodes = await Promise.all([startFanout(env), startFanout(env)]);
  const people = await Promise.all(nodes.map((fanout) => subscribe("ana", [itemsOf("harbor")], { fanout })));
  await sql("UPDATE items SET title = 'With no slot'");
  await settle(...people);
  assert.equal(await value(HAS_NO_SLOT), true);

  await end();
  await Promise.all(nodes.map(hasSlot));
  await sql("UPDATE items SET title = 'With one'");
  await settle(...people);
  assert.equal(await value("SELECT readers::int FROM ship.status"), 1);
});
