import type { Host } from "./host.js";
import type { Failure } from "./states.js";
/** Decides when to try again. */
export declare class Backoff {
    #private;
    constructor(host: Host);
    get waiting(): boolean;
    /** Returns false if there was no need to wait: tokens expire in the normal course of things. */
    retry(failure: Failure, run: () => void): boolean;
    succeeded(): void;
    cancel(): void;
}
