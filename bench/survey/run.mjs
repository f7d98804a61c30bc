// Usage: run.mjs SHIP INTERFACE. Runs the probes whose names match $PROBES, at their usual size and at ten times that.
// For each it prints its name, how much its job grew, and both times.
import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { fileURLToPath } from "node:url";
import pg from "pg";
import { chromiumProfile } from "../../pgrx-tests/harness/browser.js";
import { shipDev } from "../../pgrx-tests/harness/dev.js";
import { run } from "../../pgrx-tests/harness/program.js";
import { scratchFolder } from "../../pgrx-tests/harness/scratch.js";
import { tokenFor } from "../../pgrx-tests/harness/tokens.js";
import * as client from "./client.mjs";
import * as http from "./http.mjs";
import { percentile } from "./probe.mjs";
import * as schemas from "./schemas.mjs";
import * as sqlProbes from "./sql.mjs";

const ROUNDS = 3;
const [ship, here, folder] = [process.argv[2], fileURLToPath(new URL(".", import.meta.url)), scratchFolder()];
const endings = [];
/** Stands for a test, at whose end the harness stops what it has started. */
const survey = { after: (end) => endings.unshift(end) };
const options = [`--schema=${here}schema.sql`, `--app=${here}`, `--out=${folder}`];
const { url, database } = await shipDev(survey, options, { ship, lastResort: "SIGTERM" });

async function session(address = database.url) {
  const connection = new pg.Client(address).on("error", () => {});
  await connection.connect();
  return async (text, ...values) => (await connection.query(text, values)).rows;
}
const [sql, asUser] = [await session(), await session()];
await asUser("SET ROLE ship_user");

async function newDatabase() {
  const name = `schema_${randomUUID().slice(0, 8)}`;
  await sql(`CREATE DATABASE ${name}`);
  const url = new URL(name, database.url).href;
  const command = (...args) => run(ship, args, { env: { DATABASE_URL: url } });
  return { sql: await session(url), ship: Object.assign(command, { url }) };
}

/** It is also sent to a page, so it names nothing outside itself. */
async function withClient({ entry, probes, url, token, user, name, size }, sql = globalThis.sql) {
  const [{ connect, inc, set }, { PROBES }] = [await import(entry), await import(probes)];
  const db = connect({ url, token: () => token, onDeadLetter: console.error });
  const time = await PROBES[name].run(size, { user, sql, db, inc, set });
  await db.close();
  return time;
}

let browser;
const INTERFACES = {
  async sql({ name, size, user }) {
    await asUser("SELECT set_config('request.jwt.claims', $1, false)", { sub: user });
    return sqlProbes.PROBES[name].run(size, { user, sql, asUser });
  },
  async http({ name, size, user }) {
    const ending = new AbortController();
    setMaxListeners(0, ending.signal);
    const time = await http.PROBES[name].run(size, { user, sql, url, tokenFor, signal: ending.signal });
    ending.abort();
    return time;
  },
  node: (turn) => withClient({ ...turn, entry: `${folder}/index.js`, probes: `${here}client.mjs` }, sql),
  async chromium(turn) {
    browser ??= await chromiumProfile(survey);
    const page = await browser.open(`${url}/healthz`);
    await page.exposeFunction("sql", sql);
    const time = await page.evaluate(withClient, { ...turn, entry: "/sync/index.js", probes: "/client.mjs" });
    await page.close();
    return time;
  },
  schema: ({ name, size }) => schemas.PROBES[name].run(size, { newDatabase, folder: scratchFolder() }),
};

const [way, wanted] = [process.argv[3], new RegExp(process.env.PROBES ?? "")];
const { PROBES } = { sql: sqlProbes, http, node: client, chromium: client, schema: schemas }[way];
for (const [name, { size: usual, growth }] of Object.entries(PROBES).filter(([name]) => wanted.test(name))) {
  const times = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    for (const [at, size] of [usual, 10 * usual].entries()) {
      const user = randomUUID();
      times[at].push(await INTERFACES[way]({ name, size, user, url, token: tokenFor(user) }));
    }
  }
  console.log(`${way}_${name}`, growth, ...times.map((all) => percentile(all, 50).toFixed(2)));
}
for (const end of endings) await end();
process.exit();
