// A synchronous standby: no client hears of a commit that a failover could still take back.
import assert from "node:assert/strict";
import { test } from "node:test";
import { CREWS, itemsOf, ON_HAND, onHand, takePart } from "../fixtures/index.js";
import { freePort } from "../harness/cluster.js";
import { poll, world } from "../harness/index.js";
import { Nats } from "../harness/servers.js";

const WAITING = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
const FANOUT = "FROM pg_stat_replication JOIN pg_replication_slots ON active_pid = pid WHERE slot_type = 'logical'";

async function nameStandbys({ sql, database }, names) {
  await sql(`ALTER SYSTEM SET synchronous_standby_names = '${names}'`);
  await sql("SELECT pg_reload_conf()");
  await database.reaches("SELECT current_setting('synchronous_standby_names') = $1", [names]);
}

/** Ana follows the stock on the last of the nodes, and the standby is named only once they run. */
async function withStandby(t, { env, nodes = 1 } = {}) {
  const site = await world(t, { schema: CREWS, settings: {}, env });
  const standby = await site.cluster.backup({ follows: true, port: await freePort() });
  await standby.resume();
  t.after(() => standby.stop());
  for (let count = 1; count < nodes; count++) site.fanout = await site.startFanout(env);
  const ana = await site.subscribe("ana", ["my_stock"]);
  await nameStandbys(site, "*");
  await site.database.reaches("SELECT true FROM pg_stat_replication WHERE sync_state = 'sync'");
  await site.settle(ana);
  return Object.assign(site, { standby, ana });
}

/** Waits until a commit waits for the standby, and the fanout has read all that Postgres has. */
async function waitsForStandby({ database }) {
  await database.reaches(`SELECT true ${WAITING}`);
  await isRead(database);
}

async function isRead(database) {
  const end = await database.value("SELECT pg_current_wal_flush_lsn()");
  await database.reaches(`SELECT bool_and(write_lsn >= $1) ${FANOUT}`, [end]);
}

for (const hasNats of [false, true]) {
  test(`rows, receipts and answers wait for the standby, and streams still open, ${hasNats ? "behind" : "without"} NATS`, async (t) => {
    const site = await withStandby(t, hasNats ? { env: { SHIP_NATS_URL: (await Nats.start(t)).url }, nodes: 2 } : {});
    const { standby, ana, subscribe, settle } = site;
    const [seen, settled, answers] = [ana.watch(() => onHand(ana, "hinges")), ana.replica.settled, []];
    await standby.stop();
    const written = ana.writer.write([takePart("hinges")]).then(() => answers.push("first"));
    await waitsForStandby(site);
    const again = ana.writer.post(settled + 1, [takePart("hinges")]).then(() => answers.push("again"));

    const ben = await subscribe("ben", ["my_stock"]);
    await ana.connect();
    assert.equal(ana.starts.at(-1), "replay");
    assert.deepEqual([seen, onHand(ben, "hinges"), ana.replica.settled, answers], [[5], 5, settled, []]);

    await standby.resume();
    await Promise.all([written, again]);
    await settle(ana, ben);
    assert.deepEqual(seen, [5, 4]);
  });
}

test("while the standby is away", async (t) => {
  const site = await withStandby(t);
  const { sql, value, session, database, cluster, fanout, standby, ana, subscribe, subscriber, settle } = site;

  await t.test("a commit that does not wait is streamed, but never ahead of one that does", async () => {
    const seen = ana.watch(() => [onHand(ana, "hinges"), onHand(ana, "screws")]);
    await standby.stop();
    const quick = await session();
    const takeScrew = (level) =>
      quick.sql(`SET synchronous_commit = ${level}; UPDATE stock SET on_hand = on_hand - 1 WHERE id = 'screws'`);
    await takeScrew("local");
    await takeScrew("off");
    await ana.until(() => onHand(ana, "screws") === 98);

    const slow = sql("SET LOCAL synchronous_commit = remote_apply; UPDATE stock SET on_hand = 6 WHERE id = 'hinges'");
    await database.reaches(`SELECT true ${WAITING}`);
    await takeScrew("local");
    await isRead(database);
    assert.deepEqual(seen.at(-1), [5, 98]);
    await standby.resume();
    await slow;
    await settle(ana);
    assert.deepEqual(seen.map(String), ["5,100", "5,99", "5,98", "6,98", "6,97"]);
  });

  await t.test("a commit whose wait was cancelled reaches neither an open stream nor a new one", async () => {
    await standby.stop();
    const cancelled = sql("UPDATE stock SET on_hand = 7 WHERE id = 'hinges'");
    await database.reaches(`SELECT pg_cancel_backend(pid) ${WAITING}`);
    await cancelled;
    assert.equal(await value(ON_HAND, ["hinges"]), 7);
    const [ben, snapshots] = [subscriber("ben", ["my_stock"]), await fanout.metric("ship_snapshots_total")];
    ben.open();
    await poll(async () => (await fanout.metric("ship_snapshots_total")) > snapshots, "Ben's rows to be read");
    await database.reaches("SELECT true FROM pg_stat_activity WHERE state = 'idle' AND query LIKE '%ship.barrier%'");
    await isRead(database);
    assert.deepEqual([onHand(ana, "hinges"), ben.live], [6, false]);
    await standby.resume();
    await settle(ana, ben);
  });

  await t.test("a client's write goes on waiting through a cancel, and when it is sent again", async () => {
    await standby.stop();
    const { settled } = ana.replica;
    const written = ana.writer.write([takePart("hinges")]);
    const pid = await database.reaches(`SELECT pid ${WAITING}`);
    await sql("SELECT pg_cancel_backend($1)", [pid]);
    await isRead(database);
    assert.equal(await value(`SELECT pid ${WAITING}`), pid);

    await sql("SELECT pg_terminate_backend($1)", [pid]);
    await database.reaches(`SELECT pid <> $1 ${WAITING}`, [pid]);
    await isRead(database);
    assert.deepEqual([await value(ON_HAND, ["hinges"]), onHand(ana, "hinges"), ana.replica.settled], [6, 7, settled]);
    await standby.resume();
    await written;
    await settle(ana);
    assert.equal(onHand(ana, "hinges"), 6);
  });

  await t.test(
    "a commit that a crash has made visible is not served, and the node says what it waits for",
    async () => {
      await standby.stop();
      const crashed = assert.rejects(sql("UPDATE stock SET on_hand = 50 WHERE id = 'hinges'"));
      await waitsForStandby(site);
      await cluster.stop();
      await crashed;
      await cluster.resume();
      assert.equal(await value(ON_HAND, ["hinges"]), 50);
      await poll(async () => /synchronous_standby_names/.test(await fanout.monitor("/readyz")), "the reason");
      assert.equal(onHand(ana, "hinges"), 6);
      await standby.resume();
      await settle(ana);
    },
  );

  await t.test("what was held goes out once Postgres no longer asks for a standby", async () => {
    await standby.stop();
    const ben = await subscribe("ben", [itemsOf("harbor")]);
    const written = sql("UPDATE items SET title = 'Hung' WHERE id = 'door'");
    await waitsForStandby(site);
    await nameStandbys(site, "");
    await written;
    await settle(ben);
  });
});

test("with no synchronous standby, no commit makes the fanout ask Postgres about one", async (t) => {
  const site = await world(t, { schema: CREWS, settings: { log_statement: "all" } });
  const ana = await site.subscribe("ana", ["my_stock"]);
  await ana.mutate("take_part", { stock_id: "hinges" });
  await site.sql("SELECT 'the end'");
  await site.cluster.server.printed(/execute .*ship\.apply.*the end/s, "stderr");
  assert.doesNotMatch(site.cluster.server.stderr, /execute .*ship\.confirmed/);

  await nameStandbys(site, "nobody");
  const written = site.sql("UPDATE stock SET on_hand = 6");
  await site.cluster.server.printed(/execute .*ship\.confirmed/, "stderr");
  await nameStandbys(site, "");
  await written;
});

test("the fanout never counts as a standby, whether * was set before it started or after", async (t) => {
  const site = await world(t, { schema: CREWS, settings: { synchronous_commit: "local" } });
  const { sql, value, database, startFanout } = site;
  await nameStandbys(site, "*");
  await startFanout();
  await sql("SELECT pg_reload_conf()");
  const written = sql("SET LOCAL synchronous_commit = on; UPDATE stock SET on_hand = 6");
  await waitsForStandby(site);
  assert.deepEqual(await value(`SELECT array_agg(sync_state) ${FANOUT}`), ["async", "async"]);
  assert.equal(await value(`SELECT count(*)::int ${WAITING}`), 1);
  await assert.rejects(database.sql("SELECT ship.stay_asynchronous()"), /for replication connections/);
  await nameStandbys(site, "");
  await written;
});
