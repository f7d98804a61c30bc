import { DiskQueue } from "./disk-queue.js";
import type { SavedQueue } from "./storage.js";
import type { Message, Submitted, Tabs } from "./tabs.js";
/**
 * The tabs of one lane, over Web Locks, a BroadcastChannel and IndexedDB. Each holds a lock in its own name and a
 * share of the lane's. A third lock says whose turn it is to lead, but only the fences on disk keep a write safe.
 */
export declare class DiskTabs implements Tabs {
    #private;
    readonly id: `${string}-${string}-${string}-${string}-${string}`;
    lead: DiskQueue | undefined;
    /** As it was last read. */
    queue: SavedQueue | undefined;
    constructor(name: string, lane: string, report: (error: unknown) => void);
    /** Leads if no tab does. */
    open(): Promise<void>;
    post(message: Message): void;
    listen(receive: (message: Message) => void): void;
    onGone(tab: string, run: () => void): void;
    submit(writes: readonly Submitted[]): Promise<void>;
    acquire(force: boolean): Promise<boolean>;
    claim(lastTerm: number): Promise<DiskQueue | undefined>;
    close(): Promise<void>;
}
