import type { DeadLetter, WriteList } from "./api.js";
import type { Link } from "./exchange.js";
import type { CommitEvent } from "./protocol.js";
import { Queue, type QueuedWrite } from "./queue.js";
import type { Replica } from "./replica.js";
import type { Schema } from "./schema.js";
import type { Failure } from "./states.js";
import type { Numbering, SavedLoss, SavedRecord, Store } from "./storage.js";
import type { Outcome } from "./tabs.js";
/** A write that has no place in a queue yet. */
export type Draft = Omit<QueuedWrite, "id" | "ops">;
export declare const CLOSED: Failure;
export declare const OFFLINE: Failure;
export interface OutboxOwner {
    isConnected(): boolean;
    deadLetter(letter: DeadLetter): void;
    /** The queue has a new client name, which the stream must report on. */
    renamed(): void;
    changed(id: number, record: SavedRecord | undefined): void;
    /** Returns whether the write is that of another open tab, which will tell its app. */
    ended(write: QueuedWrite, outcome: Outcome): boolean;
    publish(): void;
}
/** Takes each of a user's writes from the call to its end: settled, failed or dead. */
export declare class Outbox {
    #private;
    readonly queue: Queue;
    constructor(schema: Schema, link: Link, store: Store, replica: Replica, owner: OutboxOwner);
    /** Shows the stored writes, and from now on those of queues that have lost their tabs. */
    restore(inRows: Numbering | undefined): void;
    add(draft: Draft, ops?: QueuedWrite["ops"]): void;
    /** Whether the server's count of this client's writes is one that this client cannot have caused. */
    diverges({ settled }: CommitEvent): boolean;
    /** Takes out the writes that `commit` decides. The caller drops their predictions as it folds the rows. */
    settle({ settled, refusals, results, }: CommitEvent): [applied: QueuedWrite[], refused: QueuedWrite[]];
    /** Writes numbered above the server's count have not applied, so they are safe to send under a new name. */
    restart(serverSettled: number): void;
    /** Goes on to the writes of another tab, once none is left before them. */
    turn(): void;
    /** The stream has said what has applied, or it cannot although the server can be reached. */
    release(): void;
    /** Sends nothing more until `release`. */
    hold(): void;
    /** Sends what the server may not have. */
    resume(): void;
    /** Ends the writes that may not wait for a connection. */
    disconnected(): void;
    dismiss(id: number): QueuedWrite | undefined;
    list(): WriteList;
    /** Sends nothing more, and leaves the writes that it cannot store to the caller. */
    resign(): void;
    close(): void;
}
/** A write that cannot be predicted is still sent, so that the server decides it visibly. */
export declare function planned<T extends Draft>(schema: Schema, user: string | null, write: T): T & Pick<QueuedWrite, "ops" | "outdated">;
/** Rows are saved apart from the queue, and may already hold the effects of this many of its writes. */
export declare function countFolded(inRows: Numbering | undefined, { client, settled }: Numbering): number;
export declare function endedLists(ended: readonly (QueuedWrite | SavedLoss)[]): Pick<WriteList, "failed" | "dead">;
export declare function letter(write: QueuedWrite | SavedLoss): DeadLetter;
/** A request is expected to be refused now and then. Any other bad end is a dead letter. */
export declare function isFailed({ kind, failure }: QueuedWrite | SavedLoss): boolean;
