import type { Page, Readable } from "../../api/client.js";
import type { Live } from "../../api/live.js";
import type { Synced } from "../../api/states.js";
import { cores } from "../../core/internals.js";
import type { IncludingQuery } from "../../replica/view.js";
import type { Call } from "../../schema/call.js";
import type { Paged } from "./view.js";

const LOADING: Synced<never> = { state: "loading" };

/** Follows `query`, and on request raises its argument `limit` by the value that it has at first. */
export function pager<T>(query: (args: object) => Live<T>, args: object, limit: string): Readable<Page<T>> {
  let source = query(args);
  const core = cores.get(source);
  if (!core) throw new TypeError("usePages: expected one of db.query");
  const { calls, publisher } = core;
  const { name, args: bound } = calls.get(source) as Call;
  const { limit: own, includes } = core.schema.queries[name] as IncludingQuery;
  if (own !== limit && !includes?.steps.some(({ query }) => query.limit === limit)) {
    throw new TypeError(`usePages: "${limit}" is not a limit of ${name}`);
  }
  const size = Number(bound[limit] ?? 0);
  let count = size;
  /** The query of the page before, which is shown until this one has rows, and if it is refused. */
  let previous: Live<T> | undefined;
  let subscribers = 0;
  let stops: (() => void)[] = [];
  let last: Page<T> | undefined;

  function retain(): void {
    const earlier = stops;
    stops = subscribers ? [source, previous].flatMap((each) => each?.subscribe(() => {}) ?? []) : [];
    for (const stop of earlier) stop();
  }

  function get(): Page<T> {
    const [wanted, fallback] = [source.get(), previous?.get()];
    const isFallback = fallback && "data" in fallback && !("data" in wanted);
    const shown = isFallback ? fallback : wanted;
    // A framework reads before it subscribes.
    const result = shown.state === "idle" ? LOADING : shown;
    const failure = isFallback && wanted.state === "failure" ? wanted.failure : undefined;
    const call = calls.get(source) as Call;
    const view = core?.cache.view(call) as Paged | undefined;
    const canGrow = "data" in result && !failure && size > 0;
    const isLoadingMore = canGrow && (!!isFallback || !!view?.isShort?.(call));
    const hasMore = isLoadingMore || (canGrow && !!view?.hasMore(call, limit));
    const next = { result, hasMore, isLoadingMore, failure, loadMore };
    const isSame = last && Object.entries(next).every(([key, value]) => last?.[key as keyof Page<T>] === value);
    last = isSame ? (last as Page<T>) : next;
    return last;
  }

  function loadMore(): void {
    const { hasMore, isLoadingMore } = get();
    if (!hasMore || isLoadingMore) return;
    count += size;
    [previous, source] = [source, query({ ...args, [limit]: count })];
    retain();
    publisher.publish();
  }

  return publisher.readable(get, () => {
    if (++subscribers === 1) retain();
    return () => --subscribers || retain();
  });
}
