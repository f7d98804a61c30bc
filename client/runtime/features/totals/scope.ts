// Queries that give totals. Each group is a row of a table that only the query has, predicted from the writes to the
// rows that it counts. A commit brings the new totals as it settles its writes, so each write is counted once.

import type { Entry } from "../../api/states.js";
import type { Intent } from "../../replica/prediction.js";
import type { Replica } from "../../replica/replica.js";
import { Scope } from "../../replica/scope.js";
import type { IncludingQuery } from "../../replica/view.js";
import type { Call } from "../../schema/call.js";
import { type Inputs, identifier, type Query, type Row, type RowId } from "../../schema/schema.js";
import { identical } from "../../values/type.js";
import type { LocalQuery, Select } from "../local/answer.js";
import { findHeld } from "../local/lookup.js";
import type { Moment, RelatedSelection, Relations } from "../related/relations.js";
import { isRequest, type PendingRow, pendingRows } from "../shared/pending.js";
import { type Movement, refold, type Total, zeros } from "./fold.js";

export interface Aggregate extends RelatedSelection {
  /** It comes with `terms`. */
  readonly Relations?: typeof Relations;
  /** The columns of the counted rows that it needs. */
  readonly reads: readonly string[];
  /** Each total that is a column of `GROUP BY`, with that column. */
  readonly groups: readonly (readonly [string, string])[];
  /** Those that the client can predict. */
  readonly totals: readonly Total[];
  /** The total that counts a group's rows. */
  readonly size: string;
  /** `HAVING` hides groups, so one that the client lacks may not be empty. */
  readonly having?: true;
}

interface Group extends Movement {
  readonly key: Row;
  intent: Intent;
}

/** `query` is over the totals, and its predicate is the `HAVING`. */
export function aggregated(query: IncludingQuery, counted: Aggregate): IncludingQuery {
  const { table } = query;
  const { reads, groups, totals, size, having } = counted;
  const idOf = identifier(table);
  const empty = { ...Object.fromEntries(Object.keys(table.columns).map((it) => [it, null])), ...zeros(table, totals) };
  const hasAllColumns = ({ isPartial, layout }: Scope) =>
    !!layout && (!isPartial || (!layout.state && reads.every((column) => layout.columns.includes(column))));
  const keyOf = (row: Row) => Object.fromEntries(groups.map(([name, column]) => [name, row[column]]));

  /** The totals of some of the rows would be wrong, so a local answer takes them all. */
  const select: Select = (replica, scope, conditions, isCovered, into) => {
    if (!isCovered) return undefined;
    const all = new Map<RowId, Row[]>(groups.length ? [] : [[idOf({}), []]]);
    for (const { value } of findHeld(replica, counted.table, conditions).values()) {
      const isCounted = scope.admits(value);
      if (isCounted === undefined) return undefined;
      const id = idOf(keyOf(value));
      if (isCounted && !all.get(id)?.push(value)) all.set(id, [value]);
    }
    let isExact = true;
    for (const [id, entering] of all) {
      const start = { ...empty, ...keyOf(entering[0] ?? {}) };
      const value = refold(table, totals, start, { entering, leaving: [] }, scope.inputs, () => {
        isExact = false;
      });
      if (scope.selects(value)) into.set(id, { state: "confirmed", value });
    }
    return isExact || undefined;
  };

  class TotalsScope extends Scope {
    readonly #replica: Replica;
    readonly #relations: Relations | undefined;
    #predicted: readonly RowId[] = [];
    #version = -1;

    constructor(call: Call, query: Query, inputs: Inputs, replica: Replica) {
      super(call, query, inputs);
      this.#replica = replica;
      this.#relations = counted.Relations && new counted.Relations(inputs, replica);
      const { selects } = this;
      this.selects = (row) => selects(row) && (!groups.length || Number(row?.[size]) > 0);
    }

    override list(): readonly Entry<Row>[] {
      if (this.#version !== this.#replica.version) this.#predictAll();
      this.#version = this.#replica.version;
      return super.list();
    }

    override admits(row: Row): boolean | undefined {
      return this.#counts(row, "before");
    }

    #predictAll(): void {
      const moved = this.#movements();
      for (const id of this.#predicted) if (!moved.has(id)) this.predict(id, undefined, []);
      this.#predicted = [...moved.keys()];
      for (const [id, group] of moved) {
        const before = this.confirmed(id) ?? (having ? undefined : { ...empty, ...group.key });
        const set = before && refold(table, totals, before, group, this.inputs);
        const op = { verb: "insert", table, set, conflict: { set } } as const;
        this.predict(id, undefined, identical(before, set) ? [] : [{ intent: group.intent, op }]);
      }
    }

    #movements(): Map<RowId, Group> {
      const moved = new Map<RowId, Group>();
      const note = (row: Row, side: keyof Movement, intent: Intent) => {
        const key = keyOf(row);
        // Only the server can fill that column.
        if (Object.values(key).includes(undefined)) return;
        const group = moved.get(idOf(key)) ?? { key, intent, entering: [], leaving: [] };
        if (isRequest({ intent })) group.intent = intent;
        group[side].push(row);
        moved.set(idOf(key), group);
      };
      for (const { before, after, intent } of this.#changedRows()) {
        const wasCounted = before === null ? false : before && this.#counts(before, "before");
        if (wasCounted === undefined) continue;
        const isCounted = !!after && (this.#counts(after, "after") ?? wasCounted);
        if (wasCounted && isCounted && reads.every((column) => identical(before?.[column], after[column]))) continue;
        if (wasCounted) note(before as Row, "leaving", intent);
        if (isCounted) note(after, "entering", intent);
      }
      return moved;
    }

    /** Those that are written, and those whose related rows are. */
    #changedRows(): Iterable<PendingRow> {
      const state = this.#replica.state(counted.table);
      const scopes = [...state.scopes].filter(hasAllColumns);
      const rows = new Map(pendingRows(state, scopes).map((row) => [row.id, row]));
      for (const [id, [row, intent]] of this.#relations?.affected(counted, scopes) ?? []) {
        const own = rows.get(id) ?? { id, before: row, after: row, key: row, intent };
        rows.set(id, isRequest({ intent }) ? { ...own, intent } : own);
      }
      return rows.values();
    }

    #counts(row: Row, moment: Moment): boolean | undefined {
      return this.#relations ? this.#relations.meets(counted, row, moment) : counted.where(row, this.inputs) === true;
    }
  }
  const local: LocalQuery = { ...query, select, counted: { ...counted, conditions: query.conditions } };
  return { ...local, Scope: TotalsScope, stateful: true };
}
