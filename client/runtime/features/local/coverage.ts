// Tells when the client is sure to hold every row that meets some conditions.

import { confirmedRow, type Replica } from "../../replica/replica.js";
import type { Scope } from "../../replica/scope.js";
import type { Query, RowId, Table } from "../../schema/schema.js";
import { type Conditions, conditionsOf, idsIn, implies } from "./conditions.js";

/** A query that has fewer rows than its conditions allow. */
export interface CoveringQuery extends Query {
  /** For a step of a query's includes: whether the server sends it the rows under the parent in `conditions`. */
  readonly serves?: (scope: Scope, conditions: Conditions) => boolean;
  /** For a limit: whether the server may have more of those rows than it has sent. */
  readonly isFull?: (scope: Scope, conditions: Conditions) => boolean;
}

export function holdsAll(replica: Replica, table: Table, conditions: Conditions): boolean {
  const scopes = [...replica.state(table).scopes];
  const isHeld = (id: RowId) => confirmedRow(replica.state(table), id) || scopes.some((scope) => scope.lend?.(id));
  const isWhole = (scope: Scope) =>
    covers(scope, conditions) && !(scope.query as CoveringQuery).isFull?.(scope, conditions);
  const hasNewParent = ([parent, columns]: readonly [Table, readonly string[]]) =>
    idsIn(conditions, parent, columns)?.every((id) => isBeingCreated(replica, parent, id));
  if (idsIn(conditions, table)?.every((id) => isHeld(id) || isBeingCreated(replica, table, id))) return true;
  if (scopes.some(isWhole) || table.references?.().some(hasNewParent)) return true;
  // Each value of a list may have another proof. An empty list needs none.
  const [column, values] = [...conditions].find(([, { size }]) => size !== 1) ?? [];
  const isProved = (value: readonly [string | undefined, unknown]) =>
    holdsAll(replica, table, new Map(conditions).set(column as string, new Map([value])));
  return !!values && [...values].every(isProved);
}

/** Whether `scope` has all the rows that meet `conditions`, up to its limit. */
export function covers(scope: Scope, conditions: Conditions): boolean {
  const own = scope.decoder && !scope.isPartial && conditionsOf(scope);
  return !!own && implies(conditions, own) && (scope.query as CoveringQuery).serves?.(scope, conditions) !== false;
}

/** No stored row points to one that Postgres does not have yet. */
function isBeingCreated(replica: Replica, table: Table, id: RowId): boolean {
  const state = replica.state(table);
  const first = state.effects.get(id)?.find(({ intent }) => !intent.failure)?.op;
  return first?.verb === "insert" && !first.conflict && !confirmedRow(state, id);
}
