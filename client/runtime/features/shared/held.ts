// The rows that a client holds, as its writes leave them.

import type { Entry } from "../../api/states.js";
import type { Core } from "../../core/internals.js";
import { scopesOf } from "../../replica/replica.js";
import type { Row, RowId, Table } from "../../schema/schema.js";

/** What a row is if the writes that may still apply do, and those that were refused are left out. */
export function expected(entry: Entry<Row> | undefined): Row | undefined {
  if (entry?.state === "failed") return entry.base ?? undefined;
  return entry?.state === "pending" && entry.filtered_out ? undefined : entry?.value;
}

/** The function that finds a row of `table` in any query. */
export function finder(core: Core, table: Table): (id: RowId) => Row | undefined {
  const scopes = scopesOf(core.cache.replica, table, true);
  return (id) => {
    for (const scope of scopes) {
      const row = expected(scope.entry(id));
      if (row) return row;
    }
    return undefined;
  };
}

/** The row that says what an entry shows. A write that was refused leaves it as Postgres has it. */
export function shown(entry: Entry<Row>): Row {
  return entry.state === "failed" ? (entry.base ?? entry.value) : entry.value;
}
