// What a fanout needs of its database, and what it and `ship doctor` say when that is missing.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { CREWS, onHand } from "../fixtures/index.js";
import { as, GATED, IS_IDLE, post, SLEEPERS, slow } from "../fixtures/neighbours.js";
import { freePort } from "../harness/cluster.js";
import { Fanout, ORDINARY_USER, Program, poll, run, SECRET, SHIP, scratchFolder, world } from "../harness/index.js";
import { pgbouncer } from "../harness/servers.js";

async function ship(command, DATABASE_URL, env) {
  const program = new Program(SHIP, [command], { env: { DATABASE_URL, SHIP_JWT_SECRET: SECRET, ...env } });
  return { ...(await program.ended()), said: program.stdout + program.stderr };
}

async function assertRefused(url, message, env) {
  for (const { code, said } of await Promise.all(["fanout", "doctor"].map((command) => ship(command, url, env)))) {
    assert.match(said, message);
    assert.ok(code === 1 || code === 3, `it ended with ${code}`);
  }
}

test("a database that cannot serve", async (t) => {
  const { sql, cluster, database, session } = await world(t, { schema: CREWS, fanout: false });
  const name = new URL(database.url).pathname.slice(1);

  await t.test("wal_level and the extension, all at once", async (t) => {
    const { cluster } = await world(t, { settings: { wal_level: "replica" }, fanout: false });
    await assertRefused(cluster.url("postgres"), /Run CREATE EXTENSION ship_sync.*wal_level = logical/s);
  });

  await t.test("another version", async () => {
    const version = (text) => sql("UPDATE pg_extension SET extversion = $1 WHERE extname = 'ship_sync'", [text]);
    const [status] = await sql("TABLE ship.status");
    await version("0.0.1");
    await assertRefused(database.url, /is version 0.0.1.*ALTER EXTENSION ship_sync UPDATE/);
    await version(status.version);
  });

  await t.test("a role without its rights, until it has done as it is told", async () => {
    await sql(`CREATE ROLE node LOGIN PASSWORD '${cluster.password}'`);
    const url = cluster.url(name, "node");
    await assertRefused(url, /cannot read the log.*cannot call the extension/s);
    for (const [, fix] of (await ship("doctor", url)).said.matchAll(/^error: .* Run (.*)/gm)) await sql(fix);
    const { code, said } = await ship("doctor", url);
    assert.match(said, /^warning: .*max_slot_wal_keep_size.*\nwarning: .*fsync.*\nok: /);
    assert.equal(code, 0);
    await assertRefused(url, /role postgres bypasses row security/, { SHIP_ROLE: "postgres" });
  });

  await t.test("a pooler, whether it refuses settings or drops them", async (t) => {
    for (const settings of ["", "ignore_startup_parameters = options"]) {
      await assertRefused((await pgbouncer(t, database, settings)).url, /connection pooler.*SHIP_POOLER_URL/);
    }
  });

  await t.test("a prepared transaction", async (t) => {
    const [open, fanout] = [await session(), new Fanout(database.url)];
    t.after(() => fanout.kill());
    await open.sql("BEGIN; DELETE FROM items; PREPARE TRANSACTION 'forgotten'");
    await fanout.listen();
    const named = /only once these transactions end: prepared transaction 'forgotten'/;
    await poll(async () => named.test(await fanout.monitor("/readyz")), "it to be named");
    assert.doesNotMatch((await fanout.request("GET", "/readyz")).text, /forgotten/);
    assert.match((await ship("doctor", database.url)).said, named);
    await open.sql("ROLLBACK PREPARED 'forgotten'");
    await fanout.ready();
  });

  await t.test("a publication that has the log, and a standby that is away, are risks", async (t) => {
    const { database, sql } = await world(t, {
      settings: { synchronous_standby_names: "*", synchronous_commit: "local" },
    });
    assert.doesNotMatch((await ship("doctor", database.url)).said, /publication|standby/);
    await sql("CREATE PUBLICATION debezium FOR ALL TABLES; ALTER ROLE postgres SET synchronous_commit = on");
    const { code, said } = await ship("doctor", database.url);
    assert.match(said, /^warning: no standby is connected.*\nwarning: publication debezium also sends the log/m);
    assert.equal(code, 0);
  });

  await t.test("a declaration that no longer holds", async () => {
    await sql("ALTER EVENT TRIGGER ship_ddl_end DISABLE; ALTER TABLE stock DISABLE ROW LEVEL SECURITY");
    const { code, said } = await ship("doctor", database.url);
    assert.match(said, /^error: .*stock/s);
    assert.equal(code, 3);
  });
});

test("an empty setting counts as unset, and spaces, line ends and quotes change none", async (t) => {
  const made = await world(t, { schema: CREWS, fanout: false });
  const names = [...(await run(SHIP, ["fanout", "--help"])).matchAll(/env: (SHIP_\w+)/g)].map(([, name]) => name);
  assert.ok(names.includes("SHIP_NATS_URL"));
  for (const empty of ["", " \r", '""']) {
    const fanout = await made.startFanout({
      ...Object.fromEntries([...names, "SHIP_LOG"].map((name) => [name, empty])),
      DATABASE_URL: `"${made.database.url}"\r`,
      SHIP_JWT_SECRET: ` ${SECRET} \r`,
      SHIP_METRICS_LISTEN: "'127.0.0.1:0' ",
    });
    await made.settle(await made.subscribe("ana", ["my_stock"], { fanout }));
    assert.match(fanout.process.stderr, /reading the log/);
  }
  const typed = {
    SHIP_ROLE: "ship_user\r",
    SHIP_JOIN_CONNECTIONS: " 2\r",
    SHIP_CORS_ORIGINS: "http://localhost:1, \r",
  };
  await made.settle(await made.subscribe("ana", ["my_stock"], { fanout: await made.startFanout(typed) }));
  assert.match((await ship("fanout", " ")).said, /required.*--database-url/s);
  assert.match((await ship("fanout", made.database.url, { SHIP_JWT_SECRET: "" })).said, /set SHIP_JWT_SECRET or/);
});

test("metrics have a listener of their own on loopback, also with two nodes on one host", async (t) => {
  const { startFanout } = await world(t, { fanout: false });
  const unset = { SHIP_METRICS_LISTEN: undefined };
  const nodes = [await startFanout(unset), await startFanout(unset)];
  for (const node of nodes) {
    assert.match(node.process.stdout, /^metrics on http:\/\/127\.0\.0\.1:\d+$/m);
    assert.equal(await node.metric("ship_reading"), 1);
    assert.equal((await node.request("GET", "/metrics")).status, 404);
  }
  await assert.rejects(startFanout({ SHIP_METRICS_LISTEN: new URL(nodes[0].url).host }), /cannot listen on/);
});

test("mutations that alternate through a pooler with one connection run as their own users", async (t) => {
  const schema = `${CREWS}
    CREATE TABLE calls (claimed text, seen text DEFAULT ship.user_id(), locks bigint);
    GRANT INSERT ON calls TO ship_user;
    CREATE FUNCTION call(claimed text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
      INSERT INTO calls (claimed, locks) SELECT claimed, count(*) FROM pg_locks WHERE locktype = 'advisory' AND objid = 7;
      PERFORM pg_advisory_lock(7), set_config('request.jwt.claims', '{"sub":"left behind"}', false);
    END $$;
    SELECT ship.mutation('call', 'server');`;
  const made = await world(t, { schema, fanout: false });
  made.fanout = await made.startFanout({ SHIP_POOLER_URL: (await pgbouncer(t, made.database)).url });
  const people = await Promise.all(["ana", "cy"].map((user) => made.subscribe(user, ["my_stock"])));
  const work = async (person) => {
    for (let round = 0; round < 20; round++) {
      assert.equal(await person.mutate("call", { claimed: person.user }), undefined);
      await person.mutate("restock", { stock_id: "hinges" });
    }
  };
  await Promise.all(people.map(work));
  assert.deepEqual(
    await made.sql("SELECT claimed, seen, max(locks)::int, count(*)::int FROM calls GROUP BY 1, 2 ORDER BY 1"),
    [
      { claimed: "ana", seen: "ana", max: 0, count: 20 },
      { claimed: "cy", seen: "cy", max: 0, count: 20 },
    ],
  );
  await made.settle(...people);
  assert.equal(onHand(people[0], "hinges"), 25);
});

test("TLS to Postgres", async (t) => {
  const folder = scratchFolder();
  const file = (name) => join(folder, name);
  const issue = (name, ...more) => {
    const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", `${name}.key`];
    return run("openssl", ["req", "-x509", ...key, "-out", `${name}.crt`, "-subj", `/CN=${name}`, ...more], {
      ...ORDINARY_USER,
      cwd: folder,
    });
  };
  await Promise.all([issue("our ca"), issue("other")]);
  const leaf = ["subjectAltName=IP:127.0.0.1", "basicConstraints=CA:FALSE"].flatMap((line) => ["-addext", line]);
  await issue("server", "-CA", "our ca.crt", "-CAkey", "our ca.key", ...leaf);
  const settings = { ssl: "on", ssl_cert_file: file("server.crt"), ssl_key_file: file("server.key") };
  const made = await world(t, { schema: GATED, settings, fanout: false });
  const trusting = (name, mode = "verify-full") =>
    `${made.database.url}?sslmode=${mode}&sslrootcert=${encodeURIComponent(file(name))}`;

  await t.test("every connection has it, the log's too", async () => {
    made.fanout = await made.startFanout({}, trusting("our ca.crt", "Require"));
    await made.settle(await made.subscribe("ana", ["my_stock"]));
    const ours = `SELECT DISTINCT backend_type, ssl FROM pg_stat_activity JOIN pg_stat_ssl USING (pid)
                  WHERE application_name = 'ship' OR backend_type = 'walsender' ORDER BY 1`;
    assert.deepEqual((await made.sql(ours)).map(Object.values), [
      ["client backend", true],
      ["walsender", true],
    ]);
  });

  await t.test("a cancel request has it, and passes a host that is down", async (t) => {
    await made.fanout.process.stop();
    const url = trusting("our ca.crt").replace("@", `@127.0.0.1:${await freePort()},`);
    const fanout = await made.startFanout({ SHIP_STATEMENT_SECONDS: 3600 }, url);
    await slow(made, "mal");
    const call = post(t, fanout, "fetch", as("mal"), { name: "slow_report" });
    await made.database.reaches(`SELECT ${SLEEPERS} = 1 AND NOT ${IS_IDLE}`);
    call.leave();
    await made.database.reaches(`SELECT ${IS_IDLE}`);
    assert.doesNotMatch(fanout.process.stderr, /cannot cancel/);
  });

  await t.test("a server that cannot prove its name is refused", async (t) => {
    await assertRefused(trusting("other.crt"), /UnknownIssuer.*sslrootcert/);
    await assertRefused(`${made.database.url}?sslmode=require`, /UnknownIssuer/);
    await assertRefused(trusting("our ca.crt").replace("127.0.0.1", "localhost"), /not valid for name/);
    await assertRefused(trusting("none.crt"), /cannot use sslrootcert .*none.crt/);
    await assertRefused(trusting("our ca.crt", "always"), /sslmode must be/);
    const plain = await world(t, { fanout: false });
    await assertRefused(`${plain.database.url}?sslmode=verify-full`, /does not support TLS.*sslmode=disable/);
  });
});
