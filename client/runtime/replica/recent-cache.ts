import type { RecentBudget } from "../api/client.js";
import type { Failure } from "../api/states.js";
import type { Call } from "../schema/call.js";
import { QueryCache } from "./query-cache.js";
import type { Scope } from "./scope.js";
import type { View } from "./view.js";

/** Each costs Postgres a rerun after a commit. */
const RECENT_RERUNS = 8;

/** Also keeps the queries that were used last, within a budget. */
export class RecentCache extends QueryCache {
  /** The views that nothing wants. The least recently used is first. */
  readonly #recent = new Set<View>();

  /** Their order outlasts a reload, and passes to other tabs. */
  override views(): View[] {
    return [...new Set([...this.#recent, ...super.views()])];
  }

  override isAtHand(call: Call): boolean {
    return super.isAtHand(call) || this.#recent.has(this.view(call) as View);
  }

  override want(call: Call, isLast?: boolean): void {
    super.want(call, isLast);
    this.#recent.delete(this.view(call) as View);
  }

  override unwant(call: Call, others: readonly Call[]): boolean {
    const view = this.view(call);
    if (!view?.isLoaded || view.query.transient || this.refused.has(call.json)) return super.unwant(call, others);
    if (!view.fit?.(others.filter(({ json }) => !this.refused.has(json)))) this.#recent.add(view);
    return true;
  }

  override trim(budget: RecentBudget = {}): boolean {
    const { queries: mostQueries = 128, rows: mostRows = 50_000 } = budget;
    const before = this.#recent.size;
    let [queries, rows, reruns] = [0, 0, 0];
    const isOver = ({ scopes }: View) => {
      const size = scopes.reduce((sum, { rows }) => sum + rows.size, 0);
      // One that can never fit takes no other with it.
      if (size > mostRows || (scopes[0].layout?.state && ++reruns > RECENT_RERUNS)) return true;
      queries += scopes.length;
      rows += size;
      return queries > mostQueries || rows > mostRows;
    };
    for (const { call } of [...this.#recent].reverse().filter(isOver).reverse()) this.release(call, []);
    return this.#recent.size < before;
  }

  /** No query that the app wants fails for the sake of one that it does not. */
  override refuse(scope: Scope, failure: Failure): void {
    const view = [...this.#recent].find(({ scopes }) => scopes.includes(scope));
    if (view) this.release(view.call, [], failure);
    else if (failure.code !== "too_large" || !this.trim({ queries: 0 })) super.refuse(scope, failure);
  }

  protected override drop(view: View): void {
    this.#recent.delete(view);
    super.drop(view);
  }
}
