import { useMemo, useSyncExternalStore } from "react";
import type { Page, Readable, Status, WriteList } from "../../api/client.js";
import type { Live } from "../../api/live.js";
import type { Synced } from "../../api/states.js";
import { pager } from "../../features/windows/pager.js";

export { type DraftProps, useDraft } from "./draft.js";

const IDLE: Synced<never> = { state: "idle" };
const LOADING: Synced<never> = { state: "loading" };
const NO_WRITES: WriteList = { queued: [], failed: [], dead: [] };
const CONNECTING: Status = { connection: "connecting", reload: false };
const SKIPPED: Live<never> = { get: () => IDLE, subscribe: () => () => {} };
const NO_PAGE: Page<never> = { result: IDLE, hasMore: false, isLoadingMore: false, loadMore() {} };
const NO_PAGES: Readable<Page<never>> = { get: () => NO_PAGE, subscribe: () => () => {} };

/** The names of the arguments that take a number. */
type Counts<A> = { [Name in keyof A]-?: Extract<A[Name], number | bigint> extends never ? never : Name }[keyof A] &
  string;

/**
 * Follows one of `db.query`. The arguments are compared by value, so they may be written in place. With `null` for
 * them, nothing is asked and the state is `idle`.
 */
export function useQuery<Args extends readonly [unknown?], T>(
  query: (...args: Args) => Live<T>,
  ...args: NoInfer<{ [At in keyof Args]: Args[At] | null }>
): Synced<T> {
  const key = keyOf(args);
  // biome-ignore lint/correctness/useExhaustiveDependencies: the key stands for the arguments
  const source = useMemo(() => (args[0] === null ? SKIPPED : query(...(args as Args))), [query, key]);
  return useLive(source);
}

/**
 * Follows a query whose parameter `limit` is a count of rows. Its value in `args` is the size of a page. When an
 * argument changes, the query starts again from one page.
 */
export function usePages<Args extends readonly [unknown?], T>(
  query: (...args: Args) => Live<T>,
  args: NoInfer<NonNullable<Args[0]>> | null,
  limit: NoInfer<Counts<NonNullable<Args[0]>>>,
): Page<T> {
  const key = keyOf(args);
  // biome-ignore lint/correctness/useExhaustiveDependencies: the key stands for the arguments
  const pages = useMemo(() => (args === null ? NO_PAGES : pager<T>(query as never, args, limit)), [query, key, limit]);
  return useSyncExternalStore(pages.subscribe, pages.get, pages.get);
}

/** Follows a query or a derived value, which must be the same object from one render to the next. */
export function useLive<T>(source: Live<T>): Synced<T> {
  const get = useMemo(
    () => () => {
      const value = source.get();
      // React subscribes only after it has rendered.
      return value.state === "idle" && source !== SKIPPED ? LOADING : value;
    },
    [source],
  );
  return useSyncExternalStore(source.subscribe, get, get);
}

/** A server knows nothing of this browser's queue, so it renders an empty one. */
export function useWrites(db: { readonly writes: Readable<WriteList> }): WriteList {
  return useSyncExternalStore(db.writes.subscribe, db.writes.get, () => NO_WRITES);
}

/** A server renders `connecting`. */
export function useStatus(db: { readonly status: Readable<Status> }): Status {
  return useSyncExternalStore(db.status.subscribe, db.status.get, () => CONNECTING);
}

function keyOf(args: unknown): string {
  return JSON.stringify(args, (_, value) => (/^(bigint|number)$/.test(typeof value) ? String(value) : value));
}
