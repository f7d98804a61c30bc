import type { Readable } from "./api.js";
/** Calls the app back, only ever between steps, and one callback at a time. */
export declare class Publisher {
    #private;
    constructor(report: (error: unknown) => void);
    /** `retain` is called for each subscriber, and what it returns when that one leaves. */
    readable<T>(get: () => T, retain?: () => () => void): Readable<T>;
    /** Runs `notice` when the step is over. */
    later(notice: () => void): void;
    publish(): void;
    /** Publishes a write. Each publication copies the lists that changed, so the tail of a burst shares one. */
    publishWrite(): void;
    close(): void;
}
