// Fills a scope that the server has sent nothing yet, from the rows that other scopes hold.

import type { Entry } from "../../api/states.js";
import { apply, type Intent } from "../../replica/prediction.js";
import { confirmedRow, type Replica } from "../../replica/replica.js";
import type { Scope } from "../../replica/scope.js";
import type { Query, Row, RowId, Selection } from "../../schema/schema.js";
import { identical } from "../../values/type.js";
import { type Conditions, conditionsOf, selectionOf } from "./conditions.js";
import { holdsAll } from "./coverage.js";
import { type Found, findHeld } from "./lookup.js";

/** Whether some rows are all that there are. With undefined, they are not fit to be shown. */
export type IsWhole = boolean | undefined;

/** Adds a scope's rows that meet `conditions` to `into`. With `isCovered`, the client holds all that do. */
export type Select = (
  replica: Replica,
  scope: Scope,
  conditions: Conditions,
  isCovered: boolean,
  into: Found,
) => IsWhole;

/** A query that is not simply the rows that meet its conditions. */
export interface LocalQuery extends Query {
  /** For a step of a query's includes: its conditions under each of its parents. */
  readonly groups?: (scope: Scope, conditions: Conditions) => Conditions[];
  readonly select?: Select;
  /** For totals: the rows that they count. */
  readonly counted?: Selection;
}

export const selectAll: Select = (replica, scope, conditions, isCovered, into) => {
  const { table, one, limit } = scope.query;
  let isWhole = isCovered;
  for (const [id, entry] of findHeld(replica, table, conditions)) {
    const isAdmitted = scope.admits(entry.value);
    if (isAdmitted) into.set(id, entry);
    isWhole &&= isAdmitted !== undefined;
  }
  // A query of one row has a limit, unless it names a unique key.
  return isWhole || (!!one && limit === undefined && into.size > 0);
};

/** Keeps one scope's borrowed rows in step with the rows that they come from. */
export class LocalAnswer {
  readonly #replica: Replica;
  readonly #scope: Scope;
  /** Rows as the client's confirmed writes have left them. A write may settle before its row has come in any query. */
  readonly #written = new Map<RowId, Row | undefined>();
  #version = -1;
  #inputs: readonly unknown[] = [];
  #isWhole: IsWhole;

  constructor(replica: Replica, scope: Scope) {
    this.#replica = replica;
    this.#scope = scope;
  }

  /** Call it before the commit that settles these writes is folded. */
  settle(applied: readonly Intent[]): void {
    const { table } = this.#scope.query;
    for (const op of applied.flatMap(({ ops }) => ops.filter((op) => op.table === table))) {
      const row = this.#written.get(op.id) ?? confirmedRow(this.#replica.state(table), op.id);
      this.#written.set(op.id, apply(op, row ?? this.#scope.confirmed(op.id)));
      this.#inputs = [];
    }
  }

  update(): IsWhole {
    const [replica, scope] = [this.#replica, this.#scope];
    const { groups, select = selectAll, table } = scope.query as LocalQuery;
    const conditions = conditionsOf(scope);
    // A greater limit gives the scope another call.
    if (!conditions || (this.#version === replica.version && this.#inputs.includes(scope.call))) return this.#isWhole;
    replica.predict();
    const all = groups?.(scope, conditions) ?? [conditions];
    const covered = all.map((each) => holdsAll(replica, selectionOf(scope).table, each));
    const inputs = [replica.rowsVersion, scope.call, scope.parent?.list(), `${covered}`];
    if (inputs.some((input, at) => input !== this.#inputs[at])) {
      const found: Found = new Map();
      const results = all.map((each, at) => select(replica, scope, each, covered[at] as boolean, found));
      this.#isWhole = results.includes(undefined) ? undefined : !results.includes(false);
      this.#inputs = inputs;
      for (const [id, value] of this.#written) {
        if (this.#isWhole || confirmedRow(replica.state(table), id)) this.#written.delete(id);
        else if (value && scope.admits(value)) found.set(id, { state: "saving", value });
      }
      this.#borrow(found);
    }
    this.#version = replica.version;
    return this.#isWhole;
  }

  #borrow(found: Found): void {
    const scope = this.#scope;
    let isChanged = this.#version < 0;
    const borrow = (id: RowId, entry?: Entry<Row>) => {
      if (identical(scope.rows.get(id)?.confirmed, entry)) return;
      scope.borrow(id, entry);
      isChanged = true;
    };
    for (const id of scope.rows.keys()) if (!found.has(id)) borrow(id);
    for (const [id, entry] of found) borrow(id, entry);
    if (isChanged) this.#replica.borrowed(scope);
  }
}
