// Sorted lists of entries. A list that has been handed out is never changed.
import { typeOf } from "./schema.js";
/** A float holds 53 bits: 31 for an estimate, and these for an index. */
const INDEX_RANGE = 2 ** 22;
const ESTIMATE_RANGE = 2 ** 31 - 1;
/** Up to this many moves, the engine's own `splice` beats a pass over the list. */
const FEW = 4;
/** Up to this many rows are compared in full. */
const SHORT = 8;
export function orderOf({ table, order }) {
    const terms = order.map(({ column, descending, nullsFirst }) => {
        const { compare, estimate, depths } = typeOf(table, column);
        const [direction, nulls] = [descending ? -1 : 1, nullsFirst ? -1 : 1];
        return {
            compare(left, right) {
                const a = left.value[column];
                const b = right.value[column];
                if (a === b)
                    return 0;
                return a == null || b == null ? nulls * (Number(a == null) - Number(b == null)) : direction * compare(a, b);
            },
            estimate: estimate &&
                (({ value }, depth) => (value[column] == null ? nulls / 0 : direction * estimate(value[column], depth))),
            depths,
        };
    });
    return terms.reduceRight((rest, term) => ({ ...term, compare: (a, b) => term.compare(a, b) || rest.compare(a, b) }));
}
/** Lists every place. Rows are sorted as plain numbers, and compared in full only where those tie. */
export function sort(all, { compare, estimate, depths = 1 }) {
    const list = [];
    const append = (place) => {
        place.at = list.push(place.listed) - 1;
    };
    function arrange(places, depth) {
        const isWorthIt = estimate && depth < depths && places.length > SHORT && places.length <= INDEX_RANGE;
        const keys = isWorthIt && sortedKeys(places, (item) => estimate(item, depth));
        if (!keys) {
            places.sort((a, b) => compare(a.listed, b.listed)).forEach(append);
            return;
        }
        const level = (at) => Math.floor(keys[at] / INDEX_RANGE);
        const placeAt = (at) => places[keys[at] - level(at) * INDEX_RANGE];
        for (let at = 0; at < keys.length; at++) {
            const first = at;
            while (at + 1 < keys.length && level(at + 1) === level(at))
                at++;
            if (at === first)
                append(placeAt(at));
            else {
                const tied = [];
                for (let each = first; each <= at; each++)
                    tied.push(placeAt(each));
                arrange(tied, depth + 1);
            }
        }
    }
    // Rows are often stored in the order in which they are shown. Any other order fails this within a few rows.
    if (all.every(({ listed }, at) => !at || compare(all[at - 1]?.listed, listed) < 0))
        all.forEach(append);
    else
        arrange([...all], 0);
    return list;
}
/** For each place, its estimate scaled to a whole number, above its index. There are none if all are zero. */
function sortedKeys(places, estimate) {
    const keys = new Float64Array(places.length);
    let low = Number.MAX_VALUE;
    let high = -Number.MAX_VALUE;
    for (let at = 0; at < keys.length; at++) {
        const key = estimate(places[at]?.listed);
        keys[at] = key;
        if (key < low && Number.isFinite(key))
            low = key;
        if (key > high && Number.isFinite(key))
            high = key;
    }
    if (low === 0 && high === 0)
        return undefined;
    for (let at = 0; at < keys.length; at++) {
        const share = Math.min(1, Math.max(0, (keys[at] - low) / (high - low))) || 0;
        keys[at] = Math.floor(share * ESTIMATE_RANGE) * INDEX_RANGE + at;
    }
    return keys.sort();
}
/**
 * `list` with what `next` gives for each of `places`. It compares only those, and what a binary search passes.
 * It is called for a `copy` of the list only if something has changed.
 */
export function patch(list, places, next, { compare }, copy = () => list.slice()) {
    let result;
    const removed = [];
    const added = [];
    for (const place of places) {
        const before = place.listed;
        const after = next(place);
        if (after === before)
            continue;
        result ??= copy();
        place.listed = after;
        // A prediction that changes a key can tie with another row, so the first match may not be the entry.
        if (before && list[place.at] !== before)
            place.at = list.indexOf(before, search(list, list.length, before, compare));
        if (before && after && compare(before, after) === 0)
            result[place.at] = after;
        else {
            if (before)
                removed.push(place.at);
            if (after)
                added.push(after);
        }
    }
    if (!result)
        return list;
    remove(result, removed);
    insert(result, added, compare);
    return result;
}
function remove(list, positions) {
    positions.sort((a, b) => b - a);
    if (positions.length <= FEW) {
        for (const at of positions)
            list.splice(at, 1);
        return;
    }
    let end = positions.at(-1);
    for (let from = end; from < list.length; from++) {
        if (from === positions.at(-1))
            positions.pop();
        else
            list[end++] = list[from];
    }
    list.length = end;
}
function insert(list, entries, compare) {
    if (entries.length <= FEW) {
        for (const entry of entries)
            list.splice(search(list, list.length, entry, compare), 0, entry);
        return;
    }
    let end = list.length;
    for (const entry of entries.sort(compare))
        list.push(entry);
    // Filling from the back moves each entry once.
    for (let left = entries.length; left > 0; left--) {
        const entry = entries[left - 1];
        const at = search(list, end, entry, compare);
        while (end > at)
            list[--end + left] = list[end];
        list[at + left - 1] = entry;
    }
}
/** The first position before `end` that is not below `entry`. */
function search(list, end, entry, compare) {
    let low = 0;
    for (let high = end; low < high;) {
        const middle = (low + high) >>> 1;
        if (compare(list[middle], entry) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
