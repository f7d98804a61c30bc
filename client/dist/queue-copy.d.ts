import type { WriteList } from "./api.js";
import { type QueuedWrite } from "./queue.js";
import type { Context } from "./role.js";
import type { Failure } from "./states.js";
import type { SavedLoss, SavedQueue } from "./storage.js";
import type { OwnWrite } from "./submissions.js";
import { type Report } from "./tabs.js";
/** A follower's copy of the leader's queue, then its own writes that are not in that yet, all shown on its rows. */
export declare class QueueCopy {
    #private;
    /** By key. */
    readonly waiting: Map<string | undefined, OwnWrite>;
    /** The names of what was dismissed here and is still in the leader's queue, by id. */
    readonly dismissed: Map<number, string>;
    constructor(context: Context);
    /** Starts again from a whole queue. */
    reset(queue: SavedQueue | undefined, own: Iterable<OwnWrite>): void;
    add(write: OwnWrite): void;
    /** Returns the writes whose predictions the caller has to drop, and those that it has to show as failed. */
    apply({ records }: Report): [gone: QueuedWrite[], failed: QueuedWrite[]];
    storedUpTo(id: number): void;
    /** Takes out an own write that ended before the leader had listed it. */
    withdraw(key: string): void;
    parkUnstorable(write: OwnWrite, failure: Failure): void;
    dismiss(id: number): QueuedWrite | undefined;
    parked(): (QueuedWrite | SavedLoss)[];
    queued(): QueuedWrite[];
    /** `isSubmitted` says whether this tab has itself stored a write. */
    list(isSubmitted: (write: QueuedWrite) => boolean): WriteList;
    outdate(): void;
}
