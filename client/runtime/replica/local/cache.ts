import type { RecentBudget } from "../../api/client.js";
import type { Failure } from "../../api/states.js";
import type { Call } from "../../schema/call.js";
import { type Answer, QueryCache } from "../query-cache.js";
import type { Scope } from "../scope.js";
import type { View } from "../view.js";
import { LocalAnswer } from "./answer.js";
import { conditionsOf } from "./conditions.js";
import { Index } from "./lookup.js";

/** Each costs Postgres a rerun after a commit. */
const RECENT_RERUNS = 8;
/** A shorter list is indexed in a millisecond. */
const LONG_LIST = 4096;

/** Answers new queries from the rows that it holds, and keeps the queries that were used last. */
export class LocalCache extends QueryCache {
  /** The views that nothing wants. The least recently used is first. */
  readonly #recent = new Set<View>();
  readonly #answers = new WeakMap<Scope, LocalAnswer>();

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
      const size = scopes.reduce((sum, { rows, overlaid }) => sum + rows.size - overlaid.size, 0);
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

  override fold(...commit: Parameters<QueryCache["fold"]>): ReturnType<QueryCache["fold"]> {
    const [, , applied] = commit;
    for (const scope of applied?.length ? this.scopes() : []) {
      if (!scope.layout) this.#answers.get(scope)?.settle(applied ?? []);
    }
    return super.fold(...commit);
  }

  override prepare(call: Call): void {
    super.prepare(call);
    for (const scope of this.scopes().filter(({ rows, layout }) => layout && rows.size > LONG_LIST)) {
      for (const column of scope.query.table.indexed ?? []) {
        if (conditionsOf(scope)?.get(column)?.size !== 1) Index.of(scope).by(column);
      }
    }
  }

  protected override answer(view: View, call: Call): Answer | undefined {
    if (view.scopes.some(({ layout }) => layout)) return super.answer(view, call);
    let partial = false;
    for (const scope of view.scopes) {
      const answer = this.#answers.get(scope) ?? new LocalAnswer(this.replica, scope);
      const isWhole = this.#answers.set(scope, answer) && answer.update();
      if (isWhole === undefined) return undefined;
      partial ||= !isWhole;
    }
    const data = view.data(call);
    partial ||= !!view.lacksRows?.(call);
    return partial && !(Array.isArray(data) ? data.length : data) ? undefined : { data, partial, isCurrent: false };
  }

  protected override drop(view: View): void {
    this.#recent.delete(view);
    super.drop(view);
  }
}
