// Queries with limits. Calls that differ only in their limits share one view, which holds the rows of the greatest. So
// a greater limit starts from the rows that are there, in memory, on disk and in other tabs, and nothing is copied.

import type { Replica } from "../../replica/replica.js";
import { along, type IncludingQuery, View } from "../../replica/view.js";
import type { Call } from "../../schema/call.js";
import type { Inputs, Row } from "../../schema/schema.js";
import type { Step } from "../includes.js";
import { RecentLists } from "../shared/identity.js";
import type { Entries } from "../shared/lists.js";
import { Level } from "./level.js";
import { countOf, heldArgs, sharer, spell } from "./limits.js";

export interface Paged extends View {
  /** Whether a greater value of `param` could show more. */
  hasMore(call: Call, param: string): boolean;
}

/** `limits` are the parameters that nothing reads but a `LIMIT`. */
export function windowed(query: IncludingQuery, limits: readonly string[]): IncludingQuery {
  const steps = (query.includes?.steps ?? []) as readonly Step[];
  const shared = limits.length ? sharer(query.params, limits) : (call: Call) => call;

  class WindowView extends (query.View ?? View) implements Paged {
    readonly #level = new Level(this.scopes, steps);
    readonly #lists = new RecentLists();

    constructor(call: Call, query: IncludingQuery, inputs: Inputs, replica: Replica) {
      super(call, query, inputs, replica);
      this.fit([call]);
    }

    override fit(calls: readonly Call[]): boolean {
      const own = calls.filter((call) => this.#serves(call));
      if (!own.length || shared(this.call) === this.call) return own.length > 0;
      const args = { ...this.call.args };
      for (const limit of limits) {
        args[limit] = own.reduce((a, b) => (countOf(limit, b.args) > countOf(limit, a.args) ? b : a)).args[limit];
      }
      const asked = spell({ ...this.call, args }, query.params);
      for (const [at, scope] of this.scopes.entries()) {
        const path = steps[at - 1]?.path;
        scope.call = { ...scope.call, args };
        scope.asked = path === undefined ? asked : along(asked, path);
      }
      return true;
    }

    /** If it has rows for smaller limits, the greater ones were too much, and the other calls go on. */
    override culprits(calls: readonly Call[]): Call[] {
      const own = calls.filter((call) => this.#serves(call));
      const isGreatest = ({ args }: Call) => limits.some((it) => countOf(it, args) === countOf(it, this.call.args));
      const greedy = own.filter((call) => isGreatest(call) && (!this.isLoaded || this.isShort(call)));
      return greedy.length ? greedy : own;
    }

    override isShort({ args }: Call): boolean {
      return limits.some((limit) => this.#held(limit) < countOf(limit, args));
    }

    override lacksRows(call: Call): boolean {
      const level = this.#level;
      if (limits.some((it) => this.#held(it) < countOf(it, call.args) && this.hasMore(call, it))) return true;
      return level.hasPredictions() && level.hasGap(super.entries(call), this.#shownArgs(call), this.replica.version);
    }

    hasMore(call: Call, param: string): boolean {
      return this.#level.hasMore(super.entries(call), this.#shownArgs(call), param, this.replica.version);
    }

    protected override entries(call: Call): Entries {
      const all = super.entries(call);
      const { version } = this.replica;
      const inputs = [all, this.#level.hasPredictions() && version, ...limits.map((limit) => this.#held(limit))];
      return this.#lists.get(call, inputs, () => this.#level.show(all, this.#shownArgs(call), version));
    }

    #serves(call: Call): boolean {
      return call.name === this.call.name && shared(call).json === this.call.json;
    }

    /** A query's own rows and its included ones may grow in different frames. */
    #held(limit: string): number {
      return Math.min(...this.scopes.map((scope) => countOf(limit, heldArgs(scope))));
    }

    #shownArgs({ args }: Call): Row {
      return { ...args, ...Object.fromEntries(limits.map((it) => [it, Math.min(countOf(it, args), this.#held(it))])) };
    }
  }
  return { ...query, View: WindowView, shared, stateful: true };
}
