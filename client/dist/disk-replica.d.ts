import type { Locks } from "./locks.js";
import type { ChangedRows, SavedReplica } from "./storage.js";
/** A user's rows in IndexedDB. Every tab reads them when it starts, and only the one with the lock writes them. */
export declare class DiskReplica {
    #private;
    constructor(name: string, locks: Locks, report: (error: unknown) => void);
    /** Rows that cannot be read are only fetched again. */
    load(): Promise<SavedReplica | undefined>;
    /** Commits that come while one is being written share the next transaction. */
    save(replica: SavedReplica, changed: ChangedRows): Promise<void>;
    close(): Promise<void>;
}
