// What a store offers the tabs that share it: a channel, turns at leading, and an inbox for writes. `tabs/` uses it.

import type { SavedWrite } from "./records.js";

/** A tab group: the tabs that have the same server, user, claims, share link and generated client. */
export interface Tabs<Message = unknown> {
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
  /** Looks for more of them, and gives whether it could. */
  collect(): Promise<boolean>;
  resign(): void;
}

/** A write that has no number, so it cannot have been sent. */
export interface Submitted extends SavedWrite {
  readonly key: string;
  readonly perishable?: boolean;
}
