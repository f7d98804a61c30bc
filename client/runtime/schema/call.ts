// Checks a call's arguments, and works out what a mutation will do with them.

import { InvalidArgument } from "../api/states.js";
import { MAX_OP_BYTES, MAX_WRITE_BYTES } from "../protocol/wire.js";
import { byteLength } from "../values/text.js";
import { type Type, toJson } from "../values/type.js";
import {
  type BoundOp,
  type Inputs,
  identifier,
  type Mutation,
  type Op,
  type Params,
  type Row,
  type RowId,
  type Table,
  typeOf,
} from "./schema.js";

export interface Call {
  readonly name: string;
  /** Every argument, spelled as Postgres will spell it. */
  readonly args: Row;
  /** The call as the protocol carries it. */
  readonly json: string;
}

export function bind(name: string, params: Params, given: unknown = {}): Call {
  return toCall(name, ...bindValues(name, params, given));
}

export function toCall(name: string, args: Row, json: string): Call {
  return { name, args, json: `{"name":${JSON.stringify(name)},"args":${json}}` };
}

/** An object of checked values, and its JSON. */
export function bindValues(name: string, params: Params, given: unknown): [Row, string] {
  if (typeof given !== "object" || !given || Array.isArray(given)) {
    throw new InvalidArgument(`${name}: expected an object of arguments`);
  }
  const unknown = Object.keys(given).find((key) => !Object.hasOwn(params, key));
  if (unknown !== undefined) throw new InvalidArgument(`${name}: there is no parameter "${unknown}"`);
  const members: string[] = [];
  const args = Object.entries(params).map(([key, param]) => {
    const input = Object.hasOwn(given, key) ? (given as Row)[key] : undefined;
    const place = `${name}: argument "${key}"`;
    const value = input === undefined ? param.default : input;
    if (value === undefined) throw new InvalidArgument(`${place} is missing`);
    if (value === null && param.default !== null) throw new InvalidArgument(`${place} cannot be null`);
    const checked = check(place, param.type, value);
    members.push(`${JSON.stringify(key)}:${toJson(param.type, checked)}`);
    return [key, checked];
  });
  return [Object.fromEntries(args), `{${members}}`];
}

/** Throws where a check or a column's type would refuse the call. */
export function plan(name: string, mutation: Pick<Mutation, "checks" | "ops">, inputs: Inputs): BoundOp[] {
  for (const { constraint, holds } of mutation.checks) {
    if (holds(inputs) === false) throw new InvalidArgument(`${name}: violates constraint "${constraint}"`, constraint);
  }
  return mutation.ops(inputs).flatMap((statement) => {
    const seen = new Set<RowId>();
    // An update or a delete reaches a row once, however often its key is listed.
    const isNew = ({ key, id }: BoundOp) => !key || (!seen.has(id) && seen.add(id));
    return [statement]
      .flat()
      .map((op) => bindOp(name, op))
      .filter(isNew);
  });
}

/** Throws if the call is too much for one request, or one of its ops for one row of the log. */
export function checkSize({ name, json }: Call, ops: readonly BoundOp[]): void {
  // No UTF-16 unit takes more than three bytes, so most calls need no measuring.
  if (3 * json.length <= MAX_OP_BYTES) return;
  if (byteLength(json) > MAX_WRITE_BYTES)
    throw new InvalidArgument(`${name}: a write is limited to ${MAX_WRITE_BYTES} bytes`);
  for (const { table, set, conflict } of ops) {
    const values = Object.entries({ ...conflict?.set, ...set });
    if (byteLength(values.map(([column, value]) => toJson(typeOf(table, column), value)).join()) > MAX_OP_BYTES) {
      throw new InvalidArgument(`${name}: the change to one row is limited to ${MAX_OP_BYTES} bytes`);
    }
  }
}

function bindOp(name: string, op: Op): BoundOp {
  const { table, key, conflict } = op;
  const stored = (values: Row = {}): Row =>
    Object.fromEntries(
      Object.entries(values).map(([column, value]) => [
        column,
        check(`${name}: column "${column}"`, typeOf(table, column), value),
      ]),
    );
  const set = stored(op.set);
  const id = key ? idOfKey(table, key) : identifier(table)(set);
  return { ...op, set, conflict: conflict && { ...conflict, set: stored(conflict.set) }, id };
}

/** The row whose key has these values. */
export function idOfKey(table: Table, key: readonly unknown[]): RowId {
  const cells = table.key.map((column, at) => [column, asKey(typeOf(table, column), key[at])]);
  return identifier(table)(Object.fromEntries(cells));
}

function check(place: string, type: Type, value: unknown): unknown {
  try {
    return value === null ? null : type.parse(value);
  } catch (error) {
    throw new InvalidArgument(`${place}: ${(error as Error).message}`);
  }
}

/** A key may be compared with a parameter of another width. One that its column cannot hold names no row. */
function asKey(type: Type, value: unknown): unknown {
  try {
    const key = type.parse(value);
    return type.compare(key, typeof key === "string" ? String(value) : value) === 0 ? key : null;
  } catch {
    return null;
  }
}
