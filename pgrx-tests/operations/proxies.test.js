import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { createClient } from "../../client/compiled/runtime/client.js";
import { platformHost } from "../../client/compiled/runtime/platform.js";
import { FakeHost } from "../../client/tests/support/host.js";
import { drained, loaded, valuesOf, when } from "../../client/tests/support/live.js";
import { generateClient, tokenFor, world } from "../harness/index.js";
import { nginx } from "../harness/nginx.js";

const SCHEMA = `
  CREATE TABLE tallies (id int PRIMARY KEY, keeper text NOT NULL, count int NOT NULL, note text);
  INSERT INTO tallies VALUES (1, 'ana', 0);
  SELECT ship.sync('tallies', owner => 'keeper', writable => '{count,note}');
  CREATE FUNCTION my_tallies() RETURNS SETOF tallies STABLE BEGIN ATOMIC SELECT tally FROM tallies tally; END;
  SELECT ship.live('my_tallies');`;

test("behind nginx as it comes", async (t) => {
  const { database, fanout, sql, value } = await world(t, { schema: SCHEMA });
  const [url, { folder, module }] = await Promise.all([nginx(t, fanout.url), generateClient(database)]);
  const options = { url, token: () => tokenFor("ana"), onDeadLetter: assert.fail };
  const db = module.connect(options);
  t.after(() => db.close());
  const tallies = await loaded(db.query.my_tallies());
  const counts = (query, count) =>
    when(query, ({ state, data }) => state === "success" && data[0].value.count === count);

  await t.test("each commit arrives by itself, however small", async () => {
    for (const count of [1, 2, 3]) {
      await sql("UPDATE tallies SET count = $1", [count]);
      await counts(tallies, count);
    }
  });

  await t.test("through a 502 the rows are stale, and a queue too long for one request lands once", async () => {
    await fanout.kill();
    await when(db.status, ({ failure }) => failure?.message.includes("502"));
    assert.deepEqual([tallies.get().state, valuesOf(tallies)[0].count], ["stale", 3]);
    const note = module.set("x".repeat(100_000));
    for (let write = 0; write < 25; write++) db.table.tallies.update(1, { count: module.inc(1), note });
    await fanout.start();
    await drained(db);
    assert.equal(await value("SELECT count FROM tallies"), 28);
  });

  await t.test("a watchdog gives up on a socket that stalls, and clients come back at different times", async () => {
    const schema = await import(pathToFileURL(join(folder, "schema.js")));
    // The network is real, and the clocks are the test's.
    const hosts = [1, 2, 3].map((seed) =>
      Object.assign(new FakeHost(seed), { network: platformHost({ url }).network }),
    );
    const clients = hosts.map((host) => createClient(schema, options, Object.assign(host, { time: Date.now() })));
    t.after(() => Promise.all(clients.map((client) => client.close())));
    const queries = await Promise.all(clients.map((client) => loaded(client.query.my_tallies())));
    fanout.freeze();
    await sql("UPDATE tallies SET count = 50");
    for (const host of hosts) await host.advance(40_000);
    assert.deepEqual(
      new Set(queries.map((query) => query.get().failure.message)),
      new Set(["no answer for 40 seconds"]),
    );
    assert.equal(new Set(hosts.map(({ timers, time }) => [...timers][0].at - time)).size, 3);
    fanout.thaw();
    for (const host of hosts) await host.advance(250);
    await Promise.all(queries.map((query) => counts(query, 50)));
  });
});
