// Tells when a query is sure to hold every row that has some value in a column.

import type { Core } from "../../core/internals.js";
import { scopesOf } from "../../replica/replica.js";
import type { Scope } from "../../replica/scope.js";
import { identifier, type Query, type Row, type Table } from "../../schema/schema.js";
import { expected } from "./held.js";

/** A query that selects by one column at most, but for the trash. */
export interface Cover {
  readonly query: Query;
  /** With none, it selects every row. */
  readonly column?: string;
  /** The argument that has the column's value, or an array of them. */
  readonly param?: string;
  /** For an included step: the query before it, and the column there that has the values. */
  readonly parent?: readonly [Query, string];
}

/** Gives the rows of a table that have `value` in `column`, or undefined if some may be missing. */
export type Rows = (column: string, value: unknown) => readonly Row[] | undefined;

export function completeRows(core: Core, table: Table, covers: readonly Cover[]): Rows {
  const holders = scopesOf(core.cache.replica, table).flatMap((scope) => {
    const cover = covers.find(({ query }) => query === scope.query);
    return cover ? [{ column: cover.column, values: valuesOf(core, cover, scope), rows: grouper(scope) }] : [];
  });
  return (column, value) => {
    const holder = holders.find((it) => it.column === undefined || (it.column === column && it.values.has(`${value}`)));
    return holder?.rows(column, value);
  };
}

function valuesOf(core: Core, { param, parent }: Cover, { call }: Scope): Set<string> {
  if (!parent) return new Set([param === undefined ? [] : call.args[param]].flat().map(String));
  const [query, column] = parent;
  const [scopes, idOf] = [scopesOf(core.cache.replica, query.table), identifier(query.table)];
  const own = scopes.find((scope) => scope.query === query && scope.call.args === call.args);
  // The server includes nothing for a row that only a prediction brings into the query, unless that row is new.
  const isServed = (id: unknown) => own?.confirmed(id) || scopes.every((scope) => !scope.confirmed(id));
  return new Set(own?.list().flatMap(({ value }) => (isServed(idOf(value)) ? `${value[column]}` : [])));
}

function grouper(scope: Scope): (column: string, value: unknown) => readonly Row[] {
  const columns = new Map<string, Map<string, Row[]>>();
  return (column, value) => {
    if (!columns.has(column))
      columns.set(
        column,
        groupBy(
          scope.list().flatMap<Row>((it) => expected(it) ?? []),
          column,
        ),
      );
    return columns.get(column)?.get(`${value}`) ?? [];
  };
}

export function groupBy(rows: readonly Row[], column: string): Map<string, Row[]> {
  const groups = new Map<string, Row[]>();
  for (const row of rows) {
    if (row[column] != null && !groups.get(`${row[column]}`)?.push(row)) groups.set(`${row[column]}`, [row]);
  }
  return groups;
}
