export function toJson(type, value) {
    return value !== null && type.write ? type.write(value) : JSON.stringify(value);
}
export function identityOf(type, value) {
    return type.identity && value != null ? type.identity(value) : value;
}
export function expected(what) {
    throw new RangeError(`expected ${what}`);
}
/** The order of JavaScript's own operators, which is Postgres's for integers, booleans and ASCII. */
export function natural(a, b) {
    return a < b ? -1 : a > b ? 1 : 0;
}
/** Whether two values, or two rows, are spelled the same. */
export function identical(a, b) {
    if (Object.is(a, b))
        return true;
    if (typeof a !== "object" || typeof b !== "object" || !a || !b)
        return false;
    for (const key in a)
        if (!identical(a[key], b[key]))
            return false;
    return Object.keys(a).length === Object.keys(b).length;
}
