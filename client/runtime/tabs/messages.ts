// What the tabs of a group say to each other. They run the same generated code, so these shapes can change freely.

import type { Failure } from "../api/states.js";
import type { Connection } from "../protocol/connection.js";
import type { QueryEvent } from "../protocol/wire.js";
import type { Call } from "../schema/call.js";
import type { Outcome } from "../schema/schema.js";
import type { Head, Numbering, SavedRecord } from "../storage/records.js";
import type { Tabs } from "../storage/tab-group.js";

export type GroupTabs = Tabs<Message>;

export type Message =
  FollowerRequest | Report | { readonly type: "claiming" } | { readonly type: "presence"; readonly note: object };

/** All that a follower needs of the leader, so that it can be said again to the next. It is always answered. */
export interface FollowerRequest {
  readonly type: "request";
  readonly tab: string;
  readonly wants: readonly Call[];
  /** Failed and dead writes, by `nameOf`. */
  readonly dismissed: readonly string[];
  readonly hasSubmitted: boolean;
  /** Asks for the whole state, less the rows of these scopes if the leader is at that head. */
  readonly resync?: {
    readonly head: Head | undefined;
    readonly scopes: readonly string[];
    /** The key of the last write that the follower has stored. */
    readonly lastKey: string | undefined;
  };
  /** Asks for a commit soon, since the follower's rows are newer than the leader's. */
  readonly isAhead?: boolean;
}

/** What has changed since the leader's last report. It is applied in one step. */
export interface Report extends Numbering {
  readonly type: "report";
  readonly term: number;
  /** Counts the term's reports, since a tab that is paused in a debugger loses messages. */
  readonly serial: number;
  /** If set, this is the whole state, for the tab that asked to resync. */
  readonly to?: string;
  /** That tab's writes up to this key have left the inbox. So each is in `records`, or has ended. */
  readonly lastKey?: string;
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
  readonly changes: readonly (readonly [scope: string, readonly QueryEvent[]])[];
}
