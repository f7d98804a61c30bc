// An app's values on their way to and from the authority, with none of the client's own codecs.
import { hex } from "../text.js";
export function encode(value) {
    return JSON.stringify(value, (_, part) => {
        if (part instanceof Uint8Array)
            return `\\x${hex(part)}`;
        if (Object.is(part, -0))
            return "-0";
        return typeof part === "bigint" || (typeof part === "number" && !Number.isFinite(part)) ? String(part) : part;
    });
}
/** Takes the tags off the values that JSON has no form for. */
export function revive(row) {
    const revived = row;
    for (const name in row)
        if (typeof row[name] === "object")
            revived[name] = reviveValue(row[name]);
    return row;
}
function reviveValue(value) {
    if (typeof value !== "object" || !value)
        return value;
    if (Array.isArray(value))
        return value.map(reviveValue);
    const { bigint, float, bytes = "" } = value;
    if (bigint ?? float)
        return bigint ? BigInt(bigint) : Number(float);
    return Uint8Array.from(bytes.slice(2).match(/../g) ?? [], (digits) => Number.parseInt(digits, 16));
}
/** A cell that a prediction lacks counts as null. */
export function isSame(a, b) {
    if (Object.is(a ?? null, b ?? null))
        return true;
    if (typeof a !== "object" || typeof b !== "object" || !a || !b)
        return false;
    const [left, right] = [a, b];
    return left.length === right.length && Array.from(left).every((item, at) => isSame(item, right[at]));
}
/** The same for rows that are equal in these columns. Integers of two widths count as equal. */
export function keyOf(row, columns) {
    return columns.length === 1
        ? String(row[columns[0]])
        : JSON.stringify(columns.map((it) => String(row[it])));
}
