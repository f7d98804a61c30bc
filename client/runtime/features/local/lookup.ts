// Finds held rows by their values, without reading the others.

import type { Entry } from "../../api/states.js";
import type { Replica } from "../../replica/replica.js";
import type { Scope } from "../../replica/scope.js";
import type { Row, RowId, Table } from "../../schema/schema.js";
import { type Conditions, conditionsOf, hasValues, idsIn, valueKey } from "./conditions.js";

export type Found = Map<RowId, Entry<Row>>;

interface Column {
  /** A row is also listed under the values that it used to have. */
  readonly ids: Map<string | undefined, RowId[]>;
  /** How many of the changes are in `ids`. */
  seen: number;
}

/** A scope's rows by the values of a column. Each column's is made when it is first needed. */
export class Index {
  readonly #scope: Scope;
  readonly #columns = new Map<string, Column>();
  #changes: RowId[] = [];

  constructor(scope: Scope) {
    this.#scope = scope;
  }

  static of(scope: Scope): Index {
    scope.index ??= new Index(scope);
    return scope.index as Index;
  }

  outdate(ids: readonly RowId[] | undefined): void {
    if (ids && this.#changes.length + ids.length < this.#scope.rows.size) {
      for (const id of ids) this.#changes.push(id);
    } else {
      this.#changes = [];
      this.#columns.clear();
    }
  }

  by(name: string): Column["ids"] {
    const scope = this.#scope;
    const known = this.#columns.get(name);
    const ids = known?.ids ?? new Map();
    for (const id of known ? this.#changes.slice(known.seen) : scope.rows.keys()) {
      const key = valueKey(scope.query.table, name, scope.confirmed(id)?.[name]);
      if (key !== undefined && !ids.get(key)?.push(id)) ids.set(key, [id]);
    }
    this.#columns.set(name, { ids, seen: this.#changes.length });
    return ids;
  }
}

/** Lists that have all the rows of `scope` that meet `conditions`. There are none if any row may. */
export function candidates(scope: Scope, conditions: Conditions): RowId[][] | undefined {
  const own = conditionsOf(scope);
  const ids = idsIn(conditions, scope.query.table);
  if (ids) return [ids];
  let best: RowId[][] | undefined;
  for (const [column, values] of conditions) {
    const [keys, allowed] = [[...values.keys()], own?.get(column)];
    if (allowed && !keys.some((key) => allowed.has(key))) return [];
    if (allowed?.size === 1 || values.has(undefined)) continue;
    const index = Index.of(scope).by(column);
    const lists = keys.map((key) => index.get(key) ?? []);
    if (!best || countIn(lists) < countIn(best)) best = lists;
  }
  return best;
}

export function countIn(lists: readonly (readonly unknown[])[]): number {
  return lists.reduce((sum, { length }) => sum + length, 0);
}

/** Adds the rows that the server has sent `scope`, and that have the values in `conditions`. */
export function findIn(scope: Scope, conditions: Conditions, found: Found = new Map(), isLent?: boolean): Found {
  for (const ids of scope.decoder ? (candidates(scope, conditions) ?? [scope.rows.keys()]) : []) {
    for (const id of ids) {
      const entry = !found.has(id) && (isLent ? scope.lend?.(id) : scope.rows.get(id)?.confirmed);
      if (entry && hasValues(scope.query.table, conditions, entry.value)) found.set(id, entry);
    }
  }
  return found;
}

/** The held rows of `table` that have the values in `conditions`. They are whole, and as of the cursor. */
export function findHeld(replica: Replica, table: Table, conditions: Conditions): Found {
  const found: Found = new Map();
  for (const scope of replica.state(table).scopes) {
    if (!scope.isPartial || scope.lend) findIn(scope, conditions, found, scope.isPartial);
  }
  return found;
}
