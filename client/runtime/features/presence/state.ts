// A state on the wire is an object of cells, without its nulls.

import type { Cell } from "../../protocol/messages.js";
import { bindValues } from "../../schema/call.js";
import type { Row } from "../../schema/schema.js";
import { type Type, toJson } from "../../values/type.js";

export type Fields = Readonly<Record<string, Type>>;

/** Throws if a field is unknown, or its value is not of its type. */
export function encode(name: string, fields: Fields, state: unknown): string {
  const params = Object.fromEntries(Object.entries(fields).map(([field, type]) => [field, { type, default: null }]));
  const members = Object.entries(bindValues(name, params, state)[0]).flatMap(([field, value]) => {
    // JSON stays text, as it does in a row.
    const isText = leaves(value).some((leaf) => typeof leaf === "string");
    const json = isText ? JSON.stringify(value) : toJson(fields[field] as Type, value);
    return value === null ? [] : `${JSON.stringify(field)}:${json}`;
  });
  return `{${members}}`;
}

/** Its sender may run other code than this, so a field that is not of its type is null. */
export function decode(fields: Fields, state: Row): Row {
  const value = (type: Type, cell: unknown) => {
    try {
      if (cell === null || leaves(cell).some((leaf) => leaf && typeof leaf === "object")) return null;
      return type.parse(type.read ? type.read(cell as Cell) : cell);
    } catch {
      return null;
    }
  };
  const cell = (field: string) => (Object.hasOwn(state, field) ? state[field] : null);
  return Object.fromEntries(Object.entries(fields).map(([field, type]) => [field, value(type, cell(field))]));
}

function leaves(value: unknown): unknown[] {
  return [value].flat(Infinity);
}
