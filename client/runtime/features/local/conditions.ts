// What a query asks of a row, in a form in which two queries can be compared.

import type { Scope } from "../../replica/scope.js";
import { idOfKey } from "../../schema/call.js";
import { type Inputs, type Row, type RowId, type Selection, type Table, typeOf } from "../../schema/schema.js";
import { identityOf } from "../../values/type.js";

/** The values that a column may have, by `valueKey`. */
export type Values = ReadonlyMap<string | undefined, unknown>;

/** By column. Any other term has a name of its own, and the value null. */
export type Conditions = ReadonlyMap<string, Values>;

export const ONLY_NULL: Values = new Map([[undefined, null]]);
const ofScopes = new WeakMap<Scope, Conditions | undefined>();

/** A string that equal values share, also in columns of different widths. Null has none. */
export function valueKey(table: Table, column: string, value: unknown): string | undefined {
  return identityOf(typeOf(table, column), value)?.toString();
}

export function bindConditions({ table, conditions }: Selection, inputs: Inputs): Conditions | undefined {
  const spell = (_: string, value: unknown) =>
    typeof value === "number" || typeof value === "bigint" ? `${value}` : value;
  return conditions?.(inputs).reduce((all: Conditions, [subject, ...values]) => {
    if (typeof subject !== "string") return narrowed(all, JSON.stringify(subject, spell), ONLY_NULL);
    return narrowed(all, subject, values.length ? valuesOf(table, subject, values) : ONLY_NULL);
  }, new Map());
}

export function conditionsOf(scope: Scope): Conditions | undefined {
  if (!ofScopes.has(scope)) ofScopes.set(scope, bindConditions(selectionOf(scope), scope.inputs));
  return ofScopes.get(scope);
}

/** The rows that a scope is made from. */
export function selectionOf({ query }: Scope): Selection {
  return (query as { readonly counted?: Selection }).counted ?? query;
}

/** `conditions`, for the rows whose `column` equals `value`. */
export function withValue(conditions: Conditions, table: Table, column: string, value: unknown): Conditions {
  return narrowed(conditions, column, valuesOf(table, column, [value]));
}

/** Whether every row that meets `narrow` meets `wide`. */
export function implies(narrow: Conditions, wide: Conditions): boolean {
  for (const [subject, allowed] of wide) {
    const values = narrow.get(subject);
    if (!values) return false;
    for (const key of values.keys()) if (!allowed.has(key)) return false;
  }
  return true;
}

/** Whether a row has the values that the conditions list. */
export function hasValues(table: Table, conditions: Conditions, row: Row): boolean {
  for (const [column, values] of conditions) {
    if (Object.hasOwn(table.columns, column) && !values.has(valueKey(table, column, row[column]))) return false;
  }
  return true;
}

/** The rows of `table` whose keys are the values of `columns`, if the conditions list those. */
export function idsIn(conditions: Conditions, table: Table, columns = table.key): RowId[] | undefined {
  let keys: unknown[][] = [[]];
  for (const column of columns) {
    const values = conditions.get(column);
    if (!values) return undefined;
    keys = keys.flatMap((key) => Array.from(values.values(), (value) => [...key, value]));
  }
  return keys.map((key) => idOfKey(table, key));
}

function valuesOf(table: Table, column: string, given: readonly unknown[]): Values {
  const values = new Map(given.flat(Infinity).map((value) => [valueKey(table, column, value), value]));
  // Nothing equals null.
  values.delete(undefined);
  return values;
}

function narrowed(conditions: Conditions, subject: string, values: Values): Conditions {
  const before = conditions.get(subject);
  return new Map(conditions).set(subject, before ? new Map([...values].filter(([key]) => before.has(key))) : values);
}
