// Very large transactions. SHIP_BULK_ROWS=1000000 is the full size.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { world } from "../harness/index.js";

const ROWS = Number(process.env.SHIP_BULK_ROWS ?? 50_000);
// At any size the rows come to 200 MB, so that holding them would pass either cap.
const ROW_BYTES = Math.ceil(200e6 / ROWS);
const CAP_BYTES = { backend: 64 << 20, fanout: 128 << 20 };

const SCHEMA = `
  CREATE TABLE readings (id int PRIMARY KEY, site int NOT NULL, body text);
  CREATE INDEX ON readings (site);
  SELECT ship.sync('readings', public => true);
  CREATE FUNCTION of_site(wanted int) RETURNS SETOF readings STABLE
    LANGUAGE sql AS 'SELECT * FROM readings WHERE site = wanted';
  SELECT ship.live('of_site');`;
const fill = (rows) => `
  INSERT INTO readings SELECT n, n % ${rows / 10}, repeat('x', ${ROW_BYTES}) FROM generate_series(1, ${rows}) n;`;

/** The most private memory that a process has while `work` runs. Its peak would include the shared buffers. */
async function privateBytes(pid, work) {
  let most = 0;
  const sample = () => {
    most = Math.max(most, 1024 * readFileSync(`/proc/${pid}/status`, "utf8").match(/RssAnon:\s*(\d+)/)[1]);
  };
  const timer = setInterval(sample, 10);
  await work.finally(() => clearInterval(timer));
  sample();
  return most;
}

test("bulk work", async (t) => {
  const { sql, value, session, subscribe, settle, fanout } = await world(t, { schema: SCHEMA });
  const ana = await subscribe("ana", [{ name: "of_site", args: { wanted: 1 } }]);
  const writer = await session();
  const [{ pid }] = await writer.sql("SELECT pg_backend_pid() AS pid");
  const logBytes = () => value("SELECT sum(octet_length(facts))::int FROM ship.log");
  const saw = ana.watch(() => ana.rows().length);
  const underCaps = async (statements) => {
    const backend = await privateBytes(pid, writer.sql(statements));
    await settle(ana);
    const used = { backend, fanout: fanout.process.peakBytes() };
    t.diagnostic(`${ROWS} rows: backend ${used.backend >> 20} MB, fanout ${used.fanout >> 20} MB`);
    for (const part in used) assert.ok(used[part] < CAP_BYTES[part], `the ${part} took ${used[part]} bytes`);
  };

  await t.test("an import logs no row, and arrives whole", async () => {
    const before = await logBytes();
    await underCaps(`SELECT ship.import('readings'); ${fill(ROWS)}`);
    assert.ok((await logBytes()) - before < 1000);
    assert.deepEqual(saw, [0, 10]);
  });

  await t.test("deleting every row in one transaction takes bounded memory, and scopes rebuild", async () => {
    await underCaps("DELETE FROM readings");
    assert.deepEqual(saw, [0, 10, 0]);
  });

  await t.test("import mode ends with its transaction or savepoint, and is its session's alone", async () => {
    const add = (id) => `INSERT INTO readings VALUES (${id}, 1, 'logged ${id}');`;
    await writer.sql(`BEGIN; SAVEPOINT s; SELECT ship.import('readings'); ROLLBACK TO s; ${add(1)} COMMIT`);
    await writer.sql(`BEGIN; SAVEPOINT s; SELECT ship.import('readings'); RELEASE s; ${add(2)}`);
    await sql(add(3));
    await settle(ana);
    await writer.sql(`COMMIT; ${add(4)}`);
    await settle(ana);
    const logged = `SELECT ARRAY(SELECT n FROM generate_series(1, 4) n WHERE EXISTS (
      SELECT FROM (SELECT facts FROM ship.log ORDER BY id DESC LIMIT 20) latest WHERE position(('logged ' || n)::bytea IN facts) > 0))`;
    assert.deepEqual(await value(logged), [1, 3, 4]);
  });
});
