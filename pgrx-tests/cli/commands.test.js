import assert from "node:assert/strict";
import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { CREWS } from "../fixtures/index.js";
import { generateClient, run, SECRET, SHIP, scratchFolder, world } from "../harness/index.js";

test("ship generate writes a module with the declarations, and rewrites only what changed", async (t) => {
  const { sql, database } = await world(t, { schema: CREWS, fanout: false });
  const { folder, module } = await generateClient(database);
  assert.equal(typeof module.connect, "function");
  const written = statSync(join(folder, "package.json")).mtimeMs;

  await sql(`
    CREATE FUNCTION empty_bins() RETURNS SETOF stock STABLE LANGUAGE sql AS 'SELECT * FROM stock WHERE on_hand = 0';
    SELECT ship.live('empty_bins')`);
  await generateClient(database, { folder });
  assert.match(readFileSync(join(folder, "index.d.ts"), "utf8"), /empty_bins/);
  assert.equal(statSync(join(folder, "package.json")).mtimeMs, written);
});

test("ship generate names what is wrong with its database, without the password, and writes nothing", async (t) => {
  const { cluster, database } = await world(t, { fanout: false });
  const out = join(scratchFolder(), "sync");
  for (const [DATABASE_URL, cause] of [
    [undefined, /--database-url/],
    [`${database.url}?colour=blue`, /colour/],
    [cluster.url("absent"), /database "absent" does not exist/],
    [cluster.url("postgres"), /CREATE EXTENSION ship_sync/],
  ]) {
    await assert.rejects(run(SHIP, ["generate", "--out", out], { env: { DATABASE_URL } }), ({ message }) => {
      assert.match(message, cause);
      return !message.includes(cluster.password);
    });
  }
  assert.equal(existsSync(out), false);
});

test("ship fanout does not start without a good secret, a URL and its port", async (t) => {
  const { cluster, database, fanout } = await world(t);
  const good = { DATABASE_URL: database.url, SHIP_JWT_SECRET: SECRET, SHIP_LISTEN: "127.0.0.1:0" };
  for (const [env, cause] of [
    [{ SHIP_JWT_SECRET: undefined }, /jwt.secret/i],
    [{ SHIP_JWT_SECRET: "short" }, /32/],
    [{ DATABASE_URL: undefined }, /database.url/i],
    [{ DATABASE_URL: `${database.url}?colour=blue` }, /colour/],
    [{ SHIP_LISTEN: new URL(fanout.url).host }, /in use/],
  ]) {
    await assert.rejects(run(SHIP, ["fanout"], { env: { ...good, ...env } }), ({ message }) => {
      assert.match(message, cause);
      return !message.includes(cluster.password);
    });
  }
});

test("ship token signs what a fanout with the same settings takes", async (t) => {
  const env = { SHIP_JWT_SECRET: `${SECRET}\r`, SHIP_JWT_ISSUER: "us", SHIP_JWT_AUDIENCE: "app" };
  const { subscribe } = await world(t, { schema: CREWS, env });
  const token = (await run(SHIP, ["token", "ana"], { env })).trim();
  assert.equal((await subscribe("ana", [], { token: () => token })).live, true);
  await assert.rejects(run(SHIP, ["token", "ana"], { env: { SHIP_JWT_SECRET: "short" } }), /at least 32/);
  await assert.rejects(run(SHIP, ["token", ""], { env }), /value is required/);
});
