// What one row looks like under the writes that the stream has not settled.

import type { Write } from "../api/client.js";
import type { Entry, Failure } from "../api/states.js";
import { type BoundOp, type Op, type Row, type Table, typeOf } from "../schema/schema.js";
import { identical } from "../values/type.js";

/** A write, as far as rows are concerned. */
export interface Intent {
  readonly kind: Write["kind"];
  readonly ops: readonly BoundOp[];
  readonly failure?: Failure;
}

export interface Effect {
  readonly intent: Intent;
  readonly op: Op;
}

/** One row in one query, after some effects. */
export interface Prediction {
  /** The row after the writes that may still apply, and whether the query selects it. */
  readonly row: Row | undefined;
  readonly selected: boolean;
  readonly state: "saving" | "pending" | undefined;
  /** The row that stays on screen because only a request says that it has left. */
  readonly held: Row | undefined;
  /** The row as it would be had the refused writes applied too. */
  readonly attempt: Row | undefined;
  readonly failure: Failure | undefined;
}

/** The `conflict` of an insert that is a guess at a row which no query holds, and no change. */
export const ASSUMED = {};

export type Selects = (row: Row | undefined) => boolean;

export function unchanged(row: Row | undefined, selected: boolean): Prediction {
  return { row, selected, state: undefined, held: undefined, attempt: row, failure: undefined };
}

export function advance(before: Prediction, { intent, op }: Effect, selects: Selects): Prediction {
  if (intent.failure)
    return { ...before, attempt: apply(op, before.attempt) ?? before.attempt, failure: intent.failure };
  const row = apply(op, before.row);
  const selected = row === before.row ? before.selected : selects(row);
  const isRequest = intent.kind === "request";
  const stays = isRequest ? before.selected || before.held : before.held && op.verb !== "delete";
  return {
    row,
    selected,
    state: isRequest ? "pending" : (before.state ?? "saving"),
    held: stays && !selected ? (row ?? before.row ?? before.held) : undefined,
    attempt: before.failure ? apply(op, before.attempt) : row,
    failure: before.failure,
  };
}

export function toEntry(prediction: Prediction, selects: Selects): Entry<Row> | undefined {
  const { row, selected, state, held, attempt, failure } = prediction;
  const value = selected ? row : held;
  if (failure && (value || selects(attempt))) {
    return { state: "failed", value: (attempt ?? value) as Row, base: row ?? null, failure };
  }
  if (!value) return undefined;
  return state === "pending" ? { state, value, filtered_out: !selected } : { state: "saving", value };
}

/** What some writes make of a row, to be held against what Postgres stored. */
export interface Expectation {
  readonly row: Row | undefined;
  /** The columns that the writes decide. The others may have been changed by someone else. */
  readonly columns: ReadonlySet<string>;
}

export function expectation(base: Row | undefined, effects: readonly Effect[]): Expectation {
  let row = base;
  const columns = new Set<string>();
  for (const effect of effects) {
    for (const column of decided(effect, row))
      if (!effect.op.table.unpredictable?.includes(column)) columns.add(column);
    row = apply(effect.op, row);
  }
  return { row, columns };
}

export function isCorrected({ row, columns }: Expectation, stored: Row): boolean {
  return row !== undefined && [...columns].some((column) => !identical(row[column], stored[column]));
}

function decided({ intent, op }: Effect, row: Row | undefined): string[] {
  const { conflict } = op;
  const { set = {}, add, subtract } = (row && conflict) || op;
  if (intent.kind === "request") return Object.keys({ ...set, ...add, ...subtract });
  // An accepted write merges with other people's: a sum with theirs, and an upsert with a row that was not held.
  const isCertain = (column: string) =>
    row || !conflict || (!conflict.guard && identical(set[column], conflict.set?.[column]));
  return Object.keys(set).filter(isCertain);
}

export function apply(op: Op, row: Row | undefined): Row | undefined {
  const change = op.verb === "insert" ? row && op.conflict : op;
  if (!change) return op.set;
  if (!row || (change.guard && change.guard(row) !== true)) return row;
  if (op.verb === "delete") return undefined;
  const next = { ...row, ...change.set };
  if (change.add) increment(next, op.table, change.add, 1);
  if (change.subtract) increment(next, op.table, change.subtract, -1);
  return next;
}

function increment(row: Record<string, unknown>, table: Table, amounts: Row, sign: 1 | -1): void {
  for (const column in amounts) {
    const amount = amounts[column];
    if (row[column] == null) continue;
    try {
      row[column] = amount === null ? null : typeOf(table, column).add?.(row[column], amount, sign);
    } catch {
      // The sum overflows here, but may not on the value that Postgres has by then, so the rest of the op stands.
    }
  }
}
