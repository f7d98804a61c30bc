// The form of the generated `schema.js`.

import type { Patchable, Write } from "./api.js";
import type { BoundOp, Call } from "./call.js";
import type { Channel } from "./exchange.js";
import type { Inside, Untyped } from "./facade.js";
import type { Step } from "./inverse.js";
import type { Cells } from "./protocol.js";
import type { Replica } from "./replica.js";
import type { Scope } from "./scope.js";
import type { Truth } from "./sql.js";
import type { Entry, Failure } from "./states.js";
import { identityOf, type Type } from "./type.js";

export type Row = Readonly<Record<string, unknown>>;

export interface Schema {
  /** By label. */
  readonly tables: Readonly<Record<string, Table>>;
  readonly queries: Readonly<Record<string, Query>>;
  readonly mutations: Readonly<Record<string, Mutation>>;
  readonly fetches: Readonly<Record<string, Fetch>>;
  /** By the label of their table. */
  readonly patches: Readonly<Record<string, Patch>>;
  /** Predicts a stored undo or redo. */
  readonly opsOf?: (steps: readonly Step[]) => BoundOp[];
  /** Each makes the member of the client that has its name. */
  readonly parts?: Readonly<Record<string, (inside: Inside, db: Untyped) => unknown>>;
}

/**
 * What the client lends to fetches and patches. Their code comes with their definitions, as does that of includes and
 * of `server` mutations, so an app's bundle has only what the app declares.
 */
export interface Core extends Channel {
  /** Each is called when the client closes, which waits for what it returns. */
  readonly closers: Set<() => unknown>;
  /** Throws unless the client is open and has a user. */
  assertSignedIn(): void;
  /** Those that have rows. */
  scopes(table: Table): Iterable<Scope>;
  predicted(table: Table, id: RowId): Row | undefined;
  write(call: Call, mutation: Mutation, waiter?: Waiter): void;
}

export type Fetch = (core: Core, name: string, args: unknown) => Promise<unknown>;

export interface Patch extends Omit<Mutation, "kind" | "params" | "contract"> {
  readonly name: string;
  /** That of a call with these arguments, which rests only on the fields that it changes. */
  readonly contract: (args: Row) => string;
  readonly open: (core: Core) => Patchable<unknown, unknown>;
}

/** Hears how a write ended: with the rows that it returned, or with a failure. */
export type Waiter = (outcome: readonly Cells[] | Failure) => void;

export interface Table {
  readonly columns: Readonly<Record<string, Type>>;
  readonly key: readonly string[];
  /** The columns whose values, or their spelling, only the server knows. Another value there is no correction. */
  readonly unpredictable?: readonly string[];
  /** Sees all the ops of a call that writes this table, before it is queued. It may throw, or give the call another kind. */
  readonly advise?: (
    core: Core,
    name: string,
    ops: readonly BoundOp[],
    mutation: Mutation,
  ) => Write["kind"] | undefined;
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
  /** It gives its first row or none. */
  readonly one?: true;
  readonly includes?: Includes;
}

export interface Includes {
  /** Each is a query of its own on the stream. */
  readonly steps: readonly { readonly path: string; readonly query: Query }[];
  /** Given a scope for each step, makes the function that puts their rows on the query's entries. */
  readonly joiner: (scopes: readonly Scope[], replica: Replica) => Join;
}

export type Join = (entries: readonly Entry<Row>[]) => readonly Entry<Row>[];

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
