import type { Entry } from "../api/states.js";
import { bucketOf } from "../protocol/digest.js";
import type { ScopeEvent } from "../protocol/messages.js";
import type { Cells, Layout, QueryEvent } from "../protocol/wire.js";
import type { Call } from "../schema/call.js";
import type { Inputs, Query, Row, RowId } from "../schema/schema.js";
import type { SavedRows } from "../storage/records.js";
import { identical } from "../values/type.js";
import { type Decoder, decoder } from "./decoder.js";
import {
  advance,
  type Effect,
  type Expectation,
  isCorrected,
  type Prediction,
  type Selects,
  toEntry,
  unchanged,
} from "./prediction.js";
import { type Order, orderOf, type Place, patch, sort } from "./sorted.js";

/** All that a scope knows of one row. */
export interface Slot extends Place<Entry<Row>> {
  /** The row on the wire, if it is confirmed. Hashes are over this form, which a value does not always give back. */
  cells: Cells | undefined;
  /** It outlasts `cells` until the commit ends, so a row that is cleared and sent again keeps its identity. */
  confirmed: Entry<Row> | undefined;
  overlay: { readonly prediction: Prediction; readonly entry: Entry<Row> | undefined } | undefined;
  outdated: boolean;
}

/**
 * The rows of one query with one set of arguments: those confirmed, the predictions over them, and their order.
 * Until the server has sent it any, its confirmed rows are borrowed from other scopes, and have no cells.
 */
export class Scope {
  call: Call;
  /** The call to ask the server, if the scope serves calls with other limits too. */
  asked: string | undefined;
  readonly query: Query;
  readonly inputs: Inputs;
  /** For a step of a query's includes, the scope of the rows that its own are linked to. */
  declare parent: Scope | undefined;
  readonly rows = new Map<RowId, Slot>();
  /** Those of `rows` that are predicted. */
  readonly overlaid = new Set<Slot>();
  selects: Selects;
  /** Its rows lack columns, or may be older than the cursor, so nothing else may take them for the table's. */
  declare isPartial: boolean | undefined;
  /** Until it has rows of its own, its order is only near to the server's. */
  declare guessesOrder: boolean | undefined;
  /** Told which rows each commit changes, unless any may have. */
  declare index: { outdate(ids: readonly RowId[] | undefined): void } | undefined;
  /** Until the first rows arrive: older ones, of which the server need send only what differs. */
  hint: SavedRows | undefined;
  order: Order;
  decoder: Decoder | undefined;
  #list: readonly Entry<Row>[] | undefined;
  /** A copy of `#list`, for its next version to be made from. */
  #spare: Entry<Row>[] | undefined;
  /** The slots that may differ from `#list`. */
  readonly #outdated: Slot[] = [];

  constructor(call: Call, query: Query, inputs: Inputs) {
    this.call = call;
    this.query = query;
    this.inputs = inputs;
    this.order = orderOf(query);
    this.selects = (row) => row !== undefined && query.where(row, inputs) === true;
  }

  /** There is none until the first rows have arrived. */
  get layout(): Layout | undefined {
    return this.decoder?.layout;
  }

  confirmed(id: RowId): Row | undefined {
    return this.rows.get(id)?.confirmed?.value;
  }

  entry(id: RowId): Entry<Row> | undefined {
    const slot = this.rows.get(id);
    return slot && shown(slot);
  }

  /** Folds the events of one commit, and returns the rows that changed, unless any may have. */
  fold(events: readonly QueryEvent[]): RowId[] | undefined {
    const replaces = (event: ScopeEvent) => event.clear.length || !identical(this.layout?.columns, event.columns);
    const changed = events.some((event) => "tag" in event && replaces(event)) ? undefined : ([] as RowId[]);
    const cleared: RowId[] = [];
    for (const event of events) {
      if ("tag" in event) {
        this.#rescope(event, cleared);
        continue;
      }
      for (const id of event.remove?.map((this.decoder as Decoder).idOfKey) ?? []) {
        this.#clear(id, cleared);
        changed?.push(id);
      }
      for (const cells of event.put ?? []) {
        const id = this.#put(cells);
        changed?.push(id);
      }
    }
    for (const id of cleared) this.#sweep(id);
    return changed;
  }

  /** Gives a scope that has no rows of its own another confirmed row, or takes one away. */
  borrow(id: RowId, entry?: Entry<Row>): void {
    this.#edit(id).confirmed = entry;
    if (!entry) this.#sweep(id);
  }

  /** Whether a confirmed row of another scope belongs here. Undefined is what the client cannot know. */
  admits(row: Row): boolean | undefined {
    return this.selects(row);
  }

  /** For a partial scope: one of its rows as the table has it at the cursor, if it can tell. */
  lend?(id: RowId): Entry<Row> | undefined;

  /** Shows row `id` as `effects` leave it. Without a row of its own, the scope starts from `elsewhere`. */
  predict(id: RowId, elsewhere: Row | undefined, effects: readonly Effect[]): void {
    const own = this.confirmed(id);
    if (effects.length) this.#show(id, unchanged(own ?? elsewhere, own !== undefined), effects);
    else if (this.rows.get(id)?.overlay) {
      const slot = this.#edit(id);
      slot.overlay = undefined;
      this.overlaid.delete(slot);
      if (!slot.confirmed) this.rows.delete(id);
    }
  }

  /** Puts one more effect on a row that `predict` has shown, at a cost that the length of the queue does not raise. */
  extend(id: RowId, effect: Effect): boolean {
    const prediction = this.rows.get(id)?.overlay?.prediction;
    if (prediction) this.#show(id, prediction, [effect]);
    return prediction !== undefined;
  }

  /** Marks a row whose write has settled, by whether it is as `expected`, and returns whether it is not. */
  judge(id: RowId, expected: Expectation, _settled: readonly Effect[]): boolean {
    const value = this.decoder && this.confirmed(id);
    if (!value) return false;
    const slot = this.#edit(id);
    const from = isCorrected(expected, value) && expected.row;
    const predicted = slot.overlay?.entry?.value;
    slot.confirmed = from
      ? { state: "corrected", value, from }
      : { state: "confirmed", value: predicted && identical(predicted, value) ? predicted : value };
    return !!from;
  }

  /** The same array until a row changes. */
  list(): readonly Entry<Row>[] {
    const outdated = this.#outdated.splice(0);
    for (const slot of outdated) slot.outdated = false;
    if (this.#list) {
      const before = this.#list;
      this.#list = patch(before, outdated, shown, this.order, () => this.#spare ?? before.slice());
      if (this.#list !== before) this.#spare = undefined;
    } else {
      const slots: Slot[] = [];
      for (const slot of this.rows.values()) {
        slot.listed = shown(slot);
        if (slot.listed) slots.push(slot);
      }
      this.#list = sort(slots, this.order);
    }
    return this.#list;
  }

  /** Copying a long list is most of what a write costs, and can be done before the write is made. */
  prepare(): void {
    this.#spare ??= this.#list?.slice();
  }

  protected reorder(order: Order): void {
    this.order = order;
    this.#list = this.#spare = undefined;
  }

  protected decode(layout: Layout): Decoder {
    return decoder(this.query.table, layout);
  }

  #rescope({ query: _, buckets, clear, ...layout }: ScopeEvent, cleared: RowId[]): void {
    if (layout.definition && layout.definition !== this.query.definition) throw new Error("the query has changed");
    const previous = this.layout;
    this.hint = undefined;
    this.decoder = this.decode(layout);
    const dropped = new Set(clear);
    // A bucket can hash the same although its cells now belong to other columns.
    const relaid = !identical(previous?.columns, layout.columns);
    if (!previous) for (const id of this.rows.keys()) this.#clear(id, cleared);
    if (!previous || (!dropped.size && !relaid)) return;
    const kept: Cells[] = [];
    for (const [id, { cells }] of this.rows) {
      if (!cells) continue;
      const drop = dropped.size === buckets || dropped.has(bucketOf(cells, previous.key, buckets));
      if (drop || relaid) this.#clear(id, cleared);
      if (relaid && !drop) kept.push(cells);
    }
    for (const cells of kept) this.#put(cells);
  }

  #clear(id: RowId, cleared: RowId[]): void {
    this.#edit(id).cells = undefined;
    cleared.push(id);
  }

  #sweep(id: RowId): void {
    const slot = this.rows.get(id);
    if (!slot || slot.cells) return;
    slot.confirmed = undefined;
    if (!slot.overlay) this.rows.delete(id);
  }

  #put(cells: Cells): RowId {
    const { row, id: identify } = this.decoder as Decoder;
    const value = row(cells);
    const id = identify(value);
    const slot = this.#edit(id);
    slot.cells = cells;
    const { confirmed } = slot;
    if (confirmed?.state === "saving" || !identical(confirmed?.value, value))
      slot.confirmed = { state: "confirmed", value };
    return id;
  }

  #show(id: RowId, start: Prediction, effects: readonly Effect[]): void {
    const prediction = effects.reduce((before, effect) => advance(before, effect, this.selects), start);
    const slot = this.#edit(id);
    const old = shown(slot);
    let entry = toEntry(prediction, this.selects);
    if (old && entry && identical(old.value, entry.value)) {
      entry = identical(old, entry) ? old : { ...entry, value: old.value };
    }
    slot.overlay = { prediction, entry };
    this.overlaid.add(slot);
  }

  /** The slot of a row that is about to change. */
  #edit(id: RowId): Slot {
    let slot = this.rows.get(id);
    if (!slot) {
      slot = { cells: undefined, confirmed: undefined, overlay: undefined, listed: undefined, at: 0, outdated: false };
      this.rows.set(id, slot);
    }
    if (this.#list && !slot.outdated) {
      slot.outdated = true;
      this.#outdated.push(slot);
    }
    return slot;
  }
}

function shown({ overlay, confirmed }: Slot): Entry<Row> | undefined {
  return overlay ? overlay.entry : confirmed;
}
