import { type Link } from "./exchange.js";
import { type CommitEvent } from "./protocol.js";
import type { Changes } from "./replica.js";
import type { Scope } from "./scope.js";
import type { Failure } from "./states.js";
export type Connection = {
    readonly state: "live";
} | {
    readonly state: "catching_up";
} | {
    readonly state: "lost";
    readonly failure: Failure;
};
export interface Subscription {
    /** A guest has no writes to hear of. */
    readonly client: string | undefined;
    readonly cursor: string | undefined;
    readonly scopes: readonly Scope[];
}
export interface ReaderOwner {
    subscription(): Subscription;
    commit(changes: Changes, commit: CommitEvent): void;
    refuse(scope: Scope, failure: Failure): void;
    /** The stream is back after an outage. */
    recovered(): void;
    lost(failure: Failure): void;
    publish(): void;
}
/** Keeps one stream open for all of a user's queries, and hands over whole commits. */
export declare class Reader {
    #private;
    connection: Connection;
    constructor(link: Link, owner: ReaderOwner);
    /** Makes the stream match the subscription, once for all the changes of this tick. */
    refresh(): void;
    reopen(hashed?: boolean): void;
    close(): void;
}
