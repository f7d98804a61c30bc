import type { Write } from "./api.js";
import type { BoundOp } from "./call.js";
import type { Waiter } from "./schema.js";
import type { Failure } from "./states.js";
import type { SavedLoss, SavedQueue, SavedRecord, SavedWrite, Store } from "./storage.js";
export interface QueuedWrite extends SavedWrite {
    readonly ops: readonly BoundOp[];
    failure?: Failure;
    /** It may not wait for a connection. Once it is sent it may have applied, so it has to. */
    perishable?: boolean;
    waiter?: Waiter;
    resumes?: SavedWrite["resumes"];
    /** Its mutation no longer has the contract that it was called under. */
    readonly outdated?: boolean;
    /** It is on disk elsewhere, submitted or in another queue, until this one has stored it. */
    adopted?: boolean;
}
export interface QueueOwner {
    revive(saved: SavedWrite): QueuedWrite;
    /** Without a record, the write has left the queue. */
    changed(id: number, record: SavedRecord | undefined): void;
    /** More of the queue may be sent. */
    stored(): void;
    /** These writes are still queued, but will never be safe to send. */
    unstorable(writes: readonly QueuedWrite[], message: string): void;
}
/** One user's writes, and how much of that is stored. A write's number is its place after the last settled one. */
export declare class Queue {
    #private;
    client: string;
    /** The last write that the stream has settled. */
    settled: number;
    queued: QueuedWrite[];
    /** `queued` as the app sees it, kept in step so that a long queue is cheap to publish. */
    views: Write[];
    /** What failed, until it is retried or dismissed. */
    readonly parked: Map<number, QueuedWrite | SavedLoss>;
    /** Rises with every change. */
    version: number;
    constructor(store: Store, newClient: string, owner: QueueOwner);
    /** The server forgets refusals up to this number, so it may not run ahead of storage. */
    get acknowledged(): number;
    /** How many of `queued` are on disk, if the store is a disk. */
    get stored(): number | undefined;
    get storedUpTo(): number;
    /** The writes that are on no disk. */
    unstored(): QueuedWrite[];
    /** All that is stored, or is to be. */
    records(): SavedRecord[];
    /** The unsettled write that has this number under `client`. */
    numbered(number: number): QueuedWrite | undefined;
    /** The write with this number, if it is safe to send. */
    sendable(number: number): QueuedWrite | undefined;
    push(draft: Omit<QueuedWrite, "id">): QueuedWrite;
    /** Puts the writes of a tab that is gone behind these, and returns them. */
    adopt({ records, ...numbering }: SavedQueue): QueuedWrite[];
    /** Goes on to the next numbering, if no write is left under this one. */
    turn(): boolean;
    /** Takes out the writes up to this number. */
    settle(number: number): QueuedWrite[];
    /** Takes out writes that the server has not applied. Those behind them move up. */
    withdraw(writes: readonly QueuedWrite[]): void;
    /** Numbers the queue anew: from one, under a name that the server has never seen, unless `settled` is given. */
    restart(client: string, settled?: number): void;
    park(write: QueuedWrite, failure: Failure): void;
    recordLoss(count: number): SavedLoss;
    forget(id: number): void;
    /** Resolves when no save is under way. */
    flushed(): Promise<void>;
}
export declare function toSaved({ ops: _, perishable: _p, waiter: _w, outdated: _o, adopted: _a, ...saved }: QueuedWrite): SavedWrite;
export declare function inOrder(records: readonly SavedRecord[]): SavedRecord[];
export declare function describe({ id, name, kind, args }: SavedWrite): Write;
