// The form of the generated `schema.js`.

import type { Truth } from "./sql.js";
import { identityOf, type Type } from "./type.js";

export type Row = Readonly<Record<string, unknown>>;

export interface Schema {
  readonly queries: Readonly<Record<string, Query>>;
  readonly mutations: Readonly<Record<string, Mutation>>;
}

export interface Table {
  readonly columns: Readonly<Record<string, Type>>;
  readonly key: readonly string[];
  /** The columns whose values, or their spelling, only the server knows. Another value there is no correction. */
  readonly unpredictable?: readonly string[];
}

export type Params = Readonly<Record<string, { readonly type: Type; readonly default?: unknown }>>;

/** Everything that an expression may read besides the row. */
export interface Inputs {
  readonly args: Row;
  readonly user: string | null;
  readonly now?: string;
}

export interface Query {
  readonly params: Params;
  readonly table: Table;
  readonly where: (row: Row, inputs: Inputs) => Truth;
  /** Ends with the key, so no two rows tie. */
  readonly order: readonly { readonly column: string; readonly descending?: true; readonly nullsFirst?: true }[];
}

export interface Mutation {
  readonly kind: "accepted" | "request";
  readonly params: Params;
  readonly checks: readonly Check[];
  /** An inner list holds the ops that one statement makes of its arrays. */
  readonly ops: (inputs: Inputs) => readonly (Op | readonly Op[])[];
}

export interface Check {
  readonly constraint: string;
  readonly holds: (inputs: Inputs) => Truth;
}

export interface Op extends Change {
  readonly verb: "insert" | "update" | "delete";
  readonly table: Table;
  /** An insert has its key in `set`. */
  readonly key?: readonly unknown[];
  /** What an insert does instead to a row that has its key. */
  readonly conflict?: Change;
}

export interface Change {
  readonly guard?: (row: Row) => Truth;
  readonly set?: Row;
  readonly add?: Row;
  readonly subtract?: Row;
}

/** A primitive that names one row of a table, fit to be the key of a `Map`. */
export type RowId = unknown;

export function typeOf(table: Table, column: string): Type {
  return table.columns[column] as Type;
}

/** The function that tells which row of `table` it is given. It reads only the key's columns. */
export function identifier(table: Table): (row: Row) => RowId {
  const parts = table.key.map((column) => {
    const type = typeOf(table, column);
    return (row: Row) => identityOf(type, row[column]);
  });
  return parts.length === 1 && parts[0] ? parts[0] : (row) => JSON.stringify(parts.map((part) => String(part(row))));
}
