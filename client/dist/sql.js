// What generated code calls: the types, and SQL's operators with their three truth values.
import { expected, natural } from "./type.js";
export { array } from "./array.js";
export { date, time, timestamp, timestamptz } from "./datetime.js";
export { json } from "./json.js";
export { bigint, double, integer, real, smallint, widen } from "./numbers.js";
export { decimal, numeric } from "./numeric.js";
export { bytea, enumeration, text, uuid, varchar } from "./text.js";
export const boolean = {
    parse: (input) => (typeof input === "boolean" ? input : expected("a boolean")),
    compare: natural,
};
export const eq = /* @__PURE__ */ comparison((order) => order === 0);
export const ne = /* @__PURE__ */ comparison((order) => order !== 0);
export const lt = /* @__PURE__ */ comparison((order) => order < 0);
export const le = /* @__PURE__ */ comparison((order) => order <= 0);
export const gt = /* @__PURE__ */ comparison((order) => order > 0);
export const ge = /* @__PURE__ */ comparison((order) => order >= 0);
export function anyOf(type, needle, items) {
    if (!Array.isArray(items))
        return eq(type, needle, items);
    const answers = items.map((item) => anyOf(type, needle, item));
    return settle(true, answers);
}
/** A predicted row lacks the columns that the server fills, and they read as null. */
export function isNull(value) {
    return value == null;
}
export function not(truth) {
    return truth == null ? null : !truth;
}
export function and(...terms) {
    return settle(false, terms);
}
export function or(...terms) {
    return settle(true, terms);
}
export function rank(label, labels) {
    return labels.includes(label) ? labels.indexOf(label) : null;
}
/** The user's id as another type, or null if it is not one. */
export function fromText(type, text) {
    try {
        return type.parse(type.add && /^-?\d+$/.test(text ?? "") ? BigInt(text) : text);
    }
    catch {
        return null;
    }
}
function comparison(holds) {
    return (type, a, b) => (a == null || b == null ? null : holds(type.compare(a, b)));
}
function settle(decisive, terms) {
    return terms.includes(decisive) ? decisive : terms.some(isNull) ? null : !decisive;
}
