// The rows that have some value in a column, as the writes leave them, where the client is sure to have them all.

import type { Core } from "../../core/internals.js";
import type { Row, Table } from "../../schema/schema.js";
import { type Conditions, ONLY_NULL, withValue } from "../local/conditions.js";
import { holdsAll } from "../local/coverage.js";
import { findHeld } from "../local/lookup.js";
import { pendingRows } from "./pending.js";

/** Gives the rows of a table that have `value` in `column`, or undefined if some may be missing. */
export type Rows = (column: string, value: unknown) => readonly Row[] | undefined;

/** Those whose column `trash` is set may be missing. Each list is the same array whenever it is asked for. */
export function completeRows({ cache: { replica } }: Core, table: Table, trash: string | undefined): Rows {
  const kept: Conditions = new Map(trash === undefined ? [] : [[trash, ONLY_NULL]]);
  const pending = new Map(pendingRows(replica.state(table)).map(({ id, after }) => [id, after]));
  const written = new Map<string, Map<string, Row[]>>();
  const known = new Map<string, readonly Row[] | undefined>();

  function find(column: string, value: unknown): readonly Row[] | undefined {
    const conditions = withValue(kept, table, column, value);
    if (!holdsAll(replica, table, conditions)) return undefined;
    if (!written.has(column))
      written.set(
        column,
        groupBy(
          [...pending.values()].filter((row) => !!row),
          column,
        ),
      );
    const held = [...findHeld(replica, table, conditions)].flatMap(([id, { value }]) =>
      pending.has(id) ? [] : [value],
    );
    return held.concat(written.get(column)?.get(`${value}`) ?? []);
  }

  return (column, value) => {
    const key = `${column} ${value}`;
    if (!known.has(key)) known.set(key, find(column, value));
    return known.get(key);
  };
}

export function groupBy(rows: readonly Row[], column: string): Map<string, Row[]> {
  const groups = new Map<string, Row[]>();
  for (const row of rows) {
    if (row[column] != null && !groups.get(`${row[column]}`)?.push(row)) groups.set(`${row[column]}`, [row]);
  }
  return groups;
}
