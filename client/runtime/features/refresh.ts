// The results of reruns, which may be older than the cursor. A query that sorts text is rerun in some databases and not
// in others, so a scope goes by what the server sends.

import type { Entry } from "../api/states.js";
import type { Layout, QueryEvent } from "../protocol/wire.js";
import { type Decoder, decoder } from "../replica/decoder.js";
import { apply, type Effect, type Expectation } from "../replica/prediction.js";
import { confirmedRow, type Replica } from "../replica/replica.js";
import { Scope } from "../replica/scope.js";
import { type Order, orderOf } from "../replica/sorted.js";
import { type IncludingQuery, type ScopeClass, View } from "../replica/view.js";
import type { Call } from "../schema/call.js";
import { type Inputs, identifier, type Op, type Query, type Row, type RowId, typeOf } from "../schema/schema.js";
import { integer } from "../values/numbers.js";
import { text } from "../values/text.js";
import { identical } from "../values/type.js";
import { type Fields, projected } from "./projections.js";

export interface Rerun {
  /** The query has no other strategy. */
  readonly always?: true;
  /** Only the order of text can make it a rerun, so the client can select its rows in any database. */
  readonly sorted?: true;
  /** The database that the client was generated from reruns it. */
  readonly collated?: true;
  /** It is a step of a query's includes, whose rows have no `$id` and no `$rank`. */
  readonly step?: true;
  /** Set unless its rows are those of its table. */
  readonly fields?: Fields;
  /** Its rows are as their table stores them, although only Postgres can select them. */
  readonly stored?: true;
  /** The column that a delete sets. */
  readonly trash?: string;
}

/** What the client's confirmed writes made of a row, which the result may not show yet. */
interface Amendment extends Effect {
  /** How many results have come since. */
  results: number;
}

/** The first result after a commit may have been read before it. The second was not. */
const STALE_RESULTS = 1;
const REPEAT = /#\d+$/;

export function rerun(query: IncludingQuery, options: Rerun): IncludingQuery {
  const { always, sorted, collated, step, fields, stored, trash } = options;
  const { table } = query;
  const shown = fields ?? Object.keys(table.columns).map((column) => [column, column] as const);
  const types = Object.fromEntries(shown.map(([, column]) => [column, typeOf(table, column)]));
  const ranked = { columns: { ...types, $id: text, $rank: integer }, key: ["$id"] };
  const byRank = orderOf({ table: ranked, order: [{ column: "$rank" }, { column: "$id" }] });
  const columnOf = new Map(shown);
  const idOf = identifier(table);
  /** The clients whose database has turned out to rerun the query. */
  const rerunFor = new WeakSet<Replica>();

  class RerunScope extends (query.Scope ?? (Scope as ScopeClass)) {
    readonly #replica: Replica;
    readonly #usual = { order: this.order, isPartial: this.isPartial };
    readonly #amendments = new Map<RowId, Amendment>();
    /** A table's row goes by its key, so that writes find it. These are the `$id`s of those rows. */
    readonly #ids = new Map<unknown, RowId>();
    /** The `$id`s under which a table's row has appeared again. */
    readonly #repeats = new Map<RowId, Set<unknown>>();
    #isResult = false;
    /** The replica's version when the last result came. */
    #resultVersion = -1;

    constructor(call: Call, query: Query, inputs: Inputs, replica: Replica) {
      super(call, query, inputs, replica);
      this.#replica = replica;
      if (sorted && !step && (collated || rerunFor.has(replica))) {
        this.guessesOrder = true;
        this.order = languageOrder(query);
      }
      const { selects } = this;
      // Only the server can place a row that the result lacks.
      const isListed = (row: Row) => "$rank" in row && !(trash && row[trash] && !this.confirmed(idOf(row))?.[trash]);
      this.selects = (row) => selects(row) && (!!step || !this.#isResult || isListed(row as Row));
    }

    override fold(all: readonly QueryEvent[]): RowId[] | undefined {
      const withdrawal = all.findLastIndex(({ state }) => state === "withdrawn");
      const events = all.slice(withdrawal + 1);
      const scope = events.findLast((event) => "tag" in event);
      const hasState =
        scope && "tag" in scope && (step ? this.#saysState(events, scope) : scope.columns.includes("$id"));
      const isResult = !!always || (scope ? !!hasState : this.#isResult);
      const isReset = withdrawal >= 0 || (!step && isResult !== this.#isResult);
      if (!isResult && !this.layout && this.guessesOrder) this.reorder(this.#usual.order);
      if (!isReset && !isResult && !this.#isResult) return super.fold(events);
      if (isReset) this.#reset(isResult);
      this.#isResult = isResult;
      if (isResult) rerunFor.add(this.#replica);
      this.isPartial = isResult || this.#usual.isPartial;
      // Older rows that come first, to be compared by their hashes, may be of the other kind.
      const isReadable = (event: QueryEvent) => "tag" in event && (step || event.columns.includes("$id") === isResult);
      const changed = super.fold(isReset && scope ? events.slice(events.findIndex(isReadable)) : events);
      const last = events.findLast((event) => "tag" in event || event.state);
      if (this.decoder && last) {
        const state = isResult ? (last.state ?? "refreshing") : undefined;
        this.decoder = { ...this.decoder, layout: { ...this.decoder.layout, state } };
      }
      if (!changed || changed.length) this.#resultVersion = this.#replica.version;
      const amended = this.#review();
      return isReset || this.#repeats.size ? undefined : changed?.concat(amended);
    }

    override predict(id: RowId, whole: Row | undefined, effects: readonly Effect[]): void {
      const amendment = this.#amendments.get(id);
      if (!this.#isResult) super.predict(id, whole, effects);
      else if (!fields) {
        for (const each of [id, ...(this.#repeats.get(id) ?? [])]) {
          super.predict(each, step && whole, amendment ? [amendment, ...effects] : effects);
        }
      }
    }

    override admits(row: Row): boolean | undefined {
      return this.#isResult || (!sorted && rerunFor.has(this.#replica)) ? undefined : super.admits(row);
    }

    /** A result that no commit has outdated is as of the cursor. */
    override lend(id: RowId): Entry<Row> | undefined {
      const isLent = !fields && (stored || !always) && this.#isResult && this.layout?.state === "current";
      const entry = isLent ? this.rows.get(id)?.confirmed : undefined;
      if (!entry) return undefined;
      const { $id: _, $rank: _r, ...value } = entry.value;
      // A row that appears again is listed under its `$id`.
      return idOf(value) === id ? { state: "confirmed", value } : undefined;
    }

    override extend(id: RowId, effect: Effect): boolean {
      return !this.#repeats.has(id) && super.extend(id, effect);
    }

    /** A result that differs from a prediction is no correction. It may only be older. */
    override judge(id: RowId, expected: Expectation, settled: readonly Effect[]): boolean {
      if (!this.#isResult) return super.judge(id, expected, settled);
      if (fields || this.layout?.state !== "refreshing" || this.#resultVersion === this.#replica.version) return false;
      const earlier = this.#amendments.get(id)?.op;
      const ops = [...(earlier ? [earlier] : []), ...settled.map(({ op }) => op)];
      const own = this.confirmed(id);
      const guess = ops.reduce((row, op) => apply(op, row), own) ?? expected.row;
      const row = confirmedRow(this.#replica.state(table), id) ?? guess;
      // It sets values, where the writes may have added to them, since a later result may have the sum already.
      const columns = ops
        .map((op) => op.conflict ?? op)
        .flatMap((it) => Object.keys({ ...it.set, ...it.add, ...it.subtract }));
      const set = row && Object.fromEntries(columns.map((column) => [column, row[column]]));
      const op: Op = row ? { verb: "insert", table, set: row, conflict: { set } } : { verb: "delete", table };
      this.#amendments.set(id, { intent: { kind: "accepted", ops: [] }, op, results: 0 });
      if (this.#shows(id, op)) this.#amendments.delete(id);
      return false;
    }

    protected override decode(layout: Layout): Decoder {
      if (step || !this.#isResult) return super.decode(layout);
      const plain = decoder(ranked, { ...layout, columns: layout.columns.map((name) => columnOf.get(name) ?? name) });
      if (fields) return { ...plain, layout };
      const id = (row: Row) => {
        const [own, sent] = [idOf(row), row.$id as string];
        if (sent === undefined) return own;
        if (REPEAT.test(sent)) this.#repeats.set(own, (this.#repeats.get(own) ?? new Set()).add(sent));
        else this.#ids.set(sent, own);
        return this.#ids.get(sent) ?? sent;
      };
      const idOfKey = ([sent]: readonly unknown[]) => {
        const own = this.#ids.get(sent) ?? sent;
        this.#ids.delete(sent);
        return own;
      };
      return { layout, row: plain.row, id, idOfKey };
    }

    #saysState(events: readonly QueryEvent[], from: QueryEvent): boolean {
      return events.slice(events.indexOf(from)).some(({ state }) => state);
    }

    /** Forgets every row, since they are withdrawn or the next ones are of another kind. */
    #reset(isResult: boolean): void {
      const { layout } = this;
      if (layout) super.fold([{ ...layout, query: 0, buckets: 1, clear: [0] }]);
      for (const id of [...this.rows.keys()]) super.predict(id, undefined, []);
      for (const each of [this.#amendments, this.#ids, this.#repeats]) each.clear();
      this.hint = this.decoder = undefined;
      this.reorder(isResult && !step ? byRank : this.#usual.order);
    }

    /** Drops the amendments that the result has caught up with, and returns the rows that had one. */
    #review(): RowId[] {
      const hasNewResult = this.#resultVersion === this.#replica.version;
      return Array.from(this.#amendments, ([id, amendment]) => {
        if (hasNewResult) amendment.results++;
        const isOver = this.layout?.state !== "refreshing" || amendment.results > STALE_RESULTS;
        if (isOver || this.#shows(id, amendment.op)) this.#amendments.delete(id);
        this.predict(id, undefined, []);
        return id;
      });
    }

    #shows(id: RowId, op: Op): boolean {
      const own = this.confirmed(id);
      return identical(apply(op, own), own);
    }
  }

  class RerunView extends (query.View ?? View) {
    override isBehind(): boolean {
      return this.scopes.some(({ layout }) => layout?.state === "refreshing");
    }
  }

  const extended = { ...query, Scope: RerunScope, View: RerunView };
  return step || fields ? extended : projected(extended, shown, false, ({ layout }) => layout?.state);
}

/** Near to any database's order, for a local answer. */
function languageOrder({ table, order }: Query): Order {
  const collated = { ...text, compare: new Intl.Collator().compare, estimate: undefined };
  const columns = Object.entries(table.columns).map(([name, type]) => [
    name,
    type.compare === text.compare ? collated : type,
  ]);
  return orderOf({ table: { ...table, columns: Object.fromEntries(columns) }, order });
}
