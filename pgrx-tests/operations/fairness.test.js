// One user's slow, blocked or abandoned work holds up nobody else. In each story Mal is that user.
import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { CREWS, itemsOf, ON_HAND, published, rename, takePart } from "../fixtures/index.js";
import { as, firstWrites, GATED, IS_IDLE, post, SLEEPERS, slow, times } from "../fixtures/neighbours.js";
import { poll, tokenFor, Writer, world } from "../harness/index.js";
import { pgbouncer } from "../harness/servers.js";

const PRICES = `${CREWS} CREATE TABLE prices (id int PRIMARY KEY); INSERT INTO prices VALUES (1); ${published("prices")}`;
const SLOW_STOCK = `${GATED}
  INSERT INTO crew_members VALUES ('north', 'mal');
  CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM public.gate(); RETURN NULL; END';
  CREATE TRIGGER dawdle AFTER UPDATE ON stock FOR EACH ROW EXECUTE FUNCTION dawdle();`;

const reaches = (fanout, metric, least) =>
  poll(async () => (await fanout.metric(metric)) >= least, `${least} ${metric}`);
const ask = (fanout, user, path, body) => fanout.request("POST", `/v1/${path}`, { token: tokenFor(user), body });

const LOCKS = {
  table: [PRICES, "TRUNCATE prices; INSERT INTO prices VALUES (2)"],
  partition: [
    `${CREWS} CREATE TABLE prices (id int PRIMARY KEY) PARTITION BY RANGE (id);
     CREATE TABLE low_prices PARTITION OF prices DEFAULT; ${published("prices")}`,
    "TRUNCATE low_prices; INSERT INTO prices VALUES (2)",
  ],
};
for (const [what, [schema, change]] of Object.entries(LOCKS)) {
  test(`a locked ${what} delays only its own queries, and no connection waits for it`, async (t) => {
    const { fanout, value, session, subscribe } = await world(t, { schema, env: { SHIP_JOIN_CONNECTIONS: 1 } });
    await subscribe("ana", ["all_prices"]);
    const migration = await session();
    await migration.sql(`BEGIN; ${change}`);
    const waiting = times(100, (n) => subscribe(`user ${n}`, ["all_prices"]));
    await reaches(fanout, "ship_streams", 101);
    for (const user of ["ana", "ben", "ana"]) {
      assert.deepEqual((await subscribe(user, [itemsOf("harbor")])).column("id"), ["door"]);
    }
    assert.equal(await value("SELECT count(*)::int FROM pg_locks WHERE waitstart < now() - interval '150 ms'"), 0);
    await migration.sql("COMMIT");
    for (const client of await Promise.all(waiting)) assert.deepEqual(client.column("id"), [2]);
  });
}

test("a stream goes on while a query that was added to it waits for a lock", async (t) => {
  const { sql, session, subscribe, settle } = await world(t, { schema: PRICES });
  const ana = await subscribe("ana", ["my_items"]);
  const migration = await session();
  await migration.sql("BEGIN; LOCK prices; INSERT INTO prices VALUES (2)");
  await ana.change([{ name: "all_prices" }, { name: "my_stock" }]);
  await sql("UPDATE items SET title = 'Meanwhile'");
  await ana.until(() => ana.column("title")[0] === "Meanwhile" && ana.rows("my_stock").length === 2);
  await migration.sql("COMMIT");
  await ana.until(() => ana.rows("all_prices").length === 2);
  await settle(ana);
  assert.deepEqual(ana.starts, ["load"]);
});

const SLOW_WORK = {
  "`server` mutations": ["mutate", () => firstWrites({ name: "slow_job" })],
  fetches: ["fetch", () => ({ name: "slow_report" })],
  "reads of rows": ["stream", () => ({ queries: [{ name: "all_vaults" }] })],
  grants: ["stream", () => ({ queries: [{ name: "one_vault", args: { id: 1 } }] })],
};
for (const [what, [path, body]] of Object.entries(SLOW_WORK)) {
  test(`one user's slow ${what} leave connections for others, and end in Postgres when that user leaves`, async (t) => {
    const made = await world(t, { schema: GATED, env: { SHIP_STATEMENT_SECONDS: 3600 } });
    const { database, fanout } = made;
    await slow(made, "mal");
    const calls = [];
    for (const count of [1, 2, 2, 2, 2, 2]) {
      calls.push(post(t, fanout, path, as("mal"), body()));
      await database.reaches(`SELECT ${SLEEPERS} >= ${count}`);
    }
    assert.equal((await post(t, fanout, path, as("ana"), body()).answer).status, 200);
    await database.reaches(`SELECT ${SLEEPERS} = 2`);

    for (const call of calls) call.leave();
    await database.reaches(`SELECT ${IS_IDLE}`);
    assert.equal((await post(t, fanout, path, as("ana"), body()).answer).status, 200);
  });
}

test("a mutation whose caller has left is cancelled through a pooler too", async (t) => {
  const made = await world(t, { schema: GATED, fanout: false });
  const pooler = await pgbouncer(t, made.database);
  const env = { SHIP_POOLER_URL: pooler.url, SHIP_STATEMENT_SECONDS: 3600 };
  const fanout = await made.startFanout(env);
  await slow(made, "mal");
  const call = post(t, fanout, "mutate", as("mal"), firstWrites({ name: "slow_job" }));
  await made.database.reaches(`SELECT ${SLEEPERS} = 1`);
  call.leave();
  // The pooler has one connection.
  assert.equal(await new Writer(fanout, "ana").mutate("slow_job"), undefined);
  // A cancel request, which has no user, can crash the pooler by hanging up first.
  assert.doesNotMatch(pooler.program.stderr, /\(nouser\).*unexpected eof|FATAL/);
});

test("work that passes SHIP_STATEMENT_SECONDS is refused, and what follows it goes on", async (t) => {
  const made = await world(t, { schema: GATED, env: { SHIP_STATEMENT_SECONDS: 1 } });
  await slow(made, "ana");
  const [written, ...refused] = await Promise.all([
    new Writer(made.fanout, "ana").write([{ name: "slow_job" }, rename("door", "After")]),
    ask(made.fanout, "ana", "fetch", { name: "slow_report" }),
    ask(made.fanout, "ana", "stream", { queries: [{ name: "my_items" }, { name: "all_vaults" }] }),
    ask(made.fanout, "ana", "stream", { queries: [{ name: "my_items" }, { name: "one_vault", args: { id: 1 } }] }),
  ]);
  const late = (name) => ({ sqlstate: "57014", message: `"${name}" ran for longer than the limit of 1 s` });
  assert.deepEqual(written, [{ n: 1, constraint: null, ...late("slow_job") }, undefined]);
  assert.deepEqual(
    refused.map(({ json }) => json.error),
    [
      { code: "query_refused", ...late("slow_report") },
      { code: "query_refused", query: 1, ...late("all_vaults") },
      { code: "query_refused", query: 1, ...late("one_vault") },
    ],
  );
});

for (const [what, query] of [
  ["rows", "all_vaults"],
  ["grant", { name: "one_vault", args: { id: 1 } }],
]) {
  test(`streams that join together with one whose policy is slow on its ${what} do not wait for it`, async (t) => {
    const made = await world(t, { schema: GATED, env: { SHIP_JOIN_CONNECTIONS: 2 } });
    const { database, fanout, subscribe } = made;
    await Promise.all([subscribe("ana", ["my_stock"]), subscribe("ben", ["my_stock"])]);
    // Two users keep both connections busy while a batch gathers.
    const releases = [];
    for (const user of ["first", "second"]) {
      releases.push(await slow(made, user));
      void subscribe(user, [query]);
      await database.reaches(`SELECT ${SLEEPERS} = ${releases.length}`);
    }
    const releaseMal = await slow(made, "mal");
    const before = subscribe("ana", ["my_stock"]);
    await reaches(fanout, "ship_streams", 5);
    const mal = subscribe("mal", [query]);
    await reaches(fanout, "ship_streams", 6);
    const after = times(10, () => subscribe("ben", ["my_stock"]));
    await reaches(fanout, "ship_streams", 16);

    const joins = await fanout.metric("ship_joins_total");
    await releases[0]();
    await reaches(fanout, "ship_joins_total", joins + 3);
    await releases[1]();
    for (const client of await Promise.all([before, ...after])) assert.equal(client.rows().length, 2);
    await database.reaches(`SELECT ${SLEEPERS} = 1`);
    await releaseMal();
    assert.deepEqual((await mal).column("id"), [1]);
  });
}

test("a refusal that the node has forgotten by the end of a slow join still reaches its client", async (t) => {
  const made = await world(t, { schema: GATED, env: { SHIP_HISTORY_BYTES: 1 } });
  const release = await slow(made, "ana");
  const ana = made.subscriber("ana", ["all_vaults"]);
  const connected = ana.connect();
  await made.database.reaches(`SELECT ${SLEEPERS} = 1`);
  const refusal = await ana.writer.mutate("rename_item", { id: "door", title: "" });
  await release();
  await connected;
  assert.deepEqual([ana.replica.settled, ana.replica.refusals.get(1)], [1, refusal]);
});

test("a slow write leaves its group, and then applies once", async (t) => {
  const made = await world(t, { schema: SLOW_STOCK, env: { SHIP_WRITE_CONNECTIONS: 1 } });
  const { database, fanout, value } = made;
  const release = await slow(made, "mal");
  const writes = [new Writer(fanout, "mal").write([takePart("hinges")])];
  await database.reaches(`SELECT ${SLEEPERS} = 1`);
  writes.push(new Writer(fanout, "mal").write([takePart("screws"), takePart("screws")]));
  const others = await Promise.all(times(10, (n) => new Writer(fanout, "ana").write([rename("door", `${n}`)])));
  assert.deepEqual(others.flat().filter(Boolean), []);
  await release();
  assert.deepEqual((await Promise.all(writes)).flat().filter(Boolean), []);
  assert.deepEqual([await value(ON_HAND, ["hinges"]), await value(ON_HAND, ["screws"])], [4, 98]);
});

test("one user's live queries are limited, and nobody else's", async (t) => {
  const { fanout, subscribe } = await world(t, { schema: CREWS, env: { SHIP_USER_REQUESTS: 3 } });
  const many = await subscribe(
    "mal",
    times(60, (n) => itemsOf(`${n}`)),
  );
  const { json } = await ask(fanout, "mal", "stream", { queries: [itemsOf("harbor")] });
  assert.deepEqual(json.error, { code: "busy", message: "a user may have 60 live queries on a node" });
  await subscribe("ana", [itemsOf("harbor")]);
  many.leave();
  await subscribe("mal", [itemsOf("harbor")]);
});

test("a write that was shown as saved is not refused for taking too long", async (t) => {
  const schema = `${GATED}
    CREATE SEQUENCE attempts; GRANT USAGE ON attempts TO ship_user;
    CREATE FUNCTION begin_slowly() RETURNS void LANGUAGE plpgsql
      AS $$ BEGIN PERFORM nextval('public.attempts'), public.gate(); END $$;
    SELECT ship.depends('begin_slowly', '{}');`;
  const made = await world(t, { schema, env: { SHIP_STATEMENT_SECONDS: 1, SHIP_PRE_REQUEST: "begin_slowly" } });
  const release = await slow(made, "ana");
  const written = new Writer(made.fanout, "ana").write([{ ...rename("door", "Saved"), kind: "accepted" }]);
  await made.database.reaches("SELECT last_value >= 3 FROM attempts");
  await release();
  assert.deepEqual(await written, [undefined]);
});

test("a query that is too large stops Postgres's scan, and its repeats hold up nobody", async (t) => {
  const schema = `${CREWS}
    CREATE TABLE readings (id int PRIMARY KEY, note text NOT NULL);
    INSERT INTO readings SELECT n, repeat('x', 100000) FROM generate_series(1, 2000) n;
    ${published("readings")}`;
  const { database, fanout, value, subscribe } = await world(t, { schema, env: { SHIP_MEMORY_BYTES: 64 << 20 } });
  const open = () =>
    post(t, fanout, "stream", as("mal"), { queries: [{ name: "my_items" }, { name: "all_readings" }] });
  const { error } = await open().answer;
  assert.deepEqual([error.code, error.query, error.sqlstate], ["query_refused", 1, "54000"]);

  const repeats = times(4, () => open().answer);
  assert.equal((await subscribe("ana", ["my_items"])).rows().length, 2);
  for (const { error, response } of await Promise.all(repeats)) {
    assert.match(error?.code ?? (await text(response)), /query_refused|busy/);
  }

  // A backend reports what it has read as it ends.
  await fanout.kill();
  await database.reaches(
    "SELECT count(*) = 0 FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'ship'",
  );
  const scanned = await value("SELECT seq_tup_read::int FROM pg_stat_user_tables WHERE relname = 'readings'");
  assert.ok(scanned > 100 && scanned < 5 * 400, `Postgres read ${scanned} rows`);
});

test("a mutation that runs out of memory is refused, and neither its group nor its client's next write is", async (t) => {
  const schema = `${CREWS}
    CREATE FUNCTION hog() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM repeat(NEW.id, 150000000); RETURN NULL; END $$;
    CREATE TRIGGER hog AFTER UPDATE ON stock FOR EACH ROW EXECUTE FUNCTION hog();`;
  const { fanout, value } = await world(t, { schema, memoryCap: 512 << 20 });
  const writes = [rename("door", "Before"), takePart("hinges"), rename("roof", "After")];
  const refusals = await new Writer(fanout, "ana").write(writes);
  assert.deepEqual(
    refusals.map((refusal) => refusal?.sqlstate),
    [undefined, "53200", undefined],
  );
  assert.equal(await value("SELECT string_agg(title, ' ' ORDER BY id) FROM items"), "Before Weld gate After");
});
