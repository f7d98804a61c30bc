// Three nodes, 200 clients and a noisy user, while tables are locked and nodes, NATS and Postgres are killed.
// docs/internals/testing.md has the long run.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { drained, loaded, valuesOf } from "../../client/tests/support/live.js";
import { Random } from "../battery/random.js";
import { published } from "../fixtures/index.js";
import { freePort } from "../harness/cluster.js";
import { Database } from "../harness/database.js";
import { assertNeverSent, generateClient, poll, secondsFromNow, tokenFor, world } from "../harness/index.js";
import { nginx } from "../harness/nginx.js";
import { Nats } from "../harness/servers.js";
import { settle } from "../harness/settle.js";

const SECONDS = Number(process.env.SHIP_CHAOS_SECONDS ?? 0);
const SEED = Number(process.env.SEED ?? 1);
const [WRITERS, VISITORS, MB] = [180, 20, 1 << 20];

// Each writer counts in a row of their own, which their crew reads. The visitors come and go in crew 0.
const SCHEMA = `
  CREATE PUBLICATION everything FOR ALL TABLES;
  CREATE TABLE crews (id int PRIMARY KEY);
  CREATE TABLE members (crew int REFERENCES crews, person text, PRIMARY KEY (person, crew));
  CREATE TABLE tallies (id int PRIMARY KEY, crew int NOT NULL REFERENCES crews, count int NOT NULL, note text NOT NULL);
  CREATE INDEX ON members (crew);
  CREATE INDEX ON tallies (crew);
  INSERT INTO crews SELECT generate_series(0, 10);
  INSERT INTO members SELECT 1 + n % 10, n FROM generate_series(1, ${WRITERS}) n;
  INSERT INTO tallies SELECT person::int, crew, 0, 'of a writer' FROM members UNION ALL VALUES (0, 0, 0, 'SECRET');
  SELECT ship.sync('crews', members => 'members.person'), ship.sync('tallies', via => 'crew');
  CREATE FUNCTION my_tallies() RETURNS SETOF tallies STABLE BEGIN ATOMIC SELECT tally FROM tallies tally ORDER BY id; END;
  CREATE FUNCTION bump(tally int) RETURNS void BEGIN ATOMIC UPDATE tallies SET count = count + 1 WHERE id = tally; END;
  SELECT ship.live('my_tallies'), ship.mutation('bump');

  CREATE TABLE prices (id int PRIMARY KEY, note text);
  INSERT INTO prices SELECT n, repeat(md5(n::text), 30) FROM generate_series(1, 1000) n;
  ${published("prices")}
  CREATE FUNCTION dawdle(padding text) RETURNS void LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(60); END';
  CREATE FUNCTION ponder() RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(60); RETURN 1; END';
  SELECT ship.mutation('dawdle', 'server'), ship.query('ponder');`;
const WAITING = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
const ADMIT = `INSERT INTO members SELECT 0, 'visitor ' || n FROM generate_series(1, ${VISITORS}) n ON CONFLICT DO NOTHING;
  UPDATE tallies SET note = repeat(md5(random()::text), 30) WHERE id = 0`;
const EXPEL = "DELETE FROM members WHERE crew = 0; UPDATE tallies SET note = 'SECRET' WHERE id = 0";

/** One user sends a node slow and large requests, reads no answer, and hangs up a second later. */
async function makeNoise({ url }, round) {
  const padding = "x".repeat(MB / 4);
  const options = { method: "POST", headers: { authorization: `Bearer ${tokenFor("noisy")}` } };
  const post = (path, body) =>
    fetch(`${url}/v1/${path}`, { ...options, body: JSON.stringify(body), signal: AbortSignal.timeout(1000) });
  const requests = [0, 1, 2, 3, 4, 5].flatMap((at) => [
    post("mutate", { client: `${round} ${at}`, first: 1, writes: [{ name: "dawdle", args: { padding } }] }),
    post("fetch", { name: "ponder" }),
    post("stream", { queries: [{ name: "all_prices" }] }),
  ]);
  await Promise.allSettled([...requests, sleep(1000)]);
}

test("chaos loses no confirmed write, doubles none and leaks no row", async (t) => {
  const settings = {
    synchronous_standby_names: "*",
    synchronous_commit: "local",
    wal_keep_size: "256MB",
  };
  const made = await world(t, { schema: SCHEMA, settings, fanout: false });
  const [nats, random, name] = [await Nats.start(t), new Random(SEED), new URL(made.database.url).pathname.slice(1)];
  let [primary, standby] = [made.cluster, await made.cluster.backup({ follows: true, port: await freePort() })];
  await standby.resume();
  await made.sql(`ALTER DATABASE ${name} SET synchronous_commit = on`);
  const databases = new Map([primary, standby].map((each) => [each.port, new Database(each.url(name))]));
  const database = () => databases.get(primary.port);
  t.after(() => Promise.all([primary.stop(), standby.stop(), ...[...databases.values()].map((each) => each.close())]));

  const [nodes, both] = [[], made.database.url.replace("@", `@127.0.0.1:${standby.port},`)];
  while (nodes.length < 3)
    nodes.push(await made.startFanout({ SHIP_NATS_URL: nats.url, SHIP_HISTORY_BYTES: MB }, both));
  const [url, { module }] = [await nginx(t, ...nodes.map(({ url }) => url)), await generateClient(made.database)];
  const wrongs = [];
  const writer = async (tally) => {
    const token = tokenFor(`${tally}`, { exp: secondsFromNow(SECONDS + 3600) });
    const db = module.connect({
      url,
      token: () => token,
      onDeadLetter: (letter) => wrongs.push(letter),
    });
    t.after(() => db.close());
    const tallies = await loaded(db.query.my_tallies());
    const highest = new Map();
    tallies.subscribe(({ data }) => {
      for (const { value, state } of data) {
        if (value.crew !== 1 + (tally % 10)) wrongs.push(`${tally} has row ${value.id}`);
        if (state !== "confirmed") continue;
        if (value.count < highest.get(value.id)) wrongs.push(`${tally} saw row ${value.id} go back to ${value.count}`);
        highest.set(value.id, value.count);
      }
    });
    return { db, tally, tallies, made: 0 };
  };
  const writers = await Promise.all(Array.from({ length: WRITERS }, (_, at) => writer(at + 1)));
  const visitor = (_, at) => made.subscribe(`visitor ${at + 1}`, ["my_tallies"], { fanout: nodes[at % 3] });
  const visitors = await Promise.all(Array.from({ length: VISITORS }, visitor));

  let isRunning = true;
  const load = (async () => {
    for (let step = 0; isRunning; step++) {
      const person = writers[(step * 7) % WRITERS];
      person.db.mutate.bump({ tally: person.tally });
      person.made++;
      await sleep(10);
    }
  })();
  const churn = (async () => {
    for (let step = 0; isRunning; step++)
      await Promise.all([
        database()
          .sql(step % 2 ? EXPEL : ADMIT)
          .catch(() => {}),
        sleep(200),
      ]);
  })();

  const noise = (async () => {
    for (let round = 0; isRunning; round++) await makeNoise(nodes[round % 3], round);
  })();

  async function promote() {
    await standby.promote();
    [primary, standby] = [standby, await standby.backup({ follows: true, port: primary.port })];
    await standby.resume();
  }
  const allReady = () => Promise.all(nodes.map((node) => node.ready()));

  // The first node is never killed, so that its memory tells something.
  const FAULTS = {
    node: () => random.pick(nodes.slice(1)).restart(),
    async nats() {
      await nats.kill();
      await sleep(random.between(100, 3000));
      await nats.resume();
    },
    async postgres() {
      await primary.server.stop("SIGKILL");
      await primary.resume();
    },
    async failover() {
      await primary.server.stop("SIGKILL");
      await promote();
    },
    // The standby never gets these commits, though some of their waits are cancelled or ended.
    async waiting() {
      await allReady();
      await standby.stop();
      for (const end of ["pg_cancel_backend", "pg_terminate_backend"]) {
        await database().reaches(`SELECT ${end}(pid) ${WAITING} AND application_name = 'ship' LIMIT 1`);
      }
      await database().reaches(`SELECT count(*) > 1 ${WAITING}`);
      await sleep(random.between(500, 2000));
      await primary.server.stop("SIGKILL");
      await standby.resume();
      await promote();
    },
    // While ten clients wait for the table, a stream on another one opens and a write is confirmed.
    async lock() {
      await allReady();
      const holder = await database().session();
      await holder.sql("BEGIN; LOCK prices");
      const shoppers = Array.from({ length: 10 }, (_, at) =>
        made.subscriber(`shopper ${at}`, ["all_prices"], { fanout: nodes[1] }),
      );
      for (const each of shoppers) each.open();
      await sleep(random.between(500, 3000));
      const bystander = await made.subscribe("1", ["my_tallies"], { fanout: nodes[1] });
      assert.equal(await bystander.mutate("bump", { tally: 1 }), undefined);
      writers[0].made++;
      assert.ok(shoppers.every(({ live }) => !live));
      await holder.client.end();
      await Promise.all(shoppers.map((each) => each.until(() => each.live)));
      for (const each of [bystander, ...shoppers]) each.leave();
    },
    async stall() {
      const stalled = random.some(3, 10, visitors);
      for (const each of stalled) each.stall();
      await sleep(random.between(500, 4000));
      for (const each of stalled) each.unstall();
    },
  };
  const [counts, memory, end] = [{}, [], Date.now() + 1000 * SECONDS];
  try {
    for (const due = Object.keys(FAULTS); due.length || Date.now() < end; ) {
      const fault = due.shift() ?? random.pick(Object.keys(FAULTS));
      await sleep(random.between(500, SECONDS ? 10_000 : 2000));
      await FAULTS[fault]();
      counts[fault] = (counts[fault] ?? 0) + 1;
      memory.push(Math.round(nodes[0].process.residentBytes() / MB));
    }
  } finally {
    isRunning = false;
    await Promise.all([load, churn, noise]);
  }

  await Promise.all(writers.map(({ db }) => drained(db)));
  const stored = await database().sql("SELECT * FROM tallies WHERE id > 0 ORDER BY id");
  assert.deepEqual(
    stored.map(({ count }) => count),
    writers.map(({ made }) => made),
  );
  for (const { db, tally, tallies } of writers) {
    const expected = JSON.stringify(stored.filter(({ crew }) => crew === 1 + (tally % 10)));
    await poll(() => JSON.stringify(valuesOf(tallies)) === expected, `the rows of writer ${tally}`);
    wrongs.push(...db.writes.get().failed);
  }
  assert.deepEqual(wrongs, []);
  await database().sql(ADMIT);
  for (const each of visitors) {
    await settle(Object.assign(database(), { role: "ship_user" }), each);
    assertNeverSent(each, "SECRET", "of a writer");
  }
  const third = Math.ceil(memory.length / 3);
  const [early, late] = [Math.max(...memory.slice(0, third)), Math.max(...memory.slice(-third))];
  const writes = writers.reduce((sum, { made }) => sum + made, 0);
  t.diagnostic(
    `seed ${SEED}: ${writes} writes through ${JSON.stringify(counts)}; ${early} MB early and ${late} MB late`,
  );
  assert.ok(late < early + 20, `the first node had ${memory} MB`);
});
