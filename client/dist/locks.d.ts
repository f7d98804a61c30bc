import type { Cancel } from "./host.js";
/** Web Locks that are given up together. The browser does that for a tab that closes or crashes. */
export declare class Locks {
    #private;
    /** Gives the function that releases the lock, or nothing if another tab has it. */
    take(name: string): Promise<Cancel | undefined>;
    /** Gives the function that releases the lock once it is free, or nothing if `close` comes first. */
    waitFor(name: string): Promise<Cancel | undefined>;
    /** `stolen` is called if another tab takes the lock by force. */
    request(name: string, options: LockOptions, stolen?: () => void): Promise<Cancel | undefined>;
    /** How many tabs have a share of this lock. */
    holders(name: string): Promise<number>;
    close(): Promise<void>;
}
