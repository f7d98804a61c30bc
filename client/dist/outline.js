// Folds the entries of a query into an ordered tree.
import { shown } from "./held.js";
import { identifier, typeOf } from "./schema.js";
import { parentOf } from "./tree-advice.js";
/** The fold, which remembers its last answer so as to give unchanged nodes again. Nothing in it recurses. */
export function outliner(table, tree) {
    const [idOf, parentId, order] = [identifier(table), parentOf(table, tree), orderOf(table, tree)];
    let known = new Map();
    let roots = [];
    return (entries) => {
        const places = new Map();
        for (const entry of entries) {
            const id = idOf(entry.value);
            places.set(id, { id, entry, children: [], parent: undefined, seenFrom: undefined });
        }
        for (const place of places.values())
            place.parent = places.get(parentId(shown(place.entry)));
        for (const place of places.values())
            breakCycle(place);
        const top = [];
        for (const place of places.values())
            (place.parent?.children ?? top).push(place);
        const downwards = [...top];
        for (const { children } of downwards)
            for (const child of children)
                downwards.push(child);
        const made = new Map();
        const nodes = (siblings, before) => {
            const list = siblings.sort(order).map(({ id }) => made.get(id));
            return before?.length === list.length && list.every((node, at) => node === before[at]) ? before : list;
        };
        for (const { id, entry, parent, children: below } of downwards.reverse()) {
            const old = known.get(id);
            const children = nodes(below, old?.children);
            const is_detached = !parent && shown(entry)[tree.parent] != null;
            const isSame = old?.entry === entry && old.children === children && old.is_detached === is_detached;
            made.set(id, isSame ? old : { key: entry.value[table.key[0]], entry, children, is_detached });
        }
        known = made;
        roots = nodes(top, roots);
        return roots;
    };
}
function orderOf(table, tree) {
    const columns = tree.sort === undefined ? [] : [tree.sort, ...table.key];
    return (a, b) => {
        for (const column of columns) {
            const [left, right] = [shown(a.entry)[column], shown(b.entry)[column]];
            const isNull = left == null || right == null;
            const order = isNull ? Number(left == null) - Number(right == null) : typeOf(table, column).compare(left, right);
            if (order)
                return order;
        }
        return 0;
    };
}
/** If the way up from `start` ends in a cycle, detaches one row of that: a predicted one, since a guess closed it. */
function breakCycle(start) {
    let place = start;
    for (; place && !place.seenFrom; place = place.parent)
        place.seenFrom = start;
    if (place?.seenFrom !== start)
        return;
    const cycle = [place];
    for (let next = place.parent; next !== place; next = next.parent)
        cycle.push(next);
    const inState = (state) => cycle.find(({ entry }) => entry.state === state);
    (inState("pending") ?? inState("saving") ?? place).parent = undefined;
}
