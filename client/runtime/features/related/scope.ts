// Queries whose rows depend on those of other tables.

import type { Entry } from "../../api/states.js";
import type { Effect, Intent } from "../../replica/prediction.js";
import { confirmedRow, type Replica, scopesOf } from "../../replica/replica.js";
import { Scope } from "../../replica/scope.js";
import type { IncludingQuery, ScopeClass } from "../../replica/view.js";
import type { Call } from "../../schema/call.js";
import { type Inputs, identifier, type Query, type Row, type RowId } from "../../schema/schema.js";
import { type RelatedSelection, Relations } from "./relations.js";

/** Where the client cannot judge a term, a row is in or out as the server last said. */
export function related(query: IncludingQuery & RelatedSelection): IncludingQuery {
  const { table, terms = [] } = query;
  const idOf = identifier(table);

  class RelatedScope extends (query.Scope ?? (Scope as ScopeClass)) {
    readonly #replica: Replica;
    readonly #relations: Relations;
    /** The rows that a write to another table brings in or takes out. */
    #moved = new Map<RowId, Intent>();
    #version = -1;

    constructor(call: Call, own: Query, inputs: Inputs, replica: Replica) {
      super(call, own, inputs, replica);
      const relations = new Relations(inputs, replica);
      this.#replica = replica;
      this.#relations = relations;
      this.selects = (row) => {
        if (!row) return false;
        const held = this.confirmed(idOf(row));
        // An edit of other columns needs no search of the related rows.
        const isAsBefore = held && !relations.isPending(query) && terms.every(({ on }) => row[on[0]] === held[on[0]]);
        if (isAsBefore && query.where(row, { ...inputs, related: () => true }) === true) return true;
        return relations.meets(query, row, "after") ?? held !== undefined;
      };
    }

    override admits(row: Row): boolean | undefined {
      return this.#relations.meets(query, row, "before");
    }

    override predict(id: RowId, whole: Row | undefined, effects: readonly Effect[]): void {
      const intent = this.#moved.get(id);
      // An update of nothing has the row judged again. It comes first, so that a request keeps the row on screen.
      super.predict(id, whole, intent ? [{ intent, op: { verb: "update", table } }, ...effects] : effects);
    }

    override entry(id: RowId): Entry<Row> | undefined {
      this.#judgeAgain();
      return super.entry(id);
    }

    override list(): readonly Entry<Row>[] {
      this.#judgeAgain();
      return super.list();
    }

    #judgeAgain(): void {
      const replica = this.#replica;
      if (this.#version === replica.version) return;
      this.#version = replica.version;
      const state = replica.state(table);
      const before = this.#moved;
      this.#moved = new Map();
      const affected = this.#relations.affected(query, [...new Set([this, ...scopesOf(replica, table)])]);
      for (const [id, [row, intent]] of affected) {
        const held = this.confirmed(id);
        if (this.selects(held ?? row) !== (held !== undefined)) this.#moved.set(id, intent);
      }
      for (const id of new Set([...before.keys(), ...this.#moved.keys(), ...state.effects.keys()])) {
        this.predict(id, confirmedRow(state, id), state.effects.get(id) ?? []);
      }
    }
  }
  return { ...query, Scope: RelatedScope, stateful: true };
}
