// The rows of a document's table of edits, in the order of their versions.
import { fromJson, inTurn } from "./op.js";
import { BLANK } from "./pen.js";
const parsed = new WeakMap();
export function opIn(edit) {
    const op = parsed.get(edit) ?? fromJson(JSON.parse(edit.op));
    parsed.set(edit, op);
    return op;
}
export function headOf(edits) {
    const { rev, id } = edits.at(-1)?.value ?? BLANK;
    return { rev, id };
}
export function documentOf(edits) {
    return inTurn(edits.map(({ value }) => opIn(value)));
}
/**
 * The edits after a version. They are `missing` if the list begins later, and the version is `unknown` if the list
 * ends before it or has another in its place. Without an id, any version of that number will do.
 */
export function after(edits, { rev, id }) {
    const index = edits.length - 1 - (headOf(edits).rev - rev);
    if (index >= edits.length)
        return "unknown";
    const [own, next] = [edits[index]?.value, edits[index + 1]?.value];
    if (index < -1 || (next && (next.is_whole || next.rev !== rev + 1)))
        return "missing";
    if (own && id !== undefined && own.id !== id)
        return "unknown";
    return edits.slice(index + 1).map(({ value }) => value);
}
