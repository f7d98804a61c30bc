import { useMemo, useSyncExternalStore } from "react";
export { useDraft } from "./draft.js";
const IDLE = { state: "idle" };
const LOADING = { state: "loading" };
const NO_WRITES = { queued: [], failed: [], dead: [] };
const CONNECTING = { connection: "connecting", reload: false };
const SKIPPED = { get: () => IDLE, subscribe: () => () => { } };
/**
 * Follows one of `db.query`. The arguments are compared by value, so they may be written in place. With `null` for
 * them, nothing is asked and the state is `idle`.
 */
export function useQuery(query, ...args) {
    const key = JSON.stringify(args, (_, value) => (/^(bigint|number)$/.test(typeof value) ? String(value) : value));
    // biome-ignore lint/correctness/useExhaustiveDependencies: the key stands for the arguments
    const source = useMemo(() => (args[0] === null ? SKIPPED : query(...args)), [query, key]);
    return useLive(source);
}
/** Follows a query or a derived value, which must be the same object from one render to the next. */
export function useLive(source) {
    const get = useMemo(() => () => {
        const value = source.get();
        // React subscribes only after it has rendered.
        return value.state === "idle" && source !== SKIPPED ? LOADING : value;
    }, [source]);
    return useSyncExternalStore(source.subscribe, get, get);
}
/** A server knows nothing of this browser's queue, so it renders an empty one. */
export function useWrites(db) {
    return useSyncExternalStore(db.writes.subscribe, db.writes.get, () => NO_WRITES);
}
/** A server renders `connecting`. */
export function useStatus(db) {
    return useSyncExternalStore(db.status.subscribe, db.status.get, () => CONNECTING);
}
