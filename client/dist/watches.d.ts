import type { Call } from "./call.js";
import type { Cancel, Host } from "./host.js";
import type { Query } from "./schema.js";
import type { Result } from "./session.js";
interface Watch {
    readonly call: Call;
    readonly query: Query;
    subscribers: number;
    stopLingering?: Cancel;
    last: Result;
}
export interface WatchesOwner {
    want(call: Call, query: Query): void;
    release(call: Call): void;
    result(call: Call): Result;
    /** Whether rows that are let go now could not be fetched again. */
    isIrreplaceable(): boolean;
}
/** The queries that the app is looking at, whoever is signed in. */
export declare class Watches {
    #private;
    constructor(host: Host, owner: WatchesOwner);
    all(): Watch[];
    retain(call: Call, query: Query): Cancel;
    get(call: Call): Result;
    close(): void;
}
export {};
