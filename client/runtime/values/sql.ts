// What generated code calls: the types, and SQL's operators with their three truth values.

import { expected, identityOf, natural, type Type } from "./type.js";

export { array } from "./array.js";
export { inUtc, later, today } from "./clock.js";
export { date, midnight, time, timestamp, timestamptz } from "./datetime.js";
export { interval } from "./interval.js";
export { json, jsonb } from "./json.js";
export { bigint, double, integer, real, smallint } from "./numbers.js";
export { decimal, numeric } from "./numeric.js";
export { bytea, enumeration, text, uuid, varchar } from "./text.js";

export type Truth = boolean | null;
type Arrays = readonly (readonly unknown[] | null)[];

export const boolean: Type<boolean> = {
  parse: (input) => (typeof input === "boolean" ? input : expected("a boolean")),
  compare: natural,
};

export const eq = /* @__PURE__ */ comparison((order) => order === 0);
export const ne = /* @__PURE__ */ comparison((order) => order !== 0);
export const lt = /* @__PURE__ */ comparison((order) => order < 0);
export const le = /* @__PURE__ */ comparison((order) => order <= 0);
export const gt = /* @__PURE__ */ comparison((order) => order > 0);
export const ge = /* @__PURE__ */ comparison((order) => order >= 0);

export function anyOf(type: Type, needle: unknown, items: unknown): Truth {
  if (!Array.isArray(items)) return eq(type, needle, items);
  const answers = items.map((item) => anyOf(type, needle, item));
  return settle(true, answers);
}

/** What `make` gives for each position of `arrays`, which are read as `unnest` reads them. */
export function each<T>(arrays: Arrays, make: (item: readonly unknown[]) => T): T[] {
  const flat = arrays.map((items) => items?.flat(Number.POSITIVE_INFINITY) ?? []);
  const length = Math.max(...flat.map((items) => items.length));
  return Array.from({ length }, (_, at) => make(flat.map((items) => items[at] ?? null)));
}

export function all(arrays: Arrays, holds: (item: readonly unknown[]) => Truth): Truth {
  return settle(false, each(arrays, holds));
}

/** Whether no two positions of `arrays`, whose elements have these `types`, are equal in all of them. */
export function distinct(types: readonly Type[], arrays: Arrays): Truth {
  const spell = (value: unknown, at: number) => (value === null ? null : String(identityOf(types[at] as Type, value)));
  const keys = each(arrays, (item) => JSON.stringify(item.map(spell)));
  return new Set(keys).size === keys.length;
}

/** A value, or each in an array, as the wider type that it is compared with. */
export function widen(value: unknown, convert: (value: never) => unknown): unknown {
  if (value == null) return null;
  return Array.isArray(value) ? value.map((item) => widen(item, convert)) : convert(value as never);
}

export function length(text: string | null): number | null {
  return text == null ? null : [...text].length;
}

/** Unlike JavaScript's, it takes off only spaces. */
export function trim(text: string | null): string | null {
  if (text == null) return null;
  let end = text.length;
  while (text[end - 1] === " ") end--;
  return text.slice(0, end).replace(/^ +/, "");
}

/** A predicted row lacks the columns that the server fills, and they read as null. */
export function isNull(value: unknown): boolean {
  return value == null;
}

export function not(truth: Truth): Truth {
  return truth == null ? null : !truth;
}

export function and(...terms: Truth[]): Truth {
  return settle(false, terms);
}

export function or(...terms: Truth[]): Truth {
  return settle(true, terms);
}

export function rank(label: string | null, labels: readonly unknown[]): number | null {
  return labels.includes(label) ? labels.indexOf(label) : null;
}

/** The user's id as another type, or null if it is not one. */
export function fromText(type: Type, text: string | null): unknown {
  try {
    return type.parse(type.add && /^-?\d+$/.test(text ?? "") ? BigInt(text as string) : text);
  } catch {
    return null;
  }
}

function comparison(holds: (order: number) => boolean) {
  return (type: Type, a: unknown, b: unknown): Truth => (a == null || b == null ? null : holds(type.compare(a, b)));
}

function settle(decisive: boolean, terms: readonly Truth[]): Truth {
  return terms.includes(decisive) ? decisive : terms.some(isNull) ? null : !decisive;
}
