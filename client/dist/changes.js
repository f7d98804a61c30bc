/** In a patch, gives a column this value. */
export function set(value) {
    return { set: value };
}
/** In a patch, adds to whatever the column holds when the write applies. */
export function inc(amount) {
    return { inc: amount };
}
