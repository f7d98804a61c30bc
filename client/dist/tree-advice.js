// Tells at the call what Postgres will say of a write to a tree, as far as the held rows show.
import { idOfKey } from "./call.js";
import { finder } from "./held.js";
import { InvalidArgument } from "./states.js";
/** `table` with the advice of its tree. */
export function tree(table, hierarchy) {
    const advised = {
        ...table,
        advise(core, name, all, mutation) {
            const ops = all.filter((op) => op.table === advised);
            const flaw = flawOf(core, advised, hierarchy, ops);
            if (flaw) {
                const trouble = flaw === "cycle" ? "a cycle" : "a parent in another scope";
                throw new InvalidArgument(`${name}: the tree would have ${trouble}`, flaw);
            }
            return mutation.rooted === advised && isRooted(advised, hierarchy, ops) ? "accepted" : undefined;
        },
    };
    return advised;
}
/** The function that tells which row is a row's parent. */
export function parentOf(table, { parent }) {
    const idOf = (key) => (typeof key === "string" ? key : idOfKey(table, [key]));
    return (row) => (row[parent] == null ? undefined : idOf(row[parent]));
}
export function flawOf(core, table, tree, ops) {
    const { parent, scope } = tree;
    const [held, parentId] = [finder(core, table), parentOf(table, tree)];
    const written = new Map();
    const find = (id) => (written.has(id) ? written.get(id) : held(id));
    const moved = new Set();
    for (const op of ops) {
        const row = find(op.id);
        const { set = {}, guard } = (row && op.conflict) || op;
        if (guard && (!row || guard(row) !== true))
            continue;
        written.set(op.id, op.verb === "delete" ? undefined : { ...row, ...set });
        if (Object.hasOwn(set, parent) || (scope !== undefined && Object.hasOwn(set, scope)))
            moved.add(op.id);
    }
    /** For each row that a walk has passed, where that walk began. */
    const passed = new Map();
    for (const start of moved) {
        const row = find(start);
        const scopes = row && scope !== undefined ? [row[scope], find(parentId(row))?.[scope]] : [];
        if (!scopes.includes(undefined) && scopes[0] !== scopes[1])
            return "scope";
        const path = [];
        let id = start;
        for (; id !== undefined && !passed.has(id); id = parentId(find(id) ?? {})) {
            passed.set(id, start);
            path.push(id);
        }
        // A cycle that this write has no part in comes from an earlier guess, and will pass.
        if (path.includes(id) && path.slice(path.indexOf(id)).some((member) => moved.has(member)))
            return "cycle";
    }
    return undefined;
}
/** Whether each inserted row is a root, or under one that the call has inserted before it. */
function isRooted(table, tree, ops) {
    const parentId = parentOf(table, tree);
    const inserted = new Set();
    return ops.every(({ verb, id, set = {}, conflict }) => {
        const hasScope = tree.scope === undefined || set[tree.scope] !== undefined;
        const isPlaced = set[tree.parent] === null || (hasScope && inserted.has(parentId(set)));
        return verb === "insert" && !conflict && isPlaced && inserted.add(id);
    });
}
