// Writes in plain SQL, as psql or an ORM makes them between the clients' writes.

import { quote, USER } from "./types.js";

const FEWEST_ROWS = 7;
export const MOST_ROWS = 12;

/** A statement that Postgres may well refuse. It tends to keep the table's `size` within bounds. */
export function directWrite(situation, table, size) {
  const { random } = situation;
  if (size < FEWEST_ROWS || (size <= MOST_ROWS && random.chance(0.15))) return directInsert(situation, table);
  const key = situation.oldKey(table);
  const where = table.key.map(({ name }, at) => `${name} = ${quote(key[at])}`).join(" AND ");
  if (size > MOST_ROWS || random.chance(0.1)) return `DELETE FROM ${table.name} WHERE ${where}`;
  const column = random.pick(table.plain);
  const field =
    table.hasOwner && random.chance(0.3)
      ? `owner = ${quote(random.pick([USER, "ben"]))}`
      : `${column.name} = ${quote(valueFor(random, column))}`;
  return `UPDATE ${table.name} SET ${field} WHERE ${where}`;
}

export function directInsert(situation, table) {
  const { random } = situation;
  const links = table.foreignKeys.filter(({ notNull }) => notNull || random.chance(0.4));
  const columns = [...table.key, ...table.plain, ...links.flatMap((foreign) => foreign.columns)];
  const values = [
    ...situation.newKey(table, 0),
    ...table.plain.map((column) => valueFor(random, column)),
    ...links.flatMap(({ parent }) => situation.oldKey(parent)),
  ];
  return `INSERT INTO ${table.name} (${columns.map(({ name }) => name)}) VALUES (${values.map(quote)})`;
}

function valueFor(random, { type, notNull }) {
  return !notNull && !type.notNull && random.chance(0.25) ? null : random.pick(type.values);
}
