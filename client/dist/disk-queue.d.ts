import { type Database } from "./database.js";
import type { Cancel } from "./host.js";
import { type Lane } from "./lanes.js";
import type { SavedQueue } from "./storage.js";
import type { Lead, Submitted } from "./tabs.js";
export interface DiskQueueOwner {
    /** Gives the release of a lane's lock, unless a tab is using that lane. */
    takeLane(lane: string): Promise<Cancel | undefined>;
    resigned(): void;
    report(error: unknown): void;
}
/** A lane in IndexedDB, as its leader has it for one term. */
export declare class DiskQueue implements Lead {
    #private;
    readonly term: number;
    constructor(database: Database, name: string, { queue, submitted, term }: Lane, owner: DiskQueueOwner);
    /** Reads the lanes that no tab is using. */
    findOrphans(): Promise<void>;
    onOrphan(adopt: (queue: SavedQueue) => void): void;
    onSubmitted(take: (writes: readonly Submitted[]) => void): void;
    collect(): void;
    onDeposed(run: () => void): void;
    depose(): void;
    /** No tab can take over from a database that cannot be read. */
    isCurrent(): Promise<boolean>;
    save({ records, ...numbering }: SavedQueue, removed: readonly number[]): Promise<void>;
    /** The browser has thrown the database away. */
    cleared(): void;
    resign(): void;
    close(): Promise<void>;
}
