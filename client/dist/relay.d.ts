import type { Queue } from "./queue.js";
import type { Connection } from "./reader.js";
import type { Changes } from "./replica.js";
import type { Context } from "./role.js";
import type { Head, SavedRecord, SavedWrite } from "./storage.js";
import { type Ask, type Lead, type Outcome, type Tabs } from "./tabs.js";
/** Tells the following tabs what the leader does, and keeps their queries on its stream. */
export declare class Relay {
    #private;
    constructor(context: Context, tabs: Tabs, lead: Lead, queue: Queue);
    /** Reports soon, once for all the changes of this tick. */
    touch(): void;
    flush(): void;
    changed(id: number, record: SavedRecord | undefined): void;
    /** Returns whether the write is that of a follower, which will tell its app. */
    ended(write: SavedWrite, outcome: Outcome): boolean;
    connected(connection: Connection): void;
    committed(head: Head, changes: Changes, connection: Connection): void;
    answer({ tab, wants, join }: Ask): void;
    close(): void;
}
