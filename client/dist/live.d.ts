import type { Readable } from "./api.js";
import type { Synced } from "./states.js";
/** A query, or something derived from queries. */
export type Live<T> = Readable<Synced<T>>;
type DataOf<Sources> = {
    [At in keyof Sources]: Sources[At] extends Live<infer T> ? T : never;
};
export declare const Live: {
    /** What the pure function `fold` makes of the data of `sources`, in the state of the least current of them. */
    derive<T, Result>(source: Live<T>, fold: (data: T) => Result): Live<Result>;
    derive<const Sources extends readonly Live<unknown>[], Result>(sources: Sources, fold: (...data: DataOf<Sources>) => Result): Live<Result>;
};
/** A heartbeat moves only `as_of`, which is no reason to draw again. */
export declare function looksSame(a: Synced<unknown> & {
    data?: unknown;
    failure?: unknown;
}, b: typeof a): boolean;
export {};
