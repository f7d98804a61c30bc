import assert from "node:assert/strict";
import { test } from "node:test";
import { CREWS, itemsOf, ON_HAND, onHand, takePart } from "../fixtures/index.js";
import { poll, tokenFor, Writer, world } from "../harness/index.js";

const MB = 1024 * 1024;
const END_REPLICATION =
  "SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE database = current_database()";

test("200 clients that stop reading cost bounded memory, and hold up neither a reader nor the slot", async (t) => {
  const { sql, value, database, fanout, subscribe, settle } = await world(t, {
    schema: CREWS,
    env: { SHIP_STREAM_BYTES: MB, SHIP_MEMORY_BYTES: 64 * MB, SHIP_HISTORY_BYTES: MB },
  });
  const reader = await subscribe("ana", [itemsOf("harbor")]);
  const stalled = await Promise.all(Array.from({ length: 200 }, () => subscribe("ben", [itemsOf("harbor")])));
  for (const client of stalled) client.stall();
  const before = fanout.process.peakBytes();

  // One copy of this would pass the bound below, let alone 200.
  const ROUNDS = 640;
  for (let round = 1; round <= ROUNDS; round++) {
    await sql("UPDATE items SET title = $1, notes = repeat('x', $2) WHERE id = 'door'", [round, MB / 4]);
    await reader.until(() => reader.bytes.includes(`"harbor","${round}"`));
    reader.bytes = reader.bytes.slice(-100);
  }
  const grown = (fanout.process.peakBytes() - before) / MB;
  t.diagnostic(`the fanout grew by ${grown.toFixed(0)} MB while ${ROUNDS / 4} MB went past 200 stalled clients`);
  assert.ok(grown < 80, `the fanout grew by ${grown} MB`);
  assert.deepEqual(reader.starts, ["load"]);
  const written = await value("SELECT pg_current_wal_lsn()");
  await database.reaches(
    "SELECT confirmed_flush_lsn >= $1 FROM pg_replication_slots WHERE database = current_database()",
    [written],
  );

  const returning = stalled.splice(0, 5);
  for (const client of stalled) client.leave();
  for (const client of returning) client.unstall();
  await settle(reader, ...returning);
});

test("a commit larger than a stream's queue still arrives, whole", async (t) => {
  const { sql, subscribe, settle } = await world(t, { schema: CREWS, env: { SHIP_STREAM_BYTES: MB } });
  const ana = await subscribe("ana", [itemsOf("harbor")]);
  const counts = ana.watch(() => ana.rows().length);
  await sql(
    "INSERT INTO items SELECT 'bulk ' || n, 'harbor', 'Bulk', repeat('x', 400) FROM generate_series(1, 10000) n",
  );
  await settle(ana);
  assert.deepEqual(counts, [1, 10001]);
});

test("writes made while the replication connection is down leave no gap", async (t) => {
  const { sql, database, fanout, subscribe, settle } = await world(t, { schema: CREWS });
  const [online, offline] = await Promise.all(["ana", "ben"].map((user) => subscribe(user, ["my_items"])));
  offline.leave();

  fanout.freeze();
  await sql(END_REPLICATION);
  await database.reaches("SELECT count(*) = 0 FROM pg_replication_slots WHERE database = current_database()");
  await sql("INSERT INTO items VALUES ('unseen', 'harbor', 'In the gap'); DELETE FROM items WHERE id = 'roof'");
  fanout.thaw();

  await settle(online);
  await sql("INSERT INTO items VALUES ('later', 'harbor', 'After the gap')");
  await settle(online, await offline.connect());
  assert.deepEqual(online.column("id"), ["door", "later", "unseen"]);
});

test("an invalidated slot is replaced, with no gap", async (t) => {
  const { sql, value, database, fanout, subscribe, settle } = await world(t, {
    schema: CREWS,
    settings: { max_slot_wal_keep_size: "1MB" },
  });
  const ana = await subscribe("ana", ["my_stock"]);
  const slot = await value("SELECT slot_name FROM pg_replication_slots");

  fanout.freeze();
  for (let n = 0; n < 3; n++) await sql("UPDATE stock SET on_hand = on_hand + 1; SELECT pg_switch_wal()");
  await sql("CHECKPOINT");
  await database.reaches("SELECT count(*) = 0 FROM pg_replication_slots WHERE wal_status <> 'lost'");
  await sql("UPDATE stock SET on_hand = on_hand + 1");
  fanout.thaw();

  await settle(ana);
  assert.equal(onHand(ana, "hinges"), 9);
  assert.notEqual(await value("SELECT slot_name FROM pg_replication_slots"), slot);
});

test("with no slot to be had, /readyz says why, writes still apply, and reads catch up later", async (t) => {
  const { sql, value, database, fanout, subscribe, settle } = await world(t, {
    schema: CREWS,
    settings: { max_replication_slots: 1 },
  });
  const ana = await subscribe("ana", ["my_stock"]);
  fanout.freeze();
  await sql(END_REPLICATION);
  await database.reaches("SELECT count(*) = 0 FROM pg_replication_slots");
  await sql("SELECT pg_create_physical_replication_slot('in_the_way')");
  fanout.thaw();

  const saysWhy = async () => /slots are in use/.test(await fanout.monitor("/readyz"));
  await poll(saysWhy, "/readyz to name the cause");
  assert.equal((await fanout.request("GET", "/healthz")).status, 200);
  assert.deepEqual(await new Writer(fanout, "ben").write([takePart("hinges")]), [undefined]);
  assert.equal(await value(ON_HAND, ["hinges"]), 4);

  await sql("SELECT pg_drop_replication_slot('in_the_way')");
  await settle(ana);
});

test("the fanout and its clients outlast a crash of Postgres", async (t) => {
  const { cluster, subscribe, settle } = await world(t, { schema: CREWS, settings: {} });
  const ana = await subscribe("ana", ["my_stock"]);
  await cluster.stop();
  const taken = ana.mutate("take_part", { stock_id: "hinges" });
  await cluster.resume();
  assert.equal(await taken, undefined);
  await settle(ana);
  assert.equal(onHand(ana, "hinges"), 4);
});

for (const signal of ["SIGINT", "SIGTERM", "SIGKILL"]) {
  test(`a fanout that ends by ${signal}, with a stream open, leaves no slot to hold WAL`, async (t) => {
    const { database, fanout, subscribe } = await world(t, { schema: CREWS });
    await subscribe("ana", ["my_stock"]);
    const { code } = await fanout.process.stop(signal);
    assert.equal(code, signal === "SIGKILL" ? null : 0);
    await database.reaches("SELECT count(*) = 0 FROM pg_replication_slots WHERE database = current_database()");
  });
}

test("1,000 clients join a restarted node in turn, and writes do not wait for them", async (t) => {
  const schema = `${CREWS} INSERT INTO crew_members SELECT 'north', n FROM generate_series(0, 999) n;`;
  const { sql, value, fanout, session, subscribe } = await world(t, { schema, env: { SHIP_JOIN_CONNECTIONS: 5 } });
  const crowd = await Promise.all(Array.from({ length: 1000 }, (_, user) => subscribe(`${user}`, [itemsOf("harbor")])));
  await fanout.kill();
  await sql("UPDATE items SET title = 'After the restart'");
  const migration = await session();
  await fanout.start();
  await migration.sql("BEGIN; LOCK items");
  const late = subscribe("ana", [itemsOf("harbor")]);
  assert.equal(await new Writer(fanout, "ana").mutate("take_part", { stock_id: "hinges" }), undefined);
  await migration.sql("COMMIT");
  for (const client of [...crowd, await late])
    await client.until(() => client.column("title")[0] === "After the restart");
  const connections =
    "SELECT count(*)::int FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'ship'";
  assert.ok((await value(connections)) <= 9);
});

test("the slot keeps up with 200 MB that is written to a table that does not sync", async (t) => {
  const { sql, value, database, fanout } = await world(t, { schema: CREWS, settings: {} });
  const before = await value("SELECT pg_current_wal_lsn()");
  await sql("CREATE TABLE bulk AS SELECT repeat(md5(n::text), 30) FROM generate_series(1, 210000) n");
  assert.ok((await value("SELECT (pg_current_wal_lsn() - $1)::float", [before])) > 200e6);
  await poll(async () => {
    await sql("CHECKPOINT");
    return (
      (await fanout.metric("ship_retained_wal_bytes")) < MB &&
      database.value("SELECT retained_wal_bytes < 1e6 FROM ship.status")
    );
  }, "the WAL to be let go");
});

test("one user's streams and rate are limited, and nobody else's", async (t) => {
  const { fanout, subscribe } = await world(t, { schema: CREWS, env: { SHIP_USER_REQUESTS: 2 } });
  const ask = (user) => fanout.request("POST", "/v1/mutate", { token: tokenFor(user), body: "{}" });
  const [first] = await Promise.all([1, 2].map(() => subscribe("ana", ["my_stock"])));
  const { status, json } = await ask("ana");
  assert.deepEqual([status, json.error.message], [429, "a user may have 2 streams and requests open on a node"]);
  assert.equal((await ask("ben")).status, 400);
  first.leave();
  await poll(async () => (await ask("ana")).status === 400, "the stream's place");
  await poll(async () => /20 requests a second/.test((await ask("cy")).text), "the rate");
  await poll(async () => (await ask("cy")).status === 400, "the next second");
});

test("a node that is told to stop finishes its writes, and lets its streams go one by one", async (t) => {
  const { sql, value, database, fanout, session, subscribe } = await world(t, { schema: CREWS });
  const crowd = await Promise.all(Array.from({ length: 100 }, () => subscribe("ana", [itemsOf("harbor")])));
  const locker = await session();
  await locker.sql("BEGIN; SELECT FROM stock FOR UPDATE");
  const posted = new Writer(fanout, "ben").post(1, [takePart("hinges")]);
  await database.reaches("SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event_type = 'Lock'");
  const ends = crowd.map((client) => client.until(() => client.errors.length).then(() => performance.now()));
  fanout.process.signal("SIGTERM");
  await Promise.race(ends);
  await sql("UPDATE items SET title = 'While draining'");
  const times = await Promise.all(ends);
  await locker.sql("COMMIT");
  assert.deepEqual([(await posted).json, await value(ON_HAND, ["hinges"])], [{ settled: 1 }, 4]);
  assert.equal((await fanout.process.ended()).code, 0);
  assert.ok(Math.max(...times) - Math.min(...times) > 300);
  assert.ok(crowd.some(({ bytes }) => bytes.includes("While draining")));
});

test("metrics, the log and ship.status tell what a node does", async (t) => {
  const { sql, fanout, subscribe, settle } = await world(t, { schema: CREWS, env: { SHIP_LOG_FORMAT: "JSON" } });
  const figures = (...names) => Promise.all(names.map((name) => fanout.metric(`ship_${name}`)));
  assert.deepEqual(await figures("reading", "streams", "joins_total", "queue_bytes"), [1, 0, 0, 0]);
  const ana = await subscribe("ana", ["my_stock"]);
  await settle(ana);
  const [streams, joins, commits, lag] = await figures(
    "streams",
    "joins_total",
    "commit_lag_seconds_count",
    "commit_lag_seconds_sum",
  );
  assert.ok(streams === 1 && joins >= 1 && commits >= 2 && lag > 0 && lag < 60, String([streams, joins, commits, lag]));
  const { level, message, through } = JSON.parse(fanout.process.stderr.split("\n")[0]);
  assert.deepEqual([level, message, through], ["INFO", "reading the log", "slot"]);
  const watched =
    "SET ROLE pg_monitor; SELECT 1 / (readers = 1 AND log_bytes > 0 AND oldest_change < latest_change)::int FROM ship.status; RESET ROLE";
  await sql(watched);
  await assert.rejects(sql("SET LOCAL ROLE ship_user; TABLE ship.status"), { code: "42501" });
});
