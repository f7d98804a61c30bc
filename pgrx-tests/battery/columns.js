// Random columns, with their domains and defaults.

import { constant, TYPES, timestamptz } from "./types.js";

const NUMBERS = TYPES.filter(({ amounts }) => amounts);

/** A column that is no part of a key. A domain that it needs is added to `table`. */
export function plainColumn(random, table, name) {
  const base = random.pick(random.chance(0.3) ? NUMBERS : TYPES);
  // Postgres has no operators for a domain over an enum.
  const hasDomain = base.family && base.sql !== "mood" && random.chance(0.2);
  const type = hasDomain ? domain(random, table, `${table.name}_${name}`, base) : base;
  const column = { name, type, notNull: random.chance(0.35), fallback: type.fallback };
  table.features.add(`type ${base.sql}`);
  if (column.notNull) table.features.add("not null");
  if (type === timestamptz && random.chance(0.6)) {
    return { ...column, definition: "DEFAULT now()", hasDefault: true, isComputed: true };
  }
  if (random.chance(0.55)) return column;
  table.features.add("default");
  const fallback = random.pick(type.values);
  return { ...column, definition: `DEFAULT ${constant(random, type, fallback)}`, hasDefault: true, fallback };
}

function domain(random, table, sql, type) {
  const notNull = random.chance(0.2);
  const fallback = random.chance(0.3) ? random.pick(type.values) : undefined;
  const clause = fallback === undefined ? "" : ` DEFAULT ${constant(random, type, fallback)}`;
  const check = lenient(random, { name: "VALUE", type });
  table.create.push(`CREATE DOMAIN ${sql} AS ${type.sql}${clause}${notNull ? " NOT NULL" : ""} CHECK (${check});`);
  table.features.add("domain");
  return { ...type, sql, wide: type.wide ?? type, over: type, notNull, fallback };
}

/** A condition that most values meet, so that a table under it does not stay empty. */
export function lenient(random, { name, type }) {
  const bounds = [`${name} >= 0`, `${name} > -2`, `${name} <= 7`, `50 > ${name}`, `${name} BETWEEN -1 AND 100`];
  if (type.amounts) return random.pick(bounds);
  const lengths = [`length(${name}) > 0`, `char_length(${name}) <= 3`, `btrim(${name}) <> ''`];
  if (type.family === "text" && random.chance(0.5)) return random.pick(lengths);
  return `${name} <> ${constant(random, type)}`;
}
