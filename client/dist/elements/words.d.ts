import type { Write } from "../api.js";
import type { Entry, Failure } from "../states.js";
declare const changes: (count: number) => string;
/** All that the elements say. Assign to it before they are shown, to reword or translate them. */
export declare const words: {
    loading: string;
    empty: string;
    stale: (as_of: number) => string;
    unavailable: (failure: Failure) => string;
    pending: string;
    corrected: string;
    /** A list also gives the row's entry. */
    failed: (failure: Failure, _entry?: Entry<unknown>) => string;
    retry: string;
    dismiss: string;
    connecting: string;
    live: string;
    lost: (failure?: Failure) => string;
    toSend: (count: number) => string;
    notSaved: (count: number) => string;
    outdated: string;
    reload: string;
    write: ({ name }: Write) => string;
    lostWrites: typeof changes;
    willSend: string;
    willAsk: string;
    more: (count: number) => string;
    retryAll: string;
    dismissAll: string;
};
export type Words = typeof words;
export {};
