import pg from "pg";

const { BOOL, INT2, INT4, TIME, TIMESTAMP, TIMESTAMPTZ } = pg.types.builtins;
const TEXT_ARRAY = 1009;

const microseconds = (text) =>
  text.replace(/(:\d\d:\d\d)\.?(\d*)/, (_, whole, part) => `${whole}.${part.padEnd(6, "0")}`);
const timestamp = (text) => microseconds(text).replace(" ", "T").replace(/\+00$/, "Z");

/** From Postgres's text to the protocol's value, where they differ. */
const TO_WIRE = {
  [BOOL]: (text) => text === "t",
  [INT2]: Number,
  [INT4]: Number,
  [TIME]: microseconds,
  [TIMESTAMP]: timestamp,
  [TIMESTAMPTZ]: timestamp,
  [TEXT_ARRAY]: pg.types.getTypeParser(TEXT_ARRAY),
};

/** Makes `pg` return values as the protocol writes them. */
export const WIRE_TYPES = { getTypeParser: (type) => TO_WIRE[type] ?? String };

/** What a replica must hold: the rows that Postgres itself returns for the query's function, run as the user. */
export async function oracle(database, user, query) {
  return sorted(await orderedOracle(database, user, query));
}

/** The same in the order that Postgres gives them. */
export async function orderedOracle(database, user, { name, args = {} }) {
  const named = Object.keys(args).map((arg, index) => `${pg.escapeIdentifier(arg)} => $${index + 1}`);
  const schema = await database.value("SELECT pronamespace::regnamespace::text FROM pg_proc WHERE proname = $1", [
    name,
  ]);
  const text = `SELECT * FROM ${schema}.${pg.escapeIdentifier(name)}(${named.join(", ")})`;
  const { rows } = await database.as(user, (client) =>
    client.query({ text, values: Object.values(args), types: WIRE_TYPES }),
  );
  return rows;
}

/** Rows in an order that depends on nothing but their contents. */
export function sorted(rows) {
  const keyed = rows.map((row) => [JSON.stringify(row), row]);
  return keyed.sort(([a], [b]) => (a < b ? -1 : Number(a > b))).map(([, row]) => row);
}
