// Puts included rows on the entries that their foreign keys tie them to.
import { identifier, typeOf } from "./schema.js";
import { identityOf } from "./type.js";
const NONE = Object.freeze([]);
export function includes(table, steps) {
    return { steps, joiner: (scopes) => joiner(table, undefined, steps, scopes) };
}
/** The function that gives each of some entries its rows of the steps after `position`. */
function joiner(table, position, steps, scopes) {
    const ties = steps.flatMap((step, at) => {
        if (step.parent !== position)
            return [];
        const join = joiner(step.query.table, at, steps, scopes);
        const keyOf = tieKey(table, step, 0);
        return [{ ...step, keyOf, groups: grouper(step, scopes[at], join) }];
    });
    const made = new WeakMap();
    let last = { inputs: [], list: NONE };
    return (entries) => {
        if (!ties.length)
            return entries;
        const groups = ties.map((tie) => tie.groups());
        const inputs = [entries, ...groups];
        if (sameItems(inputs, last.inputs))
            return last.list;
        const list = entries.map((entry) => {
            const found = ties.map(({ name, many, keyOf }, at) => {
                const group = groups[at]?.get(keyOf(entry.value)) ?? NONE;
                return [name, many ? group : (group[0] ?? null)];
            });
            const before = made.get(entry);
            if (before && found.every(([name, rows]) => before.included[name] === rows))
                return before;
            const joined = { ...entry, included: Object.fromEntries(found) };
            made.set(entry, joined);
            return joined;
        });
        last = { inputs, list: sameItems(list, last.list) ? last.list : list };
        return last.list;
    };
}
/** The function that gives a step's entries by the key that ties them. A group is the same array until it changes. */
function grouper(step, scope, join) {
    const keyOf = tieKey(step.query.table, step, 1);
    const idOf = identifier(step.query.table);
    const leaving = new WeakMap();
    let grouped;
    let groups = new Map();
    return () => {
        const entries = join(scope.list());
        if (entries === grouped)
            return groups;
        const before = groups;
        grouped = entries;
        groups = new Map();
        const add = (key, entry) => {
            if (key !== undefined && !groups.get(key)?.push(entry))
                groups.set(key, [entry]);
        };
        for (const entry of entries) {
            const key = keyOf(entry.value);
            add(key, entry);
            // Nothing vanishes on a guess, so a row that a request moves also stays with the parent that it has.
            const confirmed = (entry.state === "pending" || entry.state === "failed") && scope.confirmed(idOf(entry.value));
            if (!confirmed || keyOf(confirmed) === key)
                continue;
            if (entry.state === "pending" && !leaving.has(entry))
                leaving.set(entry, { ...entry, filtered_out: true });
            add(keyOf(confirmed), leaving.get(entry) ?? entry);
        }
        for (const [key, group] of groups) {
            const old = before.get(key);
            if (old && sameItems(old, group))
                groups.set(key, old);
        }
        return groups;
    };
}
/** What a row of `table` is tied by, on one side of a step. The sides may differ in width, and a null ties nothing. */
function tieKey(table, { on }, side) {
    const columns = on.map((pair) => pair[side]);
    return (row) => {
        if (columns.some((column) => row[column] == null))
            return undefined;
        const parts = columns.map((column) => String(identityOf(typeOf(table, column), row[column])));
        return parts.length === 1 ? parts[0] : JSON.stringify(parts);
    };
}
function sameItems(a, b) {
    return a.length === b.length && a.every((item, at) => item === b[at]);
}
