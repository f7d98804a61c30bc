import { type QueuedWrite } from "./queue.js";
import type { Resignation } from "./role.js";
import type { Submitted, Tabs } from "./tabs.js";
export interface SubmissionsOwner {
    stored(): void;
    unstorable(writes: readonly OwnWrite[], message: string): void;
}
export type OwnWrite = QueuedWrite & Submitted;
/** A follower's own writes. It stores them itself, so they are safe whatever becomes of the leader. */
export declare class Submissions {
    #private;
    /** Those that have not ended, by key. */
    readonly open: Map<string, OwnWrite>;
    readonly unstored: Map<string | undefined, OwnWrite>;
    constructor(tabs: Tabs, { own, unstored, flushed }: Resignation, owner: SubmissionsOwner);
    add(draft: Omit<QueuedWrite, "id">): OwnWrite;
    /** Resolves once each write is either on disk or will stay off it until `resume`. */
    pause(): Promise<void>;
    /** Resolves once all are submitted. */
    resume(): Promise<void>;
}
