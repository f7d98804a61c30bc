// What one row looks like under the writes that the stream has not settled.
import { typeOf } from "./schema.js";
import { identical } from "./type.js";
export function unchanged(row, selected) {
    return { row, selected, state: undefined, held: undefined, attempt: row, failure: undefined };
}
export function advance(before, { intent, op }, selects) {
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
export function toEntry(prediction, selects) {
    const { row, selected, state, held, attempt, failure } = prediction;
    const value = selected ? row : held;
    if (failure && (value || selects(attempt))) {
        return { state: "failed", value: (attempt ?? value), base: row ?? null, failure };
    }
    if (!value)
        return undefined;
    return state === "pending" ? { state, value, filtered_out: !selected } : { state: "saving", value };
}
/** The test of whether Postgres stored something other than what `effects` make of `base`. */
export function expectation(base, effects) {
    const predicted = effects.reduce((row, { op }) => apply(op, row), base);
    // An accepted increment commutes with other people's, so a different sum is not a correction.
    const columns = effects.flatMap(({ intent, op }) => Object.keys(intent.kind === "request" ? { ...op.set, ...op.add, ...op.subtract } : (op.set ?? {})));
    return (stored) => predicted && columns.some((column) => !identical(predicted[column], stored[column])) ? predicted : undefined;
}
function apply(op, row) {
    if (op.verb === "insert")
        return op.set;
    if (!row || (op.guard && op.guard(row) !== true))
        return row;
    if (op.verb === "delete")
        return undefined;
    const next = { ...row, ...op.set };
    try {
        if (op.add)
            increment(next, op.table, op.add, 1);
        if (op.subtract)
            increment(next, op.table, op.subtract, -1);
    }
    catch {
        // The sum overflows, so Postgres will refuse it and leave the row as it is.
        return row;
    }
    return next;
}
function increment(row, table, amounts, sign) {
    for (const column in amounts) {
        const amount = amounts[column];
        if (row[column] != null)
            row[column] = amount === null ? null : typeOf(table, column).add?.(row[column], amount, sign);
    }
}
