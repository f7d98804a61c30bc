import type { DeadLetter, RecentBudget, WriteList } from "../api/client.js";
import type { Cancel } from "../host/host.js";
import type { Connection } from "../protocol/connection.js";
import type { QueryCache } from "../replica/query-cache.js";
import type { Call } from "../schema/call.js";
import type { Outcome, Schema } from "../schema/schema.js";
import type { SavedWrite } from "../storage/records.js";
import type { Store } from "../storage/store.js";
import type { Link } from "../transport/exchange.js";
import type { ReaderOwner } from "../transport/reader.js";
import type { Draft } from "../writes/outbox.js";
import type { QueuedWrite } from "../writes/queue.js";

/** How a session reaches the server: by itself, or through another tab. */
export interface Role {
  readonly connection: Connection;
  want(call: Call): void;
  /** `others` are the queries that are still wanted. */
  release(call: Call, others: readonly Call[]): void;
  add(draft: Draft, ops?: QueuedWrite["ops"]): void;
  /** Forgets a failed or dead write, and returns it if it can be made again. */
  dismiss(id: number): QueuedWrite | undefined;
  queued(): readonly QueuedWrite[];
  list(): WriteList;
  /** Stops at once, and resolves when all is stored. */
  close(): Promise<void>;
}

export interface SessionOwner {
  deadLetter(letter: DeadLetter): void;
  ended(write: SavedWrite, outcome: Outcome): void;
  heard: ReaderOwner["heard"];
  publish(): void;
  /** The queries that the app is looking at. */
  wanted(): Call[];
  /** Keeps a query as a subscriber would. */
  retain(call: Call): Cancel;
}

/** What outlasts a role. */
export interface Context {
  readonly schema: Schema;
  readonly link: Link;
  readonly store: Store;
  readonly cache: QueryCache;
  readonly recent: RecentBudget | undefined;
  readonly owner: SessionOwner;
}
