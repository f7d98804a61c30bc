// Probes of large schemas, through DDL and the command. Each table has four mutations, and syncs via one parent.
import { constant, linear, timed, times, typical } from "./probe.mjs";

const ROOT_TABLES = `
  CREATE EXTENSION ship_sync;
  CREATE TABLE teams (id uuid PRIMARY KEY);
  CREATE TABLE seats (team_id uuid REFERENCES teams ON DELETE CASCADE, user_id text, PRIMARY KEY (user_id, team_id));
  CREATE TABLE unrelated (id int PRIMARY KEY, title text);
  SELECT ship.sync('teams', members => 'seats.user_id')`;

function tableNumber(n) {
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
  return `
    CREATE TABLE t${n} (id uuid PRIMARY KEY, team_id uuid NOT NULL REFERENCES teams ON DELETE CASCADE,
      title text NOT NULL CHECK (title <> ''), count int NOT NULL DEFAULT 0 CHECK (count >= 0));
    ${functions.join("")}
    SELECT ship.sync('t${n}', via => 'team_id'), ${Object.keys(bodies).map((verb) => `ship.mutation('${verb}${n}')`)}`;
}

const databases = new Map();

/** The one database with that many tables, and the time that it took to declare. */
async function declared(count, { newDatabase }) {
  if (!databases.has(count)) {
    const { sql, ship } = await newDatabase();
    await sql(ROOT_TABLES);
    const time = await timed(async () => {
      for (const table of times(count, tableNumber)) await sql(table);
    });
    databases.set(count, { sql, ship, time });
  }
  return databases.get(count);
}

const TABLES = 50;
const on = (probe, work) => probe(TABLES, async (count, tools) => work(await declared(count, tools), tools));
const command = (args) => on(linear, ({ ship }, { folder }) => timed(() => ship(...args(folder))));
const ddl = (probe, text, rounds) => on(probe, ({ sql }) => typical(() => sql(text), rounds));

export const PROBES = {
  declare: on(linear, ({ time }) => time),
  alter_one_table: ddl(constant, "ALTER TABLE t1 ADD CHECK (title <> 'x')"),
  alter_the_parent: ddl(linear, "ALTER TABLE teams ADD CHECK (id IS NOT NULL)", 1),
  alter_an_unrelated_table: ddl(constant, "ALTER TABLE unrelated ADD CHECK (title <> 'x')"),
  generate: command((folder) => ["generate", "--out", folder]),
  report: command(() => ["sync", "report"]),
  diff: on(linear, ({ ship }) => timed(() => ship("sync", "diff", "--against", ship.url))),
  doctor: command(() => ["doctor"]),
};
