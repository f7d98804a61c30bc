import { type Link } from "./exchange.js";
import type { Queue, QueuedWrite } from "./queue.js";
import type { Failure } from "./states.js";
export interface WriterOwner {
    isConnected(): boolean;
    /** Whether reads have to catch up first. */
    isHeld(): boolean;
    /** The server will not even read a request that holds only this write. */
    rejected(write: QueuedWrite, failure: Failure): void;
    /** The server's count of this client's writes is one that this client cannot have caused. */
    diverged(settled: number): void;
}
/** Sends the queue in order, one request at a time. It settles nothing: only the stream does. */
export declare class Writer {
    #private;
    constructor(link: Link, queue: Queue, owner: WriterOwner);
    send(): void;
    /** Sends again all that is unsettled, which a server that has been restored may have lost. */
    rewind(): void;
    /** Forgets the request in flight, whose numbers no longer mean anything. */
    reset(): void;
    close(): void;
}
