// What one row looks like under the writes that the stream has not settled.

import type { BoundOp } from "./call.js";
import { type Op, type Row, type Table, typeOf } from "./schema.js";
import type { Entry, Failure } from "./states.js";
import { identical } from "./type.js";

/** A write, as far as rows are concerned. */
export interface Intent {
  readonly kind: "accepted" | "request";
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

/** The test of whether Postgres stored something other than what `effects` make of `base`. */
export function expectation(base: Row | undefined, effects: readonly Effect[]): (stored: Row) => Row | undefined {
  const predicted = effects.reduce((row, { op }) => apply(op, row), base);
  // An accepted increment commutes with other people's, so a different sum is not a correction.
  const columns = effects.flatMap(({ intent, op }) =>
    Object.keys(intent.kind === "request" ? { ...op.set, ...op.add, ...op.subtract } : (op.set ?? {})),
  );
  return (stored) =>
    predicted && columns.some((column) => !identical(predicted[column], stored[column])) ? predicted : undefined;
}

function apply(op: Op, row: Row | undefined): Row | undefined {
  if (op.verb === "insert") return op.set;
  if (!row || (op.guard && op.guard(row) !== true)) return row;
  if (op.verb === "delete") return undefined;
  const next = { ...row, ...op.set };
  try {
    if (op.add) increment(next, op.table, op.add, 1);
    if (op.subtract) increment(next, op.table, op.subtract, -1);
  } catch {
    // The sum overflows, so Postgres will refuse it and leave the row as it is.
    return row;
  }
  return next;
}

function increment(row: Record<string, unknown>, table: Table, amounts: Row, sign: 1 | -1): void {
  for (const column in amounts) {
    const amount = amounts[column];
    if (row[column] != null)
      row[column] = amount === null ? null : typeOf(table, column).add?.(row[column], amount, sign);
  }
}
