import type { Failure } from "./states.js";

export interface Options {
  /** Where `ship fanout` listens. In a browser it may be relative to the page. */
  readonly url: string;
  /** Gives the user's JWT. It is called again before a token expires, when one is refused, and after an outage. */
  readonly token?: () => string | Promise<string>;
  /** The token of a share link. Queries also show what it does. With no `token`, the client is a guest and cannot write. */
  readonly share?: string;
  /** Called once for each write that ends as a dead letter, in its own tab if that is open. The default logs it. */
  readonly onDeadLetter?: (letter: DeadLetter) => void;
  /** With `false`, a browser keeps rows and writes in memory only, as Node always does. */
  readonly durable?: boolean;
}

export interface Client<Queries, Mutations, Fetches, Tables> {
  readonly query: Queries;
  readonly mutate: Mutations;
  readonly fetch: Fetches;
  readonly table: Tables;
  readonly writes: Writes;
  /**
   * Ends every request and timer at once, and resolves when storage is up to date. Stored writes wait for the user's
   * next client. With `wipe`, the user's rows and writes are deleted from this browser.
   */
  close(options?: { readonly wipe?: boolean }): Promise<void>;
}

/** A value that changes. Between changes, `get` returns the same object. */
export interface Readable<T> {
  get(): T;
  /** Calls `listener` at once, then on every change, until the returned function is called. */
  subscribe(listener: (value: T) => void): () => void;
}

/** An entry with the rows that its query includes. */
export type Including<Parent, Included> = Parent & { readonly included: Included };

/** What `set` gives. */
export interface SetTo<T> {
  readonly set: T;
}

/** What `inc` gives. */
export interface IncBy<T> {
  readonly inc: T;
}

/** A table with `writable` columns. */
export interface Patchable<Key, Changes> {
  update(key: Key, changes: Changes): void;
}

export interface Writes extends Readable<WriteList> {
  /** Replaces a failed or dead write with a new one, at the end of the queue. */
  retry(id: number): void;
  /** Forgets a failed or dead write, and takes its mark off the rows. */
  dismiss(id: number): void;
}

export interface WriteList {
  /** Not yet settled by the stream, oldest first. */
  readonly queued: readonly Write[];
  /** How many of `queued`, from the first, are on disk and so survive a reload. A client in memory has no such count. */
  readonly stored?: number;
  /** Requests that Postgres refused. */
  readonly failed: readonly FailedWrite[];
  /** Writes that were not expected to fail, and did. */
  readonly dead: readonly DeadLetter[];
}

export interface Write {
  /** While a write is queued, its id may change as it passes between tabs. */
  readonly id: number;
  readonly name: string;
  readonly kind: "accepted" | "request" | "server";
  readonly args: Readonly<Record<string, unknown>>;
}

export interface FailedWrite extends Write {
  readonly failure: Failure;
}

export type DeadLetter = FailedWrite | LostWrites;

/** The database no longer has writes that it had confirmed, as after a restore. They cannot be retried. */
export interface LostWrites {
  readonly id: number;
  readonly kind: "lost";
  readonly count: number;
  readonly failure: Failure;
}

/** A row before the server has filled the columns in `Filled`. */
export type Predicted<Row, Filled extends keyof Row> = Omit<Row, Filled> & Partial<Pick<Row, Filled>>;

/** A `json` or `jsonb` value as its text, since `JSON.parse` rounds numbers that Postgres keeps. */
export type JsonText = string;

/** An ISO 8601 duration, such as `P1DT2H30M`. */
export type Interval = `P${string}`;

/** Postgres lets any array hold nulls and have several dimensions. */
export type SqlArray<T> = readonly (T | null | SqlArray<T>)[];
