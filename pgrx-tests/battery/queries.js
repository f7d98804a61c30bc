// Random live queries, over a table that has columns of every type that compares.

import { comparable, condition, ordered } from "./conditions.js";
import { Signature, SQL_STYLES } from "./signature.js";
import { openToAll } from "./tables.js";
import { integer, quote, TYPES } from "./types.js";

const ROWS = 16;
const DIRECTIONS = ["", " DESC", " NULLS FIRST", " DESC NULLS LAST"];

const cells = comparable([...TYPES, ...TYPES].map((type, at) => ({ name: `c${at}`, type })));

export const SAMPLES = {
  name: "samples",
  columns: [{ name: "id", type: integer }, ...cells],
  sql: `CREATE TABLE samples (id integer PRIMARY KEY, ${cells.map(({ name, type }) => `${name} ${type.sql}`).join(", ")});
${openToAll("samples")}
SELECT ship.sync('samples');`,
};

/** SQL that replaces the rows. Their ids count from zero. */
export function randomSamples(random) {
  const cell = ({ type }) => quote(random.chance(0.15) ? null : random.pick(type.values));
  return `DELETE FROM samples; INSERT INTO samples VALUES ${random.list(ROWS, ROWS, (id) => `(${id},${cells.map(cell)})`)};`;
}

/**
 * Beside the query, `truths` creates a function of the same parameters, which spells the condition's truth for each
 * row as t, f or n: the query itself cannot tell false from null.
 */
export function randomQuery(random, name) {
  const signature = new Signature(random, name);
  const forms = new Set();
  const scope = { param: (type) => signature.add(type), note: (form) => forms.add(form) };
  const where = condition(random, cells, scope, random.between(0, 3));
  const order = random.some(0, 3, cells).map((column) => ordered(column) + random.pick(DIRECTIONS));
  const select = `SELECT * FROM samples WHERE ${where}${order.length ? ` ORDER BY ${order.join(", ")}` : ""}`;
  const spell = `SELECT string_agg(coalesce(left(${where}::text, 1), 'n'), '' ORDER BY id) FROM samples`;
  return {
    name,
    signature,
    forms,
    order: [...order, "id"].join(", "),
    sql: `${signature.create("SETOF samples STABLE", [select], random.pick(SQL_STYLES))}\nSELECT ship.live('${name}');`,
    truths: signature.create("text STABLE", [spell], "atomic body").replace("FUNCTION ", "FUNCTION truths."),
  };
}
