// Sorted lists of entries that are never changed in place.
import { typeOf } from "./schema.js";
export function orderOf({ table, order }) {
    const terms = order.map(({ column, descending, nullsFirst }) => {
        const { compare } = typeOf(table, column);
        const [direction, nulls] = [descending ? -1 : 1, nullsFirst ? -1 : 1];
        return (left, right) => {
            const a = left.value[column];
            const b = right.value[column];
            return a == null || b == null ? nulls * (Number(a == null) - Number(b == null)) : direction * compare(a, b);
        };
    });
    return terms.reduceRight((rest, term) => (a, b) => term(a, b) || rest(a, b));
}
/** A copy of `list` with `edits` made. It compares only the edited entries, with those on a binary search's path. */
export function patch(list, edits, order) {
    const result = list.slice();
    const removed = [];
    const added = [];
    let last = -1;
    for (const [before, after] of edits) {
        // A bulk write tends to go through neighbouring rows.
        if (before)
            last = list[last + 1] === before ? last + 1 : locate(list, before, order);
        if (before && after && order(before, after) === 0)
            result[last] = after;
        else {
            if (before)
                removed.push(last);
            if (after)
                added.push(after);
        }
    }
    removed.sort((a, b) => a - b);
    let end = removed[0] ?? result.length;
    removed.forEach((at, index) => {
        for (let from = at + 1, stop = removed[index + 1] ?? list.length; from < stop;)
            result[end++] = result[from++];
    });
    result.length = end;
    for (const entry of added.sort(order))
        result.push(entry);
    // Filling from the back moves each entry once.
    for (let left = added.length; left > 0; left--) {
        const entry = added[left - 1];
        const at = lowerBound(result, end, entry, order);
        while (end > at)
            result[--end + left] = result[end];
        result[at + left - 1] = entry;
    }
    return result;
}
/** A prediction that changes a key can tie with another row, so the first match may not be the entry. */
function locate(list, entry, order) {
    return list.indexOf(entry, lowerBound(list, list.length, entry, order));
}
function lowerBound(list, length, entry, order) {
    let low = 0;
    for (let high = length; low < high;) {
        const middle = (low + high) >>> 1;
        if (order(list[middle], entry) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
