// What the core offers the features. It imports none of them: they come with the generated schema, or an entry point.

import type { Patchable, Readable, ThinClient, Write } from "../api/client.js";
import type { QueryCache, Result } from "../replica/query-cache.js";
import type { Call } from "../schema/call.js";
import type { BoundOp, Mutation, Outcome, Patch, Row, Schema, Table, UndoStep, Waiter } from "../schema/schema.js";
import type { Session } from "../session/session.js";
import type { SavedWrite } from "../storage/records.js";
import type { Channel } from "../transport/exchange.js";
import type { ReaderOwner } from "../transport/reader.js";
import type { Draft } from "../writes/outbox.js";
import type { ActiveQueries } from "./active-queries.js";
import type { Publisher } from "./publisher.js";

export type Untyped = ThinClient<Functions<Readable<Result>>, Functions<unknown>, Functions<Promise<unknown>>, Row>;
type Functions<Result> = Readonly<Record<string, (args?: unknown) => Result>>;

/** The generated `schema.js`, whose definitions bring their own code. So an app's bundle has only what it declares. */
export interface ClientSchema extends Schema {
  readonly fetches: Readonly<Record<string, Fetch>>;
  readonly patches: Readonly<Record<string, TablePatch>>;
  /** Each makes the member of the client that has its name. */
  readonly parts?: Readonly<Record<string, (core: Core, db: Untyped) => unknown>>;
}

export type Fetch = (core: Core, name: string, args: unknown) => Promise<unknown>;

export interface TablePatch extends Patch {
  /** Makes the table's member of `db.table`. */
  readonly open: (core: Core) => Patchable<unknown, unknown>;
}

export interface AdvisedTable extends Table {
  /**
   * Sees a call that writes this table, with all its ops, before it is queued. It may throw, give the write another
   * kind, or add steps to it and their ops to `ops`.
   */
  readonly advise?: (core: Core, write: Amendable, ops: BoundOp[], mutation: Mutation) => void;
}

export interface Amendable {
  readonly name: string;
  kind: Write["kind"];
  steps?: readonly UndoStep[] | undefined;
}

/** What a feature sees of the client. */
export interface Core extends Channel {
  readonly schema: Schema;
  readonly publisher: Publisher;
  readonly activeQueries: ActiveQueries;
  readonly observers: Set<Observer>;
  /** Each is called when the client closes, which waits for what it returns. */
  readonly closers: Set<() => unknown>;
  /** The call behind each query that the app was given. */
  readonly calls: WeakMap<object, Call>;
  readonly cache: QueryCache;
  /** There is none until a token has named the user, and their store is open. */
  readonly session: Session | undefined;
  /** A thin client has none. */
  undo?: UndoRegistry;
  assertOpen(): void;
  /** Throws unless the client is open and has a user. */
  assertSignedIn(): void;
  write(call: Call, mutation: Mutation, waiter?: Waiter): void;
}

export interface Observer {
  started?(session: Session): void;
  /** The token names another user. */
  stopped?(): void;
  lostAccess?(): void;
  /** As a store's, for what a feature stores by itself. */
  waiting?(isTaken?: boolean): Promise<number> | undefined;
  heard?: ReaderOwner["heard"];
  /** Told of this client's own writes, before they are shown. */
  made?(write: Draft, ops: readonly BoundOp[], mutation: Mutation): void;
  ended?(write: SavedWrite, outcome: Outcome): void;
}

/** What `db.history` offers a feature that undoes its own work. */
export interface UndoRegistry {
  add(label: string, step: Undoable): void;
  /** Whether the step is the last thing that was done. */
  isOpen(step: Undoable): boolean;
  /** Some step is no longer alive. */
  outdate(): void;
}

export interface Undoable {
  isAlive: boolean;
  turn(verb: "undo" | "redo"): void;
}

/** By the client that the app holds, and by each of its queries. */
export const cores: WeakMap<object, Core> = new WeakMap();
