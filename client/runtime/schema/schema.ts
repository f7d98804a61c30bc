// The tables, queries and mutations of the generated `schema.js`. `core/internals.ts` has the rest of its form.

import type { Write } from "../api/client.js";
import type { Failure } from "../api/states.js";
import type { Cells } from "../protocol/wire.js";
import type { Truth } from "../values/sql.js";
import { identityOf, type Type } from "../values/type.js";

export type Row = Readonly<Record<string, unknown>>;

export interface Schema {
  /** By label. */
  readonly tables: Readonly<Record<string, Table>>;
  readonly queries: Readonly<Record<string, Query>>;
  readonly mutations: Readonly<Record<string, Mutation>>;
  /** By the label of their table. */
  readonly patches: Readonly<Record<string, Patch>>;
  /** The claims of a token that the database reads. Null means that it may read any. */
  readonly claims?: readonly string[] | null;
  /** Predicts the steps that are stored with a write. */
  readonly opsOf?: (steps: readonly UndoStep[]) => BoundOp[];
  /** Whether one of these writes takes back the refused write with this `ref`. */
  readonly isUndone?: (ref: string, ...writes: (readonly Planned[])[]) => boolean;
}

export interface Planned {
  readonly name: string;
  readonly args: Row;
  readonly ops: readonly BoundOp[];
}

export interface Patch extends Omit<Mutation, "kind" | "params" | "contract"> {
  readonly name: string;
  /** That of a call with these arguments, which rests only on the fields that it changes. */
  readonly contract: (args: Row) => string;
}

/** How a write ended: with the rows that it returned, or with a failure. */
export type Outcome = readonly Cells[] | Failure;

export type Waiter = (outcome: Outcome) => void;

export interface Table {
  readonly columns: Readonly<Record<string, Type>>;
  readonly key: readonly string[];
  /** The columns whose values, or their spelling, only the server knows. Another value there is no correction. */
  readonly unpredictable?: readonly string[];
  /** The columns by whose values some query finds its rows. */
  readonly indexed?: readonly string[];
  /** Each table that it points to, with the columns here that have that table's key. */
  readonly references?: () => readonly (readonly [Table, readonly string[]])[];
}

export type Params = Readonly<Record<string, { readonly type: Type; readonly default?: unknown }>>;

/** Everything that an expression may read besides the row. */
export interface Inputs {
  readonly args: Row;
  readonly user: string | null;
  readonly now?: string;
  /** Whether a row has the rows of another table that the term at this position asks for. */
  readonly related?: (term: number, row: Row) => boolean;
}

/** Some rows of a table. */
export interface Selection {
  readonly table: Table;
  readonly where: (row: Row, inputs: Inputs) => Truth;
  /** The terms of `where`. There are none if only Postgres can select the rows. */
  readonly conditions?: (inputs: Inputs) => readonly Condition[];
}

/**
 * A column with the values that it may have, or with none if it must be null. Any other term is a list of the name that
 * it has in every query, and the arguments that it reads.
 */
export type Condition = readonly [column: string, ...values: unknown[]] | readonly [term: readonly unknown[]];

export interface Query extends Selection {
  readonly params: Params;
  /** Ends with the key, so no two rows tie. */
  readonly order: readonly { readonly column: string; readonly descending?: true; readonly nullsFirst?: true }[];
  /** It gives its first row or none. */
  readonly one?: true;
  /** The server keeps state for it, so a client that returns has to send hashes. */
  readonly stateful?: true;
  /** It is not kept for a user who may come back to it. */
  readonly transient?: true;
  /** A count of rows, or the parameter that has it. An included step has so many under each parent. */
  readonly limit?: number | string;
  /** The hash of its order, its limit and its fields, if the server's must be the same. */
  readonly definition?: string;
}

export interface Mutation {
  readonly kind: Write["kind"];
  /** The hash of what it means, apart from its kind. */
  readonly contract?: string;
  /** Without it, Postgres derives the undo. */
  readonly undo?: "none" | { readonly by: string };
  /** Earlier contracts whose writes the server replays with this one. */
  readonly supports?: readonly string[];
  /** It may not wait in the queue for a connection. */
  readonly onlineOnly?: boolean;
  /** Makes the promise that a call returns. */
  readonly promise?: (start: (waiter: Waiter) => void) => Promise<unknown>;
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

/** An op with its values as the columns will store them. */
export interface BoundOp extends Op {
  readonly id: RowId;
}

/** An op of an undo, a redo or a cascade, as plain data, since it is stored with its write and passed between tabs. */
export interface UndoStep extends Pick<Op, "verb" | "key" | "set" | "add" | "subtract"> {
  /** Its label in the schema. */
  readonly table: string;
  /** It does nothing unless the row still has these values. */
  readonly expect?: Row;
  /** What to take the row for if no query holds it, as when it is in the trash. */
  readonly assume?: Row;
  /** The write that it undoes or redoes. */
  readonly ref?: string;
}

/** A primitive that names one row of a table, fit to be the key of a `Map`. */
export type RowId = unknown;

/** What the schema calls a table. */
export function labelOf({ tables }: Schema, table: Table): string {
  return Object.keys(tables).find((label) => tables[label] === table) as string;
}

export function typeOf(table: Table, column: string): Type {
  return table.columns[column] as Type;
}

/** The function that tells which row of `table` it is given. It reads only the key's columns. */
export function identifier(table: Table): (row: Row) => RowId {
  const parts = table.key.map((column) => {
    const type = typeOf(table, column);
    return (row: Row) => identityOf(type, row[column]);
  });
  // The key of a group of totals may hold nulls.
  const joined = (row: Row) => JSON.stringify(parts.map((part) => part(row)?.toString()));
  return parts.length === 1 && parts[0] ? parts[0] : joined;
}
