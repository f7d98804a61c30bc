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
export function expectation(base, effects) {
    let row = base;
    const columns = new Set();
    for (const effect of effects) {
        for (const column of decided(effect, row))
            if (!effect.op.table.unpredictable?.includes(column))
                columns.add(column);
        row = apply(effect.op, row);
    }
    return { row, columns };
}
export function isCorrected({ row, columns }, stored) {
    return row !== undefined && [...columns].some((column) => !identical(row[column], stored[column]));
}
function decided({ intent, op }, row) {
    const { conflict } = op;
    const { set = {}, add, subtract } = (row && conflict) || op;
    if (intent.kind === "request")
        return Object.keys({ ...set, ...add, ...subtract });
    // An accepted write merges with other people's: a sum with theirs, and an upsert with a row that was not held.
    const isCertain = (column) => row || !conflict || (!conflict.guard && identical(set[column], conflict.set?.[column]));
    return Object.keys(set).filter(isCertain);
}
export function apply(op, row) {
    const change = op.verb === "insert" ? row && op.conflict : op;
    if (!change)
        return op.set;
    if (!row || (change.guard && change.guard(row) !== true))
        return row;
    if (op.verb === "delete")
        return undefined;
    const next = { ...row, ...change.set };
    if (change.add)
        increment(next, op.table, change.add, 1);
    if (change.subtract)
        increment(next, op.table, change.subtract, -1);
    return next;
}
function increment(row, table, amounts, sign) {
    for (const column in amounts) {
        const amount = amounts[column];
        if (row[column] == null)
            continue;
        try {
            row[column] = amount === null ? null : typeOf(table, column).add?.(row[column], amount, sign);
        }
        catch {
            // The sum overflows here, but may not on the value that Postgres has by then, so the rest of the op stands.
        }
    }
}
