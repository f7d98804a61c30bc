import type { Failure, Synced } from "./states.js";

export interface Options {
  /** Where `ship fanout` listens. In a browser it may be relative to the page. */
  readonly url: string;
  /** Gives the user's JWT. It is called again before a token expires, when one is refused, and after an outage. */
  readonly token?: () => string | Promise<string>;
  /** A JWT from the last visit. Its user's stored rows show at once, until `token` has said who the user is now. */
  readonly lastToken?: string | null;
  /** The token of a share link. Queries also show what it does. With no `token`, the client is a guest and cannot write. */
  readonly share?: string;
  /**
   * Called once for each write that ends as a dead letter, in its own tab if that is open. Only a guest, who cannot
   * write, may leave it out.
   */
  readonly onDeadLetter?: (letter: DeadLetter) => void;
  /** With `false`, rows and writes are kept in memory only. */
  readonly durable?: boolean;
  /** Where rows and writes are stored. The default is IndexedDB, and memory where there is none. */
  readonly storage?: ClientStorage;
  /** Makes each request, in place of the global `fetch`. */
  readonly fetch?: (url: string, request: PostRequest) => Promise<StreamedResponse>;
  readonly retry?: RetryPolicy;
  readonly recent?: RecentBudget;
  /** The claims that keep rows and writes apart, beside `sub`. The default is those that the database reads. */
  readonly claims?: readonly string[];
  /** What `hydrate` gives. Its queries are `success` from the start. */
  readonly snapshot?: Snapshot;
}

/** What `connect` takes: a client that can write has to say what becomes of a dead letter. */
export type ConnectOptions = Options & (Required<Pick<Options, "token" | "onDeadLetter">> | Guest);

interface Guest {
  readonly token?: undefined;
  readonly share: string;
}

/** What `sqliteStorage` and `keyValueStorage` give. */
export interface ClientStorage {
  readonly at: (server: string) => unknown;
}

export interface PostRequest {
  readonly method: string;
  readonly headers: Record<string, string>;
  readonly body: string;
  readonly signal: AbortSignal;
}

/** Its body must give each chunk as soon as that arrives. */
export interface StreamedResponse {
  readonly status: number;
  readonly body: { getReader(): { read(): Promise<{ readonly value?: Uint8Array | undefined }> } } | null;
}

/** The wait after a failed request doubles from `first_ms` up to `longest_ms`, and is cut by up to half at random. */
export interface RetryPolicy {
  readonly first_ms?: number;
  readonly longest_ms?: number;
}

/** How much is kept of the queries that the app no longer uses. An include counts as a query. */
export interface RecentBudget {
  readonly queries?: number;
  readonly rows?: number;
}

/** Rows that a server rendered. */
export interface Snapshot {
  readonly user: string | null;
}

export interface Client<Queries, Mutations, Fetches, Tables> extends ThinClient<Queries, Mutations, Fetches, Tables> {
  readonly history: History;
  readonly storage: Keeper;
  inspect(): Inspection;
}

export interface ThinClient<Queries, Mutations, Fetches, Tables> {
  readonly query: Queries;
  readonly mutate: Mutations;
  readonly fetch: Fetches;
  readonly table: Tables;
  readonly writes: Writes;
  readonly status: Readable<Status>;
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

/** A query that shows more rows on request. */
export interface Page<T> {
  /** It keeps its rows while more are on their way. */
  readonly result: Synced<T>;
  readonly hasMore: boolean;
  readonly isLoadingMore: boolean;
  /** Why the server refused the last page that was asked for. */
  readonly failure?: Failure;
  /** Asks for another page, unless there is none or one is on its way. */
  loadMore(): void;
}

export interface Status {
  readonly connection: "connecting" | "live" | "lost";
  /** Why the connection is lost. */
  readonly failure?: Failure;
  /** A deploy has outdated this tab's code. Stored writes outlast the reload. */
  readonly reload: boolean;
}

/** This tab's writes, for undoing. */
export interface History extends Readable<HistoryList> {
  /** Queues the undo of the latest batch. Gives false if there is none. */
  undo(): Reversal | false;
  redo(): Reversal | false;
  /** Makes one batch of the writes that `run` makes before it returns. The default label is the first one's name. */
  batch<T>(run: () => T): T;
  batch<T>(label: string, run: () => T): T;
  list(): HistoryList;
}

/** Each begins with the batch that is next. */
export interface HistoryList {
  readonly undo: readonly HistoryBatch[];
  readonly redo: readonly HistoryBatch[];
}

/** It stays the same object as it moves between the lists. */
export interface HistoryBatch {
  readonly label: string;
}

/** An undo or a redo that has been queued. */
export interface Reversal {
  readonly batch: HistoryBatch;
  /** Resolves when Postgres has answered, and never rejects. */
  readonly result: Promise<ReversalResult>;
}

export type ReversalResult =
  /** All of the batch was reversed, some of it, or none. `skipped` has up to 100 things that were left alone. */
  | { readonly state: "applied" | "partial" | "skipped"; readonly skipped: readonly Skipped[] }
  | { readonly state: "failed"; readonly failure: Failure };

export type Skipped =
  /** Someone else has set these fields since. With none, an inserted row stays, since it has their work in or under it. */
  | {
      readonly reason: "changed";
      readonly table: string;
      /** By column, as JSON spells it. Null if it is over 1 KB. */
      readonly key: Readonly<Record<string, unknown>> | null;
      readonly fields: readonly string[];
    }
  /** A row is gone, or is no longer the user's. */
  | { readonly reason: "missing"; readonly table: string }
  /** The log no longer has this write. */
  | { readonly reason: "unknown"; readonly write: string };

/** One call of a live query. */
export interface QueryCall {
  readonly name: string;
  readonly args: Readonly<Record<string, unknown>>;
}

export interface Keeper extends Readable<Kept> {
  /** Keeps a query current and on disk with no subscriber, in every tab and after a reload. Resolves once that is stored. */
  pin(query: Readable<Synced<unknown>>): Promise<void>;
  /** Takes the query, or its item of `pinned`. */
  unpin(query: Readable<Synced<unknown>> | QueryCall): Promise<void>;
  usage(): Promise<Usage>;
  /** Sends the writes that wait for other claims, under the present ones. */
  sendWaiting(): Promise<void>;
}

export interface Kept {
  readonly pinned: readonly QueryCall[];
  /** The latest 100, oldest first. */
  readonly evictions: readonly Eviction[];
}

/** Says that rows of a query have left the disk. `at` is in milliseconds since 1970. */
export interface Eviction extends QueryCall {
  readonly reason: "unused" | "access" | "refused" | "schema_changed" | "quota" | "cleared";
  readonly rows: number;
  readonly at: number;
}

export interface Usage {
  /** The browser's estimates, for the whole site. */
  readonly bytes: number;
  readonly quota: number;
  /** Whether the browser has promised not to delete the site's data to make room. */
  readonly persisted: boolean;
  readonly queries: readonly (QueryCall & { readonly rows: number })[];
  /** How many of the user's writes were made under other claims, and wait for a token that has those. */
  readonly waiting: number;
}

export interface Inspection {
  readonly queries: readonly (QueryCall & {
    readonly state: Synced<unknown>["state"];
    readonly rows: number;
    readonly pinned: boolean;
  })[];
  /** How many this client has made. */
  readonly writes: Readonly<Record<Write["kind"], number>>;
  /** How often an accepted write was refused, or left a row other than predicted. */
  readonly demotions: number;
  /** From the call to the confirmation of the latest write that applied. */
  readonly lag_ms?: number;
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
  /**
   * Resolves with what `run` returns, once each write that it made before returning has applied and is in the queries.
   * Rejects with `CallFailed` for the first that fails.
   */
  confirm<T>(run: () => T): Promise<T>;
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
  /** What `history.batch` was given for it. An undo or a redo has the label of the batch that it reverses. */
  readonly label?: string;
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
