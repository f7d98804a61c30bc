// Where a user's replica and queue outlive the session that made them.

import type { Eviction, Usage, Write } from "./api.js";
import type { Call } from "./call.js";
import type { Step } from "./inverse.js";
import type { Cells, Layout, RowsEvent, ScopeEvent } from "./protocol.js";
import type { RowId } from "./schema.js";
import type { Failure } from "./states.js";
import type { Tabs } from "./tabs.js";

export interface Storage {
  /**
   * Rows that were read with a share link are kept apart from those read without it.
   * Only tabs with the same `claims` work together, since they all use one tab's token.
   */
  open(user: string | null, share: string | undefined, claims?: string): Promise<Store>;
  /** Deletes all that is stored for a user whose stores this client has closed. */
  wipe(user: string | null): Promise<void>;
}

/** Each save is atomic, and saves of one kind land in order. The queue is kept apart, so it survives a lost replica. */
export interface Store {
  /** Whether it outlives the client. */
  readonly durable: boolean;
  /** On a disk, what the name of any other database of this user's begins with, so that it is wiped too. */
  readonly name?: string;
  /** Set if other tabs may share the queue. Only the one that leads may save it. */
  readonly tabs?: Tabs;
  readonly queue: SavedQueue | undefined;
  /** Without one, pins last as long as the session. */
  readonly shelf?: Shelf;
  /** Called once, so that a store need not keep a second copy of the rows. */
  takeReplica(): SavedReplica | undefined;
  saveReplica(replica: SavedReplica, changed: ChangedRows): Promise<void>;
  /** The rows that another tab has stored, if those are later than `cursor`. */
  rowsAfter?(cursor: string | undefined): Promise<SavedReplica | undefined>;
  /** Of tabs that share a disk, one stores the rows. This makes it this one. */
  takeOverRows?(): void;
  /** Told when rows of a query are about to be left out of the saved replica. */
  evicted?(call: Call, reason: Eviction["reason"], rows: number): void;
  /** `queue.records` has only those to put. */
  saveQueue(queue: SavedQueue, removed: readonly number[]): Promise<void>;
  /** Hands over each queue whose tabs are all gone. The next `saveQueue` deletes it, so that must have its records. */
  onOrphan(adopt: (queue: SavedQueue) => void): void;
  /** Resolves once every save has ended, and another client can take over. */
  close(): Promise<void>;
}

/** Pins, and receipts for the rows that have left. All of a user's tabs see the same. */
export interface Shelf {
  readonly contents: { readonly pinned: readonly Call[]; readonly evictions: readonly Eviction[] };
  onChange?: (() => void) | undefined;
  setPin(call: Call, isPinned: boolean): Promise<void>;
  space(): Promise<Omit<Usage, "queries">>;
}

/** The rows to write for each scope that a commit touched, or no list if all are to be. */
export type ChangedRows = ReadonlyMap<SavedScope, readonly RowId[] | undefined>;

/** Where the rows are. `settled` is the last write of `client` whose effects are in them. */
export interface Head extends Numbering {
  readonly cursor: string;
  readonly asOf: number;
}

export interface SavedReplica extends Head {
  readonly scopes: readonly SavedScope[];
}

export interface SavedRows {
  readonly layout: Layout | undefined;
  /** A row that is only predicted has no cells. */
  readonly rows: ReadonlyMap<RowId, { readonly cells: Cells | undefined }>;
}

export interface SavedScope extends SavedRows {
  readonly call: Call;
}

/** A scope's rows as they were at some cursor. */
export interface Seed extends SavedRows {
  readonly cursor: string;
}

/** Rows that a server rendered, by the JSON of their call. Its head names no client, since any write may be in them. */
export interface SavedSnapshot {
  readonly user: string | null;
  readonly head: Head;
  readonly seeds: readonly (readonly [string, Seed])[];
}

/** Whether a scope is a step of its query's includes. The JSON of any other ends with that of its arguments. */
export function isIncluded({ call }: SavedScope): boolean {
  return call.json.endsWith('"}');
}

export function confirmedCells({ rows }: SavedRows): Cells[] {
  return Array.from(rows.values(), ({ cells }) => cells).filter((cells) => cells !== undefined);
}

/** The events that replace a scope's rows with these. */
export function asEvents(saved: SavedRows): (ScopeEvent | RowsEvent)[] {
  if (!saved.layout) return [];
  return [
    { ...saved.layout, query: 0, buckets: 1, clear: [0] },
    { query: 0, put: confirmedCells(saved) },
  ];
}

/** A name that the server counts writes under, and the last of them that the stream has settled. */
export interface Numbering {
  readonly client: string;
  readonly settled: number;
}

export interface SavedQueue extends Numbering {
  readonly records: readonly SavedRecord[];
}

/** A write. Those with no failure are numbered on from the queue's `settled`, in the order of their ids. */
export interface SavedWrite extends Call {
  readonly id: number;
  /** Its name at the server, which a retry keeps. */
  readonly ref: string;
  /** Its name among tabs, where it may change ids. */
  readonly key?: string;
  /** A promise in the tab that made it waits for its end. */
  readonly awaited?: boolean;
  /** It could not wait for a connection. Once this is stored no tab will send it, so it can end. */
  isGivenUp?: true;
  readonly kind: Write["kind"];
  /** What `now()` is predicted to be. */
  readonly now: string;
  /** The hash of what the mutation meant when it was called, apart from its kind. */
  readonly contract: string | undefined;
  /** What an undo or a redo is predicted to do. It is never sent. */
  readonly steps?: readonly Step[];
  /** This write and those behind it may have been sent by another tab, so they keep that tab's numbers. */
  readonly resumes?: Numbering;
  readonly failure?: Failure;
}

export interface SavedLoss {
  readonly id: number;
  readonly kind: "lost";
  readonly count: number;
  readonly failure: Failure;
}

export type SavedRecord = SavedWrite | SavedLoss;

/** Lasts as long as the client. It shares the session's rows, since nothing in memory survives a torn commit. */
export function memoryStorage(): Storage {
  const users = new Map<string | null, Map<string | undefined, Store>>();
  return {
    async open(user, share) {
      const stores = users.get(user) ?? new Map<string | undefined, Store>();
      const store = stores.get(share) ?? memoryStore();
      users.set(user, stores.set(share, store));
      return store;
    },
    async wipe(user) {
      users.delete(user);
    },
  };
}

function memoryStore(): Store {
  let replica: SavedReplica | undefined;
  let queue: SavedQueue | undefined;
  const records = new Map<number, SavedRecord>();
  return {
    durable: false,
    takeReplica: () => replica,
    get queue() {
      return queue && { ...queue, records: [...records.values()] };
    },
    async saveReplica(saved) {
      replica = saved;
    },
    async saveQueue(saved, removed) {
      queue = saved;
      for (const record of saved.records) records.set(record.id, record);
      for (const id of removed) records.delete(id);
    },
    onOrphan() {},
    async close() {},
  };
}
