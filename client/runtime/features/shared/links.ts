// Which rows a step of a query's includes has, and which it needs, by the rows of the step before.

import type { Entry } from "../../api/states.js";
import type { Scope } from "../../replica/scope.js";
import type { Query, Row } from "../../schema/schema.js";
import type { LocalQuery } from "../local/answer.js";
import { type Conditions, valueKey, withValue } from "../local/conditions.js";
import type { CoveringQuery } from "../local/coverage.js";
import { findIn } from "../local/lookup.js";

export interface LinkedQuery extends LocalQuery, CoveringQuery {
  /** Each column of the earlier row, with the column here that equals it. */
  readonly on?: readonly (readonly [string, string])[];
  /** For a limit: whether a confirmed row is past it. The rows under such a row may not have come. */
  readonly isSpare?: (scope: Scope, row: Row) => boolean;
  /** For a limit: the entries that may be within it. */
  readonly shown?: (scope: Scope) => readonly Entry<Row>[];
}

export function linked(query: Query, on: NonNullable<LinkedQuery["on"]>): LinkedQuery {
  const { table } = query;

  function serves({ parent }: Scope, conditions: Conditions): boolean {
    const earlier = parent as Scope;
    const { serves, isSpare } = earlier.query as LinkedQuery;
    let ofParent: Conditions = new Map();
    for (const [there, here] of on) {
      const values = conditions.get(here);
      if (values?.size !== 1) return false;
      ofParent = withValue(ofParent, earlier.query.table, there, [...values.values()]);
    }
    const isServed = ({ value }: Entry<Row>) =>
      !isSpare?.(earlier, value) && serves?.(earlier, groupOf(earlier, value)) !== false;
    return [...findIn(earlier, ofParent).values()].some(isServed);
  }

  function groups({ parent }: Scope, conditions: Conditions): Conditions[] {
    const earlier = parent as Scope;
    const byKey = new Map<string, Conditions>();
    for (const { value } of (earlier.query as LinkedQuery).shown?.(earlier) ?? earlier.list()) {
      const key = JSON.stringify(on.map(([there]) => valueKey(earlier.query.table, there, value[there])));
      if (byKey.has(key)) continue;
      byKey.set(
        key,
        on.reduce((all, [there, here]) => withValue(all, table, here, value[there]), conditions),
      );
    }
    return [...byKey.values()];
  }

  return { ...query, on, serves, groups };
}

/** The conditions of the rows that have the same parent as `row`. */
export function groupOf({ query }: Scope, row: Row): Conditions {
  const { on = [], table } = query as LinkedQuery;
  return on.reduce((all: Conditions, [, here]) => withValue(all, table, here, row[here]), new Map());
}
