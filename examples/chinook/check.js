// Usage: node examples/chinook/check.js FOLDER
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { Cluster } from "../../pgrx-tests/harness/cluster.js";
import { Fanout } from "../../pgrx-tests/harness/fanout.js";
import { sorted, WIRE_TYPES } from "../../pgrx-tests/harness/oracle.js";
import { assertNeverSent } from "../../pgrx-tests/harness/settle.js";
import { Subscriber } from "../../pgrx-tests/harness/subscriber.js";

const CATALOG = ["artist", "album", "genre", "media_type", "track", "playlist", "playlist_track"];

/** What an employee should hold, by plain joins that use neither the policies nor the declared queries. */
const expectations = (employee) => ({
  ...Object.fromEntries(CATALOG.map((table) => [table, `TABLE ${table}`])),
  customer: `SELECT * FROM customer WHERE support_rep_id = ${employee}`,
  invoice: `SELECT invoice.* FROM invoice JOIN customer USING (customer_id) WHERE support_rep_id = ${employee}`,
  invoice_line: `
    SELECT invoice_line.* FROM invoice_line JOIN invoice USING (invoice_id) JOIN customer USING (customer_id)
    WHERE support_rep_id = ${employee}`,
});

const COLUMNS =
  "SELECT * FROM information_schema.columns WHERE table_schema = 'public' ORDER BY table_name, ordinal_position";

async function timed(work) {
  const start = performance.now();
  await work();
  return Math.round(performance.now() - start);
}

async function verify(database, employee) {
  for (const [table, text] of Object.entries(expectations(employee.user))) {
    const expected = sorted(await database.sql({ text, types: WIRE_TYPES }));
    assert.deepEqual(employee.rows(`all_${table}`), expected, `${table} of employee ${employee.user}`);
  }
}

/** Waits for the next commit that reaches each of them. */
function nextCommit(employees) {
  return Promise.all(
    employees.map((employee) => {
      const received = employee.bytes.length;
      return employee.until(
        () => /event: rows.*event: commit.*\n\n$/s.test(employee.bytes.slice(received)),
        "a change",
      );
    }),
  );
}

const [folder] = process.argv.slice(2);
if (!folder) {
  console.error("usage: node examples/chinook/check.js FOLDER (which holds schema.sql and the CSV files)");
  process.exit(2);
}

const cluster = await Cluster.start({ fsync: "on" });
const database = await cluster.createDatabase();
await cluster.client("psql", ["-Xq", "--set=ON_ERROR_STOP=1", "--file=schema.sql", database.url], { cwd: folder });
await database.sql("ANALYZE");
const columns = await database.sql(COLUMNS);
const declarations = readFileSync(new URL("declarations.sql", import.meta.url), "utf8");
console.log(
  `declared in ${await timed(() => cluster.psql(database, `CREATE EXTENSION ship_sync; ${declarations}`))} ms`,
);
assert.deepEqual(await database.sql(COLUMNS), columns);

const fanout = new Fanout(database.url);
await fanout.start();
const employees = {};
const report = {};
for (const { id, name } of await database.sql(
  "SELECT employee_id::text AS id, last_name AS name FROM employee ORDER BY 1",
)) {
  const employee = new Subscriber(
    fanout,
    id,
    Object.keys(expectations(id)).map((table) => ({ name: `all_${table}` })),
  );
  const ms = await timed(() => employee.connect());
  await verify(database, employee);
  const others = await database.sql("SELECT email FROM customer WHERE support_rep_id <> $1", [id]);
  assertNeverSent(employee, ...others.map(({ email }) => email));
  const count = (...tables) => tables.flatMap((table) => employee.rows(`all_${table}`)).length;
  const [customers, invoices, lines] = ["customer", "invoice", "invoice_line"].map((table) => count(table));
  report[`${id} ${name}`] = { catalog: count(...CATALOG), customers, invoices, lines, "load ms": ms };
  employees[id] = employee;
}
console.table(report);

const everyone = Object.values(employees);
for (const [change, statement, concerned] of [
  [
    "a customer moved to another employee",
    "UPDATE customer SET support_rep_id = 4 WHERE customer_id = 1",
    [employees[3], employees[4]],
  ],
  ["every track was repriced", "UPDATE track SET unit_price = unit_price + 0.10", everyone],
]) {
  console.log(`${change} in ${await timed(() => Promise.all([nextCommit(concerned), database.sql(statement)]))} ms`);
  for (const employee of everyone) await verify(database, employee);
}
console.log("every replica equals its independent query");

for (const employee of everyone) employee.leave();
await Promise.all([fanout.kill(), database.close()]);
await cluster.stop();
