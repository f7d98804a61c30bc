// Types that have no form of their own on the wire, and what may be compared.
import assert from "node:assert/strict";
import { test } from "node:test";
import { liveQueryOf } from "../fixtures/index.js";
import { world } from "../harness/index.js";

const TYPES = `
  CREATE EXTENSION citext;
  CREATE TYPE mood AS ENUM ('calm', 'busy');
  CREATE DOMAIN feeling AS mood;
  CREATE DOMAIN scores AS numeric[];
  CREATE TYPE visit AS (at timestamptz, stay interval, share float8, mark bytea);`;
const HOSTILE =
  `DateStyle = 'SQL, DMY'; TimeZone = 'Asia/Kathmandu'; IntervalStyle = sql_standard; bytea_output = escape;
  extra_float_digits = 0; array_nulls = off; quote_all_identifiers = on`.split(";");

/** A type, a value in SQL, and its cell. */
const CELLS = [
  ["char(4)", "'ab'", "ab  "],
  ["citext", "'Ana'", "Ana"],
  ["timetz", "'09:30:00.5+05:45'", "09:30:00.5+05:45"],
  ["money", "-92233720368547758.08", "-$92,233,720,368,547,758.08"],
  ["interval", "make_interval(months => -14, days => 3, secs => -0.000001)", "P-1Y-2M3DT-0.000001S"],
  ["jsonb", `'{"b": 1.10, "a": 9007199254740993}'`, '{"a": 9007199254740993, "b": 1.10}'],
  ["daterange", "'[2027-01-02,2027-03-04]'", "[2027-01-02,2027-03-05)"],
  ["tstzmultirange", "'{[2027-01-02 03:04Z,)}'", '{["2027-01-02 03:04:00+00",)}'],
  ["point", "point(0.1::float8 + 0.2, 1)", "(0.30000000000000004,1)"],
  ["varbit", "'101'", "101"],
  ["regclass", "'samples'", "public.samples"],
  [
    "visit",
    String.raw`('2027-01-02 03:04Z', '1 day', 0.1::float8 + 0.2, '\x41')`,
    String.raw`("2027-01-02 03:04:00+00",P1D,0.30000000000000004,"\\x41")`,
  ],
  ["feeling", "'busy'", "busy"],
  ["feeling[]", "ARRAY['calm', NULL]::feeling[]", ["calm", null]],
  ["scores", "'{1.50,NaN}'", ["1.50", "NaN"]],
  ["scores[]", "ARRAY['{1}'::scores, '{2,3}'::scores]", [["1"], ["2", "3"]]],
  ["interval[]", "ARRAY[interval '36 hours']", ["PT36H"]],
  ["box[]", "ARRAY[box '(1,1),(0,0)', box '(2,2),(0,0)']", ["(1,1),(0,0)", "(2,2),(0,0)"]],
  ["int[]", "'[-1:0][5:5]={{1},{2}}'", [[1], [2]]],
];
const each = (spell) => CELLS.map(spell).join(", ");
const cellsOf = (row) => CELLS.map((_, at) => row[`c${at}`]);

test("under any settings, a snapshot, a delta and a cell that is written back are the same", async (t) => {
  const schema = `${TYPES}
    CREATE TABLE samples (id int PRIMARY KEY, author text, ${each(([type], at) => `c${at} ${type}`)});
    SELECT ship.sync('samples', owner => 'author'); ${liveQueryOf("samples", "my_samples")}
    CREATE FUNCTION put(${each(([type], at) => `p${at} ${type}`)}) RETURNS void
    BEGIN ATOMIC INSERT INTO samples VALUES (2, 'ana', ${each((_, at) => `p${at}`)}); END;
    SELECT ship.mutation('put');
    ${HOSTILE.map((setting) => `ALTER DATABASE :DBNAME SET ${setting};`).join("")}`;
  const { subscribe, sql, value } = await world(t, { schema });
  assert.equal(await value("SHOW DateStyle"), "SQL, DMY");
  const early = await subscribe("ana", ["my_samples"]);
  await sql(`INSERT INTO samples VALUES (1, 'ana', ${each(([, text]) => text)})`);
  const args = CELLS.map(([type, , cell], at) => `"p${at}": ${type === "jsonb" ? cell : JSON.stringify(cell)}`);
  await sql("SELECT ship.mutate('put', $1)", [`{${args}}`]);
  await early.until(() => early.rows().length === 2);

  const expected = CELLS.map(([, , cell]) => cell);
  for (const { rows } of [early, await subscribe("ana", ["my_samples"])].map((ana) => ({ rows: ana.rows() }))) {
    assert.deepEqual(rows.map(cellsOf), [expected, expected]);
  }
});

test("a comparison that only Postgres can make keeps a query from the strategy rows, with its remedy", async (t) => {
  const { sql } = await world(t, { schema: TYPES, fanout: false });
  for (const [column, parameter, remedy] of [
    ["citext", "citext", /lower\(\)/],
    ["char(4)", "char", /varchar/],
    ["jsonb", "jsonb", /generated column/],
    ["interval", "interval", /generated column/],
    ["int[]", "int[]", /generated column/],
    ["timestamptz", "date", /TimeZone/],
    ["timestamp", "timestamptz", /TimeZone/],
  ]) {
    const declared = sql(`
      CREATE TABLE samples (id int PRIMARY KEY, cell ${column}); SELECT ship.sync('samples', public => true);
      CREATE FUNCTION found(${parameter}) RETURNS SETOF samples STABLE LANGUAGE sql AS 'SELECT * FROM samples WHERE cell = $1';
      SELECT ship.live('found', strategy => 'rows')`);
    await assert.rejects(declared, { code: "42P13", detail: new RegExp(`cannot be compared.*${remedy.source}`) });
  }
});

test("an integer compares with a numeric, and a date with a timestamp, as in Postgres", async (t) => {
  const query = (name, type, condition) => `
    CREATE FUNCTION ${name}(bound ${type}) RETURNS SETOF samples STABLE LANGUAGE sql
      AS 'SELECT * FROM samples WHERE ${condition}';
    SELECT ship.live('${name}');`;
  const schema = `
    CREATE TABLE samples (id int PRIMARY KEY, price numeric, day date, at timestamp);
    SELECT ship.sync('samples', public => true);
    ${query("on_day", "timestamp", "day = bound")} ${query("since", "date", "at > bound")}
    ${query("priced", "int", "price = bound")} ${query("below", "numeric", "id < bound")}`;
  const { sql, subscribe, settle } = await world(t, { schema });
  const bounds = { on_day: "2027-01-02 00:00", since: "2027-01-02", priced: 2, below: "1.5" };
  const queries = Object.entries(bounds).map(([name, bound]) => ({ name, args: { bound } }));
  const ana = await subscribe("ana", queries);
  await sql(`INSERT INTO samples VALUES
    (1, 2.5, '2027-01-02', '2027-01-02'), (2, 2.00, '2027-01-03', '2027-01-02 00:00:00.000001')`);
  await settle(ana);
  assert.deepEqual(
    queries.map(({ name }) => ana.column("id", name)),
    [[1], [2], [2], [1]],
  );
});
