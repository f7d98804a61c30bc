import type { Locks } from "./locks.js";
import type { SavedQueue } from "./storage.js";
/**
 * A user's queue in IndexedDB. Each tab writes to a lane of its own, whose lock it holds, so no two tabs number the
 * same writes. A lane whose lock is free has lost its tab, and goes to the first tab that notices.
 */
export declare class DiskQueue {
    #private;
    constructor(name: string, locks: Locks, report: (error: unknown) => void);
    /** Takes over the oldest lane that has no tab, or else starts one. */
    load(): Promise<SavedQueue | undefined>;
    onOrphan(adopt: (queue: SavedQueue) => void): void;
    save({ records, ...numbering }: SavedQueue, removed: readonly number[]): Promise<void>;
    close(): Promise<void>;
}
