import type { Cell } from "../protocol/messages.js";
import { expected, identityOf, type Type, toJson } from "./type.js";

type Items = readonly unknown[];

const MAX_DIMENSIONS = 6;

export function array(element: Type): Type<Items> {
  const map = (items: Items, change: (item: unknown) => unknown): Items =>
    Array.from(items, (item) => (Array.isArray(item) ? map(item, change) : item === null ? null : change(item)));
  const write = (item: unknown): string => (Array.isArray(item) ? `[${item.map(write)}]` : toJson(element, item));
  const compare = (a: unknown, b: unknown): number => {
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    if (!Array.isArray(a) || !Array.isArray(b)) {
      return Number(Array.isArray(a)) - Number(Array.isArray(b)) || element.compare(a, b);
    }
    for (let at = 0; at < a.length && at < b.length; at++) {
      const order = compare(a[at], b[at]);
      if (order) return order;
    }
    return a.length - b.length;
  };
  return {
    parse(input) {
      const items = Array.isArray(input) ? input : expected("an array");
      const lengths = dimensions(items, 0);
      // The protocol would read the inner arrays as JSON values.
      if (element.isJson && lengths.length > 1) expected("an array of one dimension");
      return lengths.includes(0) ? [] : map(items, element.parse);
    },
    compare,
    read: element.read && ((cell) => map(cell as Items, (item) => element.read?.(item as Cell))),
    write,
    identity: (value) => JSON.stringify(map(value, (item) => String(identityOf(element, item)))),
  };
}

/** The length of each dimension. Postgres has no ragged arrays. */
function dimensions(value: unknown, depth: number): number[] {
  if (!Array.isArray(value)) return [];
  if (depth === MAX_DIMENSIONS) expected(`at most ${MAX_DIMENSIONS} dimensions`);
  const [first = [], ...rest] = Array.from(value, (item) => dimensions(item, depth + 1));
  if (rest.some((other) => String(other) !== String(first))) expected("sub-arrays of one length");
  return [value.length, ...first];
}
