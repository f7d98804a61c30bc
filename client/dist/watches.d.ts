import type { Call } from "./call.js";
import type { Result } from "./holdings.js";
import type { Cancel, Host } from "./host.js";
export interface WatchesOwner {
    want(call: Call): void;
    release(call: Call): void;
    result(call: Call): Result;
    /** Whether rows that are let go now could not be fetched again. */
    isIrreplaceable(): boolean;
}
/** The queries that the app is looking at, whoever is signed in. */
export declare class Watches {
    #private;
    constructor(host: Host, owner: WatchesOwner);
    calls(): Call[];
    retain(call: Call): Cancel;
    get(call: Call): Result;
    close(): void;
}
