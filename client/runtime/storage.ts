// Where a user's replica and queue outlive the session that made them.

import type { Write } from "./api.js";
import type { Call } from "./call.js";
import type { Cells, Layout } from "./protocol.js";
import type { RowId } from "./schema.js";
import type { Failure } from "./states.js";

export interface Storage {
  /** `owner` names the user and the share link that the rows were read with. */
  open(owner: string): Promise<Store>;
}

/** Each save is atomic, and saves of one kind land in order. The queue is kept apart, so it survives a lost replica. */
export interface Store {
  readonly replica: SavedReplica | undefined;
  readonly queue: SavedQueue | undefined;
  /** `changed` has the rows to write for each scope that the commit touched, or no list if all are to be. */
  saveReplica(replica: SavedReplica, changed: ReadonlyMap<SavedScope, readonly RowId[] | undefined>): Promise<void>;
  /** `queue.records` has only those to put. */
  saveQueue(queue: SavedQueue, removed: readonly number[]): Promise<void>;
}

export interface SavedReplica {
  readonly cursor: string;
  readonly asOf: number;
  /** The last write of `client` whose effects are in the rows. */
  readonly client: string;
  readonly settled: number;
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

export interface SavedQueue {
  readonly client: string;
  readonly settled: number;
  readonly records: readonly SavedRecord[];
}

/** A write. Those with no failure are numbered on from the queue's `settled`, in the order of their ids. */
export interface SavedWrite extends Call {
  readonly id: number;
  readonly kind: Write["kind"];
  /** What `now()` is predicted to be. */
  readonly now: string;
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
  const stores = new Map<string, Store>();
  return {
    async open(owner) {
      const store = stores.get(owner) ?? memoryStore();
      stores.set(owner, store);
      return store;
    },
  };
}

function memoryStore(): Store {
  let replica: SavedReplica | undefined;
  let queue: SavedQueue | undefined;
  const records = new Map<number, SavedRecord>();
  return {
    get replica() {
      return replica;
    },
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
  };
}
