// Where a user's replica and queue outlive the session that made them.

import type { Eviction, Usage } from "../api/client.js";
import type { Call } from "../schema/call.js";
import type { RowId } from "../schema/schema.js";
import type { SavedQueue, SavedReplica, SavedScope } from "./records.js";
import type { SketchDisk } from "./sketch-disk.js";
import type { Tabs } from "./tab-group.js";

export type Accepts = (claims: string) => boolean;

export interface Storage {
  /**
   * Rows that were read with a share link are kept apart from those read without it.
   * Rows are given only for the `claims` that they were read under, and each has a queue of its own.
   * A store takes over another queue only if it `accepts` the claims of that.
   */
  open(user: string | null, share: string | undefined, claims?: string, accepts?: Accepts): Promise<Store>;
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
  readonly pinStore?: PinStore;
  /** Without one, unsent text is stored in IndexedDB if the store has a `name`, and otherwise in memory. */
  readonly sketches?: SketchDisk;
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
  /** Counts the writes in the queues that it does not accept. With `isTaken`, those become orphans. */
  waiting?(isTaken?: boolean): Promise<number>;
  /** Resolves once every save has ended, and another client can take over. */
  close(): Promise<void>;
}

export const MAX_EVICTIONS = 100;

/** Pins, and receipts for the rows that have left. All of a user's tabs see the same. */
export interface PinStore {
  readonly contents: { readonly pinned: readonly Call[]; readonly evictions: readonly Eviction[] };
  onChange?: (() => void) | undefined;
  setPin(call: Call, isPinned: boolean): Promise<void>;
  /** Asks the browser not to delete what the site has stored, as it may when it is short of space. */
  persist?(): void;
  space(): Promise<Omit<Usage, "queries" | "waiting">>;
}

/** The rows to write for each scope that a commit touched, or no list if all are to be. */
export type ChangedRows = ReadonlyMap<SavedScope, readonly RowId[] | undefined>;
