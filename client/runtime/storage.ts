// Where a user's replica and queue outlive the session that made them.

import type { Write } from "./api.js";
import type { Call } from "./call.js";
import type { Cells, Layout } from "./protocol.js";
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
  /** Set if other tabs may share the queue. Only the one that leads may save it. */
  readonly tabs?: Tabs;
  readonly queue: SavedQueue | undefined;
  /** Called once, so that a store need not keep a second copy of the rows. */
  takeReplica(): SavedReplica | undefined;
  saveReplica(replica: SavedReplica, changed: ChangedRows): Promise<void>;
  /** `queue.records` has only those to put. */
  saveQueue(queue: SavedQueue, removed: readonly number[]): Promise<void>;
  /** Hands over each queue whose tabs are all gone. The next `saveQueue` deletes it, so that must have its records. */
  onOrphan(adopt: (queue: SavedQueue) => void): void;
  /** Resolves once every save has ended, and another client can take over. */
  close(): Promise<void>;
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

export interface SavedScope {
  readonly call: Call;
  readonly layout: Layout | undefined;
  /** A row that is only predicted has no cells. */
  readonly rows: ReadonlyMap<RowId, { readonly cells: Cells | undefined }>;
}

export function confirmedCells({ rows }: SavedScope): Cells[] {
  return Array.from(rows.values(), ({ cells }) => cells).filter((cells) => cells !== undefined);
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
  /** Its name among tabs, where it may change ids. */
  readonly key?: string;
  /** A promise in the tab that made it waits for its end. */
  readonly awaited?: boolean;
  readonly kind: Write["kind"];
  /** What `now()` is predicted to be. */
  readonly now: string;
  /** The hash of what the mutation meant when it was called, apart from its kind. */
  readonly contract: string | undefined;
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
