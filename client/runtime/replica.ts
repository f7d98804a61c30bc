import { type Effect, expectation, type Intent } from "./prediction.js";
import type { RowsEvent, ScopeEvent } from "./protocol.js";
import type { Row, RowId, Table } from "./schema.js";
import type { Scope } from "./scope.js";

/** The events of one commit, by the scope that they belong to. */
export type Changes = ReadonlyMap<Scope, readonly (ScopeEvent | RowsEvent)[]>;

export interface Folded {
  /** For each scope in the commit, the rows that changed, unless any may have. */
  readonly changed: Map<Scope, readonly RowId[] | undefined>;
  /** The scopes whose rows this client can no longer read, and why. */
  readonly unreadable: Map<Scope, string>;
}

interface TableState {
  readonly scopes: Set<Scope>;
  /** For each row that an unsettled or failed write touches, what those do to it, in order. */
  readonly effects: Map<RowId, Effect[]>;
  /** The rows to predict again before the step ends. */
  readonly outdated: Set<RowId>;
}

/**
 * Every scope that has rows, under the writes that touch them. All the scopes are at one cursor, so a row that a
 * write moves into one of them can be taken from any other.
 */
export class Replica {
  readonly #tables = new Map<Table, TableState>();

  /** Shows a new write. */
  add(intent: Intent): void {
    for (const op of intent.ops) {
      const state = this.#state(op.table);
      const effect = { intent, op };
      const effects = state.effects.get(op.id) ?? [];
      effects.push(effect);
      state.effects.set(op.id, effects);
      for (const scope of state.scopes) {
        if (!scope.extend(op.id, effect)) scope.predict(op.id, confirmedRow(state, op.id), effects);
      }
    }
  }

  /** Stops showing `gone`, and shows `failed` as they now are. */
  revise(gone: readonly Intent[], failed: readonly Intent[] = []): void {
    this.#withdraw(gone, failed);
    this.#predictOutdated();
  }

  /** Folds one commit, which holds the effects of `applied` and none of `refused`. */
  fold(changes: Changes, applied: readonly Intent[] = [], refused: readonly Intent[] = []): Folded {
    const settled = new Set(applied);
    const verdicts: (() => void)[] = [];
    this.#eachRow(applied, (state, id, effects) => {
      const own = effects.filter(({ intent }) => settled.has(intent));
      const differs = expectation(confirmedRow(state, id), own);
      verdicts.push(() => {
        for (const scope of state.scopes) scope.judge(id, differs);
      });
    });
    const folded: Folded = { changed: new Map(), unreadable: new Map() };
    for (const [scope, events] of changes) {
      try {
        folded.changed.set(scope, scope.fold(events));
        this.#state(scope.query.table).scopes.add(scope);
      } catch (error) {
        folded.unreadable.set(scope, (error as Error).message);
        this.#state(scope.query.table).scopes.delete(scope);
        this.#outdate(scope);
      }
    }
    for (const verdict of verdicts) verdict();
    this.#withdraw(applied, refused);
    for (const [scope, ids] of folded.changed) this.#outdate(scope, ids);
    this.#predictOutdated();
    return folded;
  }

  drop(scope: Scope): void {
    if (this.#state(scope.query.table).scopes.delete(scope)) this.#outdate(scope);
    this.#predictOutdated();
  }

  #withdraw(gone: readonly Intent[], failed: readonly Intent[]): void {
    const dropped = new Set(gone);
    this.#eachRow([...gone, ...failed], (state, id, effects) => {
      const left = effects.filter(({ intent }) => !dropped.has(intent));
      if (left.length) state.effects.set(id, left);
      else state.effects.delete(id);
      state.outdated.add(id);
    });
  }

  #outdate({ query }: Scope, ids?: readonly RowId[]): void {
    const { effects, outdated } = this.#state(query.table);
    if (effects.size) for (const id of ids ?? effects.keys()) if (effects.has(id)) outdated.add(id);
  }

  #predictOutdated(): void {
    for (const state of this.#tables.values()) {
      for (const id of state.outdated) {
        const row = confirmedRow(state, id);
        for (const scope of state.scopes) scope.predict(id, row, state.effects.get(id) ?? []);
      }
      state.outdated.clear();
    }
  }

  /** Visits each row that `intents` touch, once. */
  #eachRow(intents: readonly Intent[], visit: (state: TableState, id: RowId, effects: Effect[]) => void): void {
    const rows = new Map<Effect[], () => void>();
    for (const { table, id } of intents.flatMap((intent) => intent.ops)) {
      const state = this.#state(table);
      const effects = state.effects.get(id);
      if (effects) rows.set(effects, () => visit(state, id, effects));
    }
    for (const run of rows.values()) run();
  }

  #state(table: Table): TableState {
    const state = this.#tables.get(table) ?? { scopes: new Set(), effects: new Map(), outdated: new Set() };
    this.#tables.set(table, state);
    return state;
  }
}

function confirmedRow({ scopes }: TableState, id: RowId): Row | undefined {
  for (const scope of scopes) {
    const row = scope.confirmed(id);
    if (row) return row;
  }
  return undefined;
}
