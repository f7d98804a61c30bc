// Queries that give some columns of their rows, or bare values.

import type { Entry } from "../api/states.js";
import type { Layout, QueryEvent } from "../protocol/wire.js";
import { decoder } from "../replica/decoder.js";
import { type Effect, type Expectation, expectation } from "../replica/prediction.js";
import { confirmedRow, type Replica } from "../replica/replica.js";
import { Scope, type Slot } from "../replica/scope.js";
import { type IncludingQuery, type ScopeClass, View } from "../replica/view.js";
import type { Call } from "../schema/call.js";
import { type Inputs, type Query, type Row, type RowId, typeOf } from "../schema/schema.js";
import { RecentEntries, RecentLists } from "./shared/identity.js";
import { type Entries, mapper } from "./shared/lists.js";
import { lenient } from "./shared/pending.js";

/** Each field of a result, with the column that it shows. */
export type Fields = readonly (readonly [name: string, column: string])[];

/** Shows `fields`, or with `isBare` the value of the only one. It does so for the rows of a scope that pass `when`. */
export function projected(
  query: IncludingQuery,
  fields: Fields,
  isBare?: boolean,
  when?: (scope: Scope) => unknown,
): IncludingQuery {
  const pick = (row: Row) =>
    (isBare
      ? row[fields[0]?.[1] as string]
      : Object.fromEntries(fields.flatMap(([name, column]) => (column in row ? [[name, row[column]]] : [])))) as Row;

  function project(entry: Entry<Row>): Entry<Row> {
    const value = pick(entry.value);
    if (entry.state === "corrected") return { ...entry, value, from: pick(entry.from) };
    return entry.state === "failed" ? { ...entry, value, base: entry.base && pick(entry.base) } : { ...entry, value };
  }

  class ProjectedView extends (query.View ?? View) {
    readonly #map = mapper();
    readonly #entries = new RecentEntries(this.scopes[0], 2);
    readonly #lists = new RecentLists();

    protected override entries(call: Call): Entries {
      const rows = super.entries(call);
      if (when && !when(this.scopes[0])) return rows;
      const make = (entry: Entry<Row>) => this.#entries.reuse(entry.value, project(entry));
      return this.#lists.get(call, [rows], () => this.#map(rows, make));
    }
  }
  return { ...query, View: ProjectedView };
}

/** For a query of whose rows only the columns in `sent` travel. */
export function partial(query: IncludingQuery, sent: readonly string[]): IncludingQuery {
  const { table } = query;
  const onWire = { ...table, columns: Object.fromEntries(sent.map((column) => [column, typeOf(table, column)])) };
  const relaxed = ({ intent, op }: Effect, whole: Row | undefined) => ({ intent, op: lenient(op, whole) });

  class PartialScope extends (query.Scope ?? (Scope as ScopeClass)) {
    readonly #replica: Replica;
    /** The predicted rows as they were before the last commit that this scope had a part in. */
    #before = { version: -1, rows: new Map<Slot | undefined, Row | undefined>() };

    constructor(call: Call, query: Query, inputs: Inputs, replica: Replica) {
      super(call, query, inputs, replica);
      this.#replica = replica;
      this.isPartial = true;
    }

    override fold(events: readonly QueryEvent[]): RowId[] | undefined {
      const rows = new Map(Array.from(this.overlaid, (slot) => [slot, slot.confirmed?.value]));
      this.#before = { version: this.#replica.version, rows };
      return super.fold(events);
    }

    override predict(id: RowId, whole: Row | undefined, effects: readonly Effect[]): void {
      super.predict(
        id,
        whole,
        effects.map((effect) => relaxed(effect, whole)),
      );
    }

    override extend(id: RowId, effect: Effect): boolean {
      return super.extend(id, relaxed(effect, confirmedRow(this.#replica.state(table), id)));
    }

    /** Only its own columns count, and it may be alone in having held the row. */
    override judge(id: RowId, expected: Expectation, settled: readonly Effect[]): boolean {
      const { version, rows } = this.#before;
      const before = version === this.#replica.version ? rows.get(this.rows.get(id)) : this.confirmed(id);
      const { row, columns } = expected.row ? expected : expectation(before, settled);
      return super.judge(id, { row, columns: new Set(sent.filter((column) => columns.has(column))) }, settled);
    }

    protected override decode(layout: Layout) {
      return decoder(onWire, layout);
    }
  }
  return { ...query, Scope: PartialScope };
}
