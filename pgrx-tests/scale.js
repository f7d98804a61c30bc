// Times declaring, migrating and generating a large schema. Each argument is a count of tables, with four mutations each.
import { readFileSync } from "node:fs";
import pg from "pg";
import { SHIP } from "./harness/paths.js";
import { Program, run } from "./harness/program.js";
import { scratchFolder } from "./harness/scratch.js";

const REPEATS = 50;

const ROOT_TABLES = `
  CREATE TABLE teams (id uuid PRIMARY KEY);
  CREATE TABLE seats (team_id uuid REFERENCES teams ON DELETE CASCADE, user_id text, PRIMARY KEY (user_id, team_id));
  CREATE TABLE unrelated (id int PRIMARY KEY, title text);`;

const tableNumber = (n) => {
  const bodies = {
    add: `INSERT INTO t${n} (id, team_id, title) VALUES (key, team, words)`,
    rename: `UPDATE t${n} SET title = words WHERE id = key`,
    take: `UPDATE t${n} SET count = count - 1 WHERE id = key`,
    remove: `DELETE FROM t${n} WHERE id = key`,
  };
  const functions = Object.entries(bodies).map(
    ([verb, body]) =>
      `CREATE FUNCTION ${verb}${n}(key uuid, team uuid, words text) RETURNS void BEGIN ATOMIC ${body}; END;`,
  );
  return {
    definitions: `
      CREATE TABLE t${n} (id uuid PRIMARY KEY, team_id uuid NOT NULL REFERENCES teams ON DELETE CASCADE,
        title text NOT NULL CHECK (title <> ''), count int NOT NULL DEFAULT 0 CHECK (count >= 0));
      ${functions.join("")}`,
    declarations: `SELECT ship.sync('t${n}', via => 'team_id'),
      ${Object.keys(bodies).map((verb) => `ship.mutation('${verb}${n}')`)}`,
  };
};

async function elapsed(clock, work) {
  const start = clock();
  await work();
  return Number((clock() - start).toFixed(2));
}

async function measure(count, url) {
  const client = new pg.Client(url);
  await client.connect();
  const sql = (text) => client.query(text);
  // The backend's own processor time, which other work on the machine does not stretch.
  const cpu = () => Number.parseInt(readFileSync(`/proc/${client.processID}/schedstat`, "utf8"), 10) / 1e6;
  const milliseconds = (work) => elapsed(cpu, work);
  const mean = async (work) => {
    await work(REPEATS);
    const total = await milliseconds(async () => {
      for (let turn = 0; turn < REPEATS; turn++) await work(turn);
    });
    return Number((total / REPEATS).toFixed(2));
  };
  const unrelated = async (round) => ({
    "ALTER an unrelated table": await mean((n) => sql(`ALTER TABLE unrelated ADD ${round}${n} int`)),
    "CREATE and DROP an unrelated table": await mean(() => sql("CREATE TABLE brief (id int); DROP TABLE brief")),
    "GRANT on an unrelated table": await mean(() => sql("GRANT SELECT ON unrelated TO ship_user")),
  });
  const tables = Array.from({ length: count }, (_, n) => tableNumber(n));
  await sql(`SET synchronous_commit = off; ${ROOT_TABLES}`);
  for (const { definitions } of tables) await sql(definitions);
  await sql("DROP EXTENSION ship_sync");
  const floors = Object.entries(await unrelated("a")).map(([name, ms]) => [`${name}, with no extension`, ms]);
  await sql("CREATE EXTENSION ship_sync; SELECT ship.sync('teams', members => 'seats.user_id')");

  const ship = (...args) =>
    elapsed(
      () => performance.now(),
      () => run(SHIP, args, { env: { DATABASE_URL: url } }),
    );
  const figures = {
    "Declare everything": await milliseconds(async () => {
      for (const { declarations } of tables) await sql(declarations);
    }),
    "ALTER a synced table": await mean((n) => sql(`ALTER TABLE t${n % count} ADD CHECK (title <> 'x')`)),
    "ALTER the table that all others sync via": await milliseconds(() => sql("ALTER TABLE teams ADD name text")),
    "Compile the manifest": await milliseconds(() => sql("SELECT ship.manifest()")),
    "ship generate, by the clock": await ship("generate", "--out", scratchFolder()),
    "ship sync report, by the clock": await ship("sync", "report"),
    ...(await unrelated("b")),
    ...Object.fromEntries(floors),
  };
  await client.end();
  return figures;
}

const results = {};
for (const count of process.argv.slice(2).map(Number)) {
  const dev = new Program(SHIP, ["dev", "--no-fanout"], { lastResort: "SIGTERM" });
  const [, url] = await dev.printed(/DATABASE_URL=(\S+)\n/);
  for (const [name, ms] of Object.entries(await measure(count, url))) {
    results[name] = { ...results[name], [`${count} tables, ms`]: ms };
  }
  await dev.stop();
}
console.table(results);
