// Three nodes and 200 clients, while nodes, NATS and Postgres are killed. docs/testing.md has the long run.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { drained, loaded, valuesOf } from "../../client/tests/support/live.js";
import { Random } from "../battery/random.js";
import { freePort } from "../harness/cluster.js";
import { Database } from "../harness/database.js";
import { assertNeverSent, generateClient, poll, tokenFor, world } from "../harness/index.js";
import { nginx } from "../harness/nginx.js";
import { Nats } from "../harness/servers.js";
import { settle } from "../harness/settle.js";

const SECONDS = Number(process.env.SHIP_CHAOS_SECONDS ?? 0);
const SEED = Number(process.env.SEED ?? 1);
const [WRITERS, VISITORS, MB] = [180, 20, 1 << 20];

// Each writer counts in a row of his own, which his crew reads. The visitors come and go in crew 0.
const SCHEMA = `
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
  SELECT ship.live('my_tallies'), ship.mutation('bump');`;
const ADMIT = `INSERT INTO members SELECT 0, 'visitor ' || n FROM generate_series(1, ${VISITORS}) n ON CONFLICT DO NOTHING;
  UPDATE tallies SET note = repeat(md5(random()::text), 30) WHERE id = 0`;
const EXPEL = "DELETE FROM members WHERE crew = 0; UPDATE tallies SET note = 'SECRET' WHERE id = 0";

test("chaos loses no confirmed write, doubles none and leaks no row", async (t) => {
  const settings = {
    cluster_name: "spare",
    synchronous_standby_names: "spare",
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
    const db = module.connect({
      url,
      token: () => tokenFor(`${tally}`),
      onDeadLetter: (letter) => wrongs.push(letter),
    });
    t.after(() => db.close());
    const tallies = await loaded(db.query.my_tallies());
    tallies.subscribe(({ data }) => wrongs.push(...data.filter(({ value }) => value.crew !== 1 + (tally % 10))));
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
      await standby.promote();
      [primary, standby] = [standby, await standby.backup({ follows: true, port: primary.port })];
      await standby.resume();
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
    await Promise.all([load, churn]);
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
