import type { Write } from "./api.js";
import type { BoundOp } from "./call.js";
import type { Waiter } from "./schema.js";
import type { Failure } from "./states.js";
import type { SavedLoss, SavedWrite, Store } from "./storage.js";
export interface QueuedWrite extends SavedWrite {
    readonly ops: readonly BoundOp[];
    failure?: Failure;
    /** It may not wait for a connection. Once it is sent it may have applied, so it has to. */
    perishable?: boolean;
    waiter?: Waiter;
}
export interface QueueOwner {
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
    constructor(store: Store, newClient: string, revive: (saved: SavedWrite) => QueuedWrite, owner: QueueOwner);
    /** The server forgets refusals up to this number, so it may not run ahead of storage. */
    get acknowledged(): number;
    /** The write with this number, if it is safe to send. */
    sendable(number: number): QueuedWrite | undefined;
    push(draft: Omit<QueuedWrite, "id">): QueuedWrite;
    /** Takes out the writes up to this number. */
    settle(number: number): QueuedWrite[];
    /** Takes out writes that the server has not applied. Those behind them move up. */
    withdraw(writes: readonly QueuedWrite[]): void;
    /** Numbers the queue from one again, under a name that the server has never seen. */
    restart(client: string): void;
    park(write: QueuedWrite, failure: Failure): void;
    recordLoss(count: number): SavedLoss;
    forget(id: number): void;
}
export declare function describe({ id, name, kind, args }: SavedWrite): Write;
