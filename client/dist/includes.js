// Puts included rows on the entries that their foreign keys tie them to.
import { idOfKey } from "./call.js";
import { identifier, typeOf } from "./schema.js";
import { identityOf } from "./type.js";
const NONE = [];
export function includes(table, steps) {
    return { steps, joiner: (scopes, replica) => joiner(table, undefined, { steps, scopes, replica }) };
}
/** The function that gives each of some entries its rows of the steps after `position`. */
function joiner(table, position, sources) {
    const ties = sources.steps.flatMap((step, at) => {
        if (step.parent !== position)
            return [];
        const scope = sources.scopes[at];
        const rows = borrower(step, scope, sources.replica);
        const join = joiner(step.query.table, at, sources);
        const group = grouper(step, scope);
        return [{ ...step, keyOf: tieKey(table, step, 0), groups: (parents) => group(join(rows(parents))) }];
    });
    const made = new WeakMap();
    let last = { inputs: [], list: NONE };
    return (entries) => {
        if (!ties.length)
            return entries;
        const groups = ties.map((tie) => tie.groups(entries));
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
/**
 * The function that gives a step's entries. The server has not sent a row that only a prediction points to, so that
 * is borrowed from any other query that holds it.
 */
function borrower({ on, many, query }, scope, replica) {
    const { table } = query;
    const pointers = table.key.flatMap((column) => on.find(([, here]) => here === column)?.[0] ?? []);
    if (many || pointers.length < table.key.length)
        return () => scope.list();
    const idOfTarget = ({ value }) => idOfKey(table, pointers.map((column) => value[column]));
    let wanted = { parents: NONE, ids: [] };
    let last = { inputs: [], list: NONE };
    function borrow(id) {
        for (const other of scope.entry(id) ? [] : replica.scopesOf(table)) {
            const entry = other.entry(id);
            if (entry && !(entry.state === "pending" && entry.filtered_out) && scope.selects(entry.value))
                return [entry];
        }
        return NONE;
    }
    return (parents) => {
        if (parents !== wanted.parents) {
            wanted = { parents, ids: [...new Set(parents.filter(({ state }) => state !== "confirmed").map(idOfTarget))] };
        }
        const [own, borrowed] = [scope.list(), wanted.ids.flatMap(borrow)];
        const inputs = [own, ...borrowed];
        if (!sameItems(inputs, last.inputs))
            last = { inputs, list: borrowed.length ? own.concat(borrowed) : own };
        return last.list;
    };
}
/** The function that groups a step's entries by the key that ties them. A group is the same array until it changes. */
function grouper(step, scope) {
    const keyOf = tieKey(step.query.table, step, 1);
    const idOf = identifier(step.query.table);
    const leaving = new WeakMap();
    let grouped;
    let groups = new Map();
    return (entries) => {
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
