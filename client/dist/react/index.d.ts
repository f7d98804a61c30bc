import type { Readable, Status, WriteList } from "../api.js";
import type { Live } from "../live.js";
import type { Synced } from "../states.js";
export { type DraftProps, useDraft } from "./draft.js";
/**
 * Follows one of `db.query`. The arguments are compared by value, so they may be written in place. With `null` for
 * them, nothing is asked and the state is `idle`.
 */
export declare function useQuery<Args extends readonly [unknown?], T>(query: (...args: Args) => Live<T>, ...args: NoInfer<{
    [At in keyof Args]: Args[At] | null;
}>): Synced<T>;
/** Follows a query or a derived value, which must be the same object from one render to the next. */
export declare function useLive<T>(source: Live<T>): Synced<T>;
/** A server knows nothing of this browser's queue, so it renders an empty one. */
export declare function useWrites(db: {
    readonly writes: Readable<WriteList>;
}): WriteList;
/** A server renders `connecting`. */
export declare function useStatus(db: {
    readonly status: Readable<Status>;
}): Status;
