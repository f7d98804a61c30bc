import type { QueryEvent } from "../protocol/wire.js";
import type { Row, RowId, Table } from "../schema/schema.js";
import { identical } from "../values/type.js";
import { advance, type Effect, expectation, type Intent, type Prediction, unchanged } from "./prediction.js";
import type { Scope } from "./scope.js";
import { shareRows } from "./sharing.js";

/** The events of one commit, by the scope that they belong to. */
export type Changes = ReadonlyMap<Scope, readonly QueryEvent[]>;

export interface Folded {
  /** For each scope in the commit, the rows that changed, unless any may have. */
  readonly changed: Map<Scope, readonly RowId[] | undefined>;
  /** The scopes whose rows this client can no longer read, and why. */
  readonly unreadable: Map<Scope, string>;
}

export interface TableState {
  readonly scopes: Set<Scope>;
  /** For each row that an unsettled or failed write touches, what those do to it, in order. */
  readonly effects: Map<RowId, Effect[]>;
  /** What those effects leave of each row, whichever query selects it. */
  readonly predictions: Map<RowId, Prediction>;
  /** The rows to predict again before any is read. */
  readonly outdated: Set<RowId>;
}

/** A row, with all the effects on it and those of the writes at hand. */
interface Touched {
  readonly state: TableState;
  readonly id: RowId;
  readonly effects: Effect[];
  readonly own: Effect[];
}

/** With more writes than this on one row, predicting it again at each commit would make draining them quadratic. */
const LONG_QUEUE = 64;

/**
 * Every scope that has or borrows rows, under the writes that touch them. All the scopes are at one cursor, so a row that a
 * write moves into one of them can be taken from any other.
 */
export class Replica {
  /** How many rows an accepted write has left other than predicted. */
  demotions = 0;
  /** Rises whenever a row or a write may have changed. */
  version = 0;
  /** Rises whenever a confirmed row may have come, changed or gone. */
  rowsVersion = 0;
  readonly #tables = new Map<Table, TableState>();
  /** A write that was restored with its effects already in the rows is never among these. */
  #shown = new WeakSet<Intent>();
  #predictedVersion = 0;

  /** Shows a new write. */
  add(intent: Intent): void {
    this.predict();
    this.#shown.add(intent);
    for (const op of intent.ops) {
      const state = this.state(op.table);
      const effect = { intent, op };
      const effects = state.effects.get(op.id) ?? [];
      effects.push(effect);
      state.effects.set(op.id, effects);
      showEffects(state, op.id, effect);
    }
    this.version++;
  }

  /** Stops showing `gone`, and shows `failed` as they now are. */
  revise(gone: readonly Intent[], failed: readonly Intent[] = []): void {
    for (const row of this.#touched(gone)) withdraw(row);
    for (const intent of failed) if (!this.#shown.has(intent)) this.add(intent);
    for (const { state, id } of this.#touched(failed)) state.outdated.add(id);
    this.version++;
  }

  /** Stops showing every write. */
  clearPredictions(): void {
    this.#shown = new WeakSet();
    for (const { effects, outdated } of this.#tables.values()) {
      for (const id of effects.keys()) outdated.add(id);
      effects.clear();
    }
    this.version++;
  }

  /** Folds one commit, which holds the effects of `applied` and none of `refused`. */
  fold(changes: Changes, applied: readonly Intent[] = [], refused: readonly Intent[] = []): Folded {
    const settling = this.#touched(applied).map((row) => {
      const expected = expectation(confirmedRow(row.state, row.id), row.own);
      const canSkip = row.effects.length > LONG_QUEUE && !row.state.outdated.has(row.id);
      return { row, expected, holders: canSkip ? holdersOf(row) : undefined };
    });
    const folded: Folded = { changed: new Map(), unreadable: new Map() };
    this.rowsVersion += changes.size;
    for (const [scope, events] of changes) {
      try {
        const { scopes } = this.state(scope.query.table);
        const ids = scope.fold(events);
        folded.changed.set(scope, ids);
        scope.index?.outdate(ids);
        shareRows(scope, ids, scopes.add(scope));
      } catch (error) {
        folded.unreadable.set(scope, (error as Error).message);
        this.state(scope.query.table).scopes.delete(scope);
        this.#outdate(scope);
      }
    }
    for (const [scope, ids] of folded.changed) this.#outdate(scope, ids);
    for (const { row, expected, holders } of settling) {
      let isCorrected = false;
      for (const scope of row.state.scopes) isCorrected = scope.judge(row.id, expected, row.own) || isCorrected;
      if (isCorrected && row.own.every(({ intent }) => intent.kind === "accepted")) this.demotions++;
      withdraw(row);
      if (!folded.unreadable.size && holders === holdersOf(row) && wentAsPredicted(row, expected.row)) {
        row.state.outdated.delete(row.id);
      }
    }
    this.revise([], refused);
    return folded;
  }

  /** Call it before reading a scope's entries. A refusal changes all later predictions, so many commits share this. */
  predict(): void {
    if (this.#predictedVersion === this.version) return;
    this.#predictedVersion = this.version;
    for (const state of this.#tables.values()) {
      for (const id of state.outdated) showEffects(state, id);
      state.outdated.clear();
    }
  }

  state(table: Table): TableState {
    const state = this.#tables.get(table) ?? {
      scopes: new Set(),
      effects: new Map(),
      predictions: new Map(),
      outdated: new Set(),
    };
    this.#tables.set(table, state);
    return state;
  }

  /** Shows the writes on a scope whose borrowed rows have changed. */
  borrowed(scope: Scope): void {
    this.state(scope.query.table).scopes.add(scope);
    this.#outdate(scope);
    this.version++;
  }

  drop(scope: Scope): void {
    if (this.state(scope.query.table).scopes.delete(scope)) this.#outdate(scope);
    this.rowsVersion++;
    this.version++;
  }

  #outdate({ query }: Scope, ids?: readonly RowId[]): void {
    const { effects, outdated } = this.state(query.table);
    if (effects.size) for (const id of ids ?? effects.keys()) if (effects.has(id)) outdated.add(id);
  }

  /** Each row that `intents` touch, once. They must be in the order in which they were added. */
  #touched(intents: readonly Intent[]): Touched[] {
    const rows = new Map<Effect[], Touched>();
    for (const intent of intents.filter((intent) => this.#shown.has(intent))) {
      for (const op of intent.ops) {
        const state = this.state(op.table);
        const effects = state.effects.get(op.id);
        if (!effects) continue;
        if (!rows.has(effects)) rows.set(effects, { state, id: op.id, effects, own: [] });
        rows.get(effects)?.own.push({ intent, op });
      }
    }
    return [...rows.values()];
  }
}

/**
 * The scopes that have whole rows of a table, as of the cursor. Those that borrow their rows are as of their last
 * reading, so no other query may show what they have.
 */
export function scopesOf(replica: Replica, table: Table, withBorrowers?: boolean): Scope[] {
  replica.predict();
  return [...replica.state(table).scopes].filter(({ isPartial, layout }) => !isPartial && (layout || withBorrowers));
}

/** Shows one more effect on a row, or else all of them anew. A scope that the row never enters keeps nothing of it. */
function showEffects(state: TableState, id: RowId, added?: Effect): void {
  const [row, effects = []] = [confirmedRow(state, id), state.effects.get(id)];
  let last = (added && state.predictions.get(id)) || unchanged(row, false);
  const images = new Set<Row | undefined>();
  for (const effect of added ? [added] : effects) {
    last = advance(last, effect, () => false);
    images.add(last.row).add(last.attempt);
  }
  if (effects.length) state.predictions.set(id, last);
  else state.predictions.delete(id);
  const all = [...images];
  for (const scope of state.scopes) {
    const isConcerned = scope.isPartial || scope.rows.has(id) || all.some(scope.selects);
    if (isConcerned && !(added && scope.extend(id, added))) scope.predict(id, row, effects);
  }
}

/** Takes out a row's `own` effects, and looks no further than the last of them. */
function withdraw({ state, id, effects, own }: Touched): void {
  const gone = new Set(own.map(({ intent }) => intent));
  const kept: Effect[] = [];
  for (const effect of effects) {
    if (effect.op === own.at(-1)?.op) break;
    if (!gone.has(effect.intent)) kept.push(effect);
  }
  effects.splice(0, own.length);
  Object.assign(effects, kept);
  if (!effects.length) state.effects.delete(id);
  state.outdated.add(id);
}

/** Which of its table's scopes hold the row. */
function holdersOf({ state, id }: Touched): string {
  return String(Array.from(state.scopes, (scope) => scope.confirmed(id) !== undefined));
}

/** Whether the row still looks the same under the effects that are left, now that its `own` have made `predicted`. */
function wentAsPredicted({ state, id, effects, own }: Touched, predicted: Row | undefined): boolean {
  const stored = confirmedRow(state, id);
  const { columns, unpredictable } = (own[0] as Effect).op.table;
  const isAsPredicted = (column: string) =>
    unpredictable?.includes(column) || identical(predicted?.[column], stored?.[column]);
  const isRequest = ({ intent }: Effect) => intent.kind === "request" && !intent.failure;
  return (
    effects.length > LONG_QUEUE &&
    Object.keys(columns).every(isAsPredicted) &&
    (!own.some(isRequest) || effects.some(isRequest))
  );
}

export function confirmedRow({ scopes }: TableState, id: RowId): Row | undefined {
  for (const scope of scopes) {
    const row = !scope.isPartial && scope.decoder && scope.confirmed(id);
    if (row) return row;
  }
  return undefined;
}
