// What passes from one role to the next when a tab starts or stops leading.

import type { Failure } from "../api/states.js";
import type { SavedQueue } from "../storage/records.js";
import type { QueuedWrite } from "../writes/queue.js";

/** How a write ends for its own tab, if that never heard the outcome. */
export const UNHEARD: Failure = {
  code: "closed",
  message: "another tab heard this call's answer, so it may have applied",
};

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
