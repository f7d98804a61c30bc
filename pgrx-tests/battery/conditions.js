// Random conditions over the whole fragment that docs/reference/tables.md allows.

import { arrayOf, constant, integer, quote, TYPES, text } from "./types.js";

export const COMPARISONS = ["=", "<>", "<", "<=", ">", ">="];
const CONNECTIVES = ["AND", "OR", "NOT", "IS"];
const TESTS = [
  "comparison",
  "reversed comparison",
  "equality",
  "BETWEEN",
  "IN",
  "= ANY",
  "<> ALL",
  "IS NULL",
  "IS DISTINCT FROM",
];
export const FORMS = [...CONNECTIVES, ...TESTS];
/** Families that compare with each other, once Postgres has widened one of them. */
const MIXES = { integer: "numeric", numeric: "integer", date: "timestamp", timestamp: "date" };

/** Order on text is only evaluated outside Postgres under the "C" collation. */
export const ordered = ({ name, type }) => (type.family === "text" ? `${name} COLLATE "C"` : name);

export const comparable = (columns) => columns.filter(({ type }) => type.family);

/**
 * SQL for a condition over `columns`. With `scope.param`, which declares a parameter of a type and returns its name,
 * it may read parameters and the caller. `scope.note` is told each form that it uses.
 */
export function condition(random, columns, scope, depth) {
  if (depth === 0 || random.chance(0.2)) return `(${test(random, columns, scope)})`;
  const word = random.pick(CONNECTIVES);
  const inner = () => condition(random, columns, scope, depth - 1);
  scope.note(word);
  if (word === "NOT") return `(NOT ${inner()})`;
  if (word === "IS") return `(${inner()} IS ${random.pick(["", "NOT "])}${random.pick(["TRUE", "FALSE", "UNKNOWN"])})`;
  return `(${random.list(2, 3, inner).join(` ${word} `)})`;
}

const functionsOf = ({ name }) => [
  { name: `length(${name})`, type: integer },
  { name: `btrim(${name})`, type: text },
];

function test(random, columns, { param, note }) {
  const picked = random.pick(columns);
  const column = picked.type.family === "text" && random.chance(0.3) ? random.pick(functionsOf(picked)) : picked;
  const { name, type } = column;
  const family = random.chance(0.2) ? (MIXES[type.family] ?? type.family) : type.family;
  const kin = () => random.pick(TYPES.filter((other) => other.family === family));
  const twins = columns.filter((other) => other.name !== name && other.type.family === family);
  const given = () => {
    if (param && random.chance(0.6)) return param(kin());
    if (param && type.family === "text" && random.chance(0.2)) return "ship.user_id()";
    return constant(random, type, random.chance(0.05) ? null : undefined);
  };
  const operand = () => (twins.length && random.chance(0.25) ? random.pick(twins).name : given());
  const array = () => {
    if (param && random.chance(0.6)) return param(arrayOf(kin()));
    const items = random.list(0, 3, () => (random.chance(0.15) ? null : random.pick(type.values)));
    return `${quote(items)}::${type.base}[]`;
  };
  const not = random.pick(["", "NOT "]);
  const forms = {
    comparison: () => `${ordered(column)} ${random.pick(COMPARISONS)} ${operand()}`,
    "reversed comparison": () => `${operand()} ${random.pick(COMPARISONS)} ${ordered(column)}`,
    equality: () => `${name} ${random.pick(["=", "<>"])} ${operand()}`,
    BETWEEN: () => `${ordered(column)} ${not}BETWEEN ${given()} AND ${operand()}`,
    IN: () => `${name} ${not}IN (${random.list(1, 3, given).join(", ")})`,
    "= ANY": () => `${name} = ANY (${array()})`,
    "<> ALL": () => `${name} <> ALL (${array()})`,
    "IS NULL": () => (type.family === "boolean" && !not ? name : `${name} IS ${not}NULL`),
    "IS DISTINCT FROM": () => `${name} IS ${not}DISTINCT FROM ${operand()}`,
  };
  const form = random.pick(TESTS);
  note(form);
  return forms[form]();
}
