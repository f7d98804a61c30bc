// Queries that the client can answer from the rows that it holds, until the server does.

import type { Intent } from "../../replica/prediction.js";
import { type Answer, type IncludingQuery, View } from "../../replica/view.js";
import type { Call } from "../../schema/call.js";
import { LocalAnswer } from "./answer.js";
import { conditionsOf } from "./conditions.js";
import { Index } from "./lookup.js";

export function local(query: IncludingQuery): IncludingQuery {
  class LocalView extends (query.View ?? View) {
    /** One for each scope, from when the app first asks until the server answers. */
    #answers: readonly LocalAnswer[] | undefined;

    override answer(call: Call): Answer | undefined {
      if (this.scopes.some(({ layout }) => layout)) {
        this.#answers = undefined;
        return super.answer(call);
      }
      this.#answers ??= this.scopes.map((scope) => new LocalAnswer(this.replica, scope));
      const wholes = this.#answers.map((answer) => answer.update());
      if (wholes.includes(undefined)) return undefined;
      const [data, partial] = [this.data(call), wholes.includes(false) || !!this.lacksRows?.(call)];
      const isEmpty = Array.isArray(data) ? !data.length : !data;
      return partial && isEmpty ? undefined : { data, partial, isCurrent: false };
    }

    override settle(applied: readonly Intent[]): void {
      for (const answer of this.#answers ?? []) answer.settle(applied);
    }

    override prepare(): void {
      super.prepare();
      for (const scope of this.scopes.filter(({ layout, isPartial }) => layout && !isPartial)) {
        for (const column of scope.query.table.indexed ?? []) {
          if (conditionsOf(scope)?.get(column)?.size !== 1) Index.of(scope).by(column);
        }
      }
    }
  }
  return { ...query, View: LocalView };
}
