// What the tabs of one user share, and what they say to each other. One leads: it has the stream, and numbers and
// sends the writes. The others follow its reports.

import type { Call } from "./call.js";
import type { Cells, RowsEvent, ScopeEvent } from "./protocol.js";
import type { Connection } from "./reader.js";
import type { Failure } from "./states.js";
import type { Head, Numbering, SavedRecord, SavedWrite } from "./storage.js";

/** The tabs that have the same server, user, share link and generated client. */
export interface Tabs {
  /** This tab. */
  readonly id: string;
  /** Set if this tab was leading when its store opened. */
  readonly lead: Lead | undefined;
  /** Every other tab gets it, in the order of posting. */
  post(message: Message): void;
  listen(receive: (message: Message) => void): void;
  onGone(tab: string, run: () => void): void;
  /** Stores writes where whoever leads, now or later, will take each of them once. */
  submit(writes: readonly Submitted[]): Promise<void>;
  /** Waits for this tab's turn to lead, or takes it by `force`. Gives false if a later call replaced this one. */
  acquire(force: boolean): Promise<boolean>;
  /** Fences the earlier leaders, and loads the store's queue anew. Gives nothing if another tab took the turn. */
  claim(lastTerm: number): Promise<Lead | undefined>;
}

/** One tab's time as the leader. Once a later one has begun, the store refuses its saves. */
export interface Lead {
  readonly term: number;
  /** Called before any save fails for that reason. */
  onDeposed(run: () => void): void;
  isCurrent(): Promise<boolean>;
  /** Hands over submitted writes, the first of them at once. The next `saveQueue` deletes them, as it does orphans. */
  onSubmitted(take: (writes: readonly Submitted[]) => void): void;
  /** Looks for more of them. */
  collect(): void;
  resign(): void;
}

/** A write that has no number, so it cannot have been sent. */
export interface Submitted extends SavedWrite {
  readonly key: string;
  readonly perishable?: boolean;
}

export type Message =
  Ask | Report | { readonly type: "claiming" } | { readonly type: "presence"; readonly note: object };

/** All that a follower needs of the leader, so that it can be said again to the next. It is always answered. */
export interface Ask {
  readonly type: "ask";
  readonly tab: string;
  readonly wants: readonly Call[];
  /** Failed and dead writes, by `nameOf`. */
  readonly dismissed: readonly string[];
  readonly hasSubmitted: boolean;
  /** Asks for the whole state, less the rows of these scopes if the leader is at that cursor. */
  readonly join?: { readonly cursor: string | undefined; readonly scopes: readonly string[] };
  /** Asks for a commit soon, since the follower's rows are newer than the leader's. */
  readonly isAhead?: boolean;
}

/** What has changed since the leader's last report. It is applied in one step. */
export interface Report extends Numbering {
  readonly type: "report";
  readonly term: number;
  /** If set, this is the whole state, for the tab that asked to join. */
  readonly to?: string;
  readonly connection: Connection;
  readonly views: readonly (readonly [call: Call, isLoaded: boolean])[];
  readonly refused: readonly (readonly [call: string, Failure])[];
  readonly rows?: Rows;
  /** Without a record, the write has left. If that comes with `rows`, they hold its effects. */
  readonly records: readonly (readonly [id: number, SavedRecord | undefined])[];
  /** The last write that is on disk. */
  readonly storedUpTo: number;
  /** How the writes of other tabs ended, by key. */
  readonly ended: readonly (readonly [key: string, Outcome])[];
}

export interface Rows {
  readonly head: Head;
  readonly changes: readonly (readonly [scope: string, readonly (ScopeEvent | RowsEvent)[]])[];
}

export type Outcome = Failure | readonly Cells[];

/** Keys name a write in every tab, and sort by when it was made. */
export function keyMaker(tab: string, now: () => number): () => string {
  let last = 0;
  return () => {
    last = Math.max(last + 1, now() * 1000);
    return `${String(last).padStart(16, "0")} ${tab}`;
  };
}

/** The tab that made a write. */
export function authorOf({ key }: SavedWrite): string | undefined {
  return key?.slice(key.indexOf(" ") + 1);
}

/** Another leader may give an id to another write. */
export function nameOf(record: SavedRecord): string {
  return (record.kind !== "lost" && record.key) || String(record.id);
}
