import type { Cell } from "../protocol/messages.js";

/** What the runtime knows of one Postgres type. No method is given a null. */
export interface Type<T = unknown> {
  /** Checks a value from the app, and spells it as Postgres will. Throws if Postgres would not store it whole. */
  parse(input: unknown): T;
  /** Postgres's B-tree order. */
  compare(a: T, b: T): number;
  /** A number, not NaN, that never falls as the value rises. It speeds up large sorts. */
  estimate?(value: T, depth?: number): number;
  /** If set, values whose estimates tie at one depth have others at the next, up to this many. Zero tells nothing. */
  readonly depths?: number;
  /** The value of a cell, where that is not the cell itself. */
  read?(cell: Cell): T;
  /** The JSON of an argument, where `JSON.stringify` will not do. */
  write?(value: T): string;
  /** A primitive that equal values share, where that is not the value itself. */
  identity?(value: T): string;
  /** Whether an argument is sent as the JSON that it holds. */
  readonly isJson?: true;
  add?(value: T, amount: unknown, sign: 1 | -1): T;
}

export function toJson(type: Type, value: unknown): string {
  return value !== null && type.write ? type.write(value) : JSON.stringify(value);
}

export function identityOf(type: Type, value: unknown): unknown {
  return type.identity && value != null ? type.identity(value) : value;
}

export function expected(what: string): never {
  throw new RangeError(`expected ${what}`);
}

/** The order of JavaScript's own operators, which is Postgres's for integers, booleans and ASCII. */
export function natural<T>(a: T, b: T): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

/** Whether two values, or two rows, are spelled the same. */
export function identical(a: unknown, b: unknown): boolean {
  if (Object.is(a, b)) return true;
  if (typeof a !== "object" || typeof b !== "object" || !a || !b) return false;
  for (const key in a) if (!identical(a[key as never], b[key as never])) return false;
  return Object.keys(a).length === Object.keys(b).length;
}
