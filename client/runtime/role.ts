import type { DeadLetter, WriteList } from "./api.js";
import type { Call } from "./call.js";
import type { Link } from "./exchange.js";
import type { Holdings } from "./holdings.js";
import type { Cancel } from "./host.js";
import type { Draft } from "./outbox.js";
import type { QueuedWrite } from "./queue.js";
import type { Connection, ReaderOwner } from "./reader.js";
import type { Schema } from "./schema.js";
import type { SavedQueue, SavedWrite, Store } from "./storage.js";
import type { Outcome } from "./tabs.js";

/** How a session reaches the server: by itself, or through another tab. */
export interface Role {
  readonly connection: Connection;
  want(call: Call): void;
  release(call: Call): void;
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
  readonly holdings: Holdings;
  readonly owner: SessionOwner;
}

/** What a tab knows as it starts to follow. */
export interface Resignation {
  readonly term: number;
  readonly queue: SavedQueue | undefined;
  /** This tab's writes that have not ended. */
  readonly own: readonly QueuedWrite[];
  /** The keys of those that are not on disk, which is final once `flushed` has resolved. */
  unstored(): ReadonlySet<string | undefined>;
  readonly flushed: Promise<void>;
}

/** What a tab brings as it starts to lead. */
export interface Succession {
  /** This tab's writes that are on disk, unless they have ended. */
  readonly stored: readonly QueuedWrite[];
  readonly unstored: readonly QueuedWrite[];
  readonly dismissed: readonly string[];
}
