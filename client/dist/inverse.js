// Predicts what Postgres will derive from its log for an undo or a redo.
import { plan } from "./call.js";
import { apply } from "./prediction.js";
import { identical } from "./type.js";
/** Follows ops over the rows as they are now predicted, and over what earlier ops made of those. */
export class Tracer {
    #schema;
    #core;
    #rows = new Map();
    constructor(schema, core) {
        this.#schema = schema;
        this.#core = core;
    }
    /** The steps that do what `ops` will, and those that take that back. `now` is a guess that Postgres will replace. */
    trace(ops, now) {
        const [forward, backward] = [[], []];
        for (const op of ops) {
            const rows = this.#rows.get(op.table) ?? new Map();
            const before = rows.has(op.id) ? rows.get(op.id) : this.#core.predicted(op.table, op.id);
            const after = apply(op, before);
            this.#rows.set(op.table, rows.set(op.id, after));
            if (after === before || op.conflict === ASSUMED)
                continue;
            const table = labelOf(this.#schema, op.table);
            const key = op.table.key.map((column) => (after ?? before)[column]);
            const isSure = ([column, value]) => value !== now && !op.table.unpredictable?.includes(column);
            const sure = (values) => Object.fromEntries(Object.entries(values).filter(isSure));
            const [insert, remove] = [{ table, verb: "insert" }, { table, verb: "delete", key }];
            if (!before || !after) {
                forward.push(after ? { ...insert, set: after } : remove);
                backward.push(after ? { ...remove, expect: sure(after) } : { ...insert, set: before });
                continue;
            }
            const { set = {}, add, subtract } = op.conflict ?? op;
            const isHeld = [...this.#core.scopes(op.table)].some((scope) => scope.selects(after));
            const update = { table, verb: "update", key, assume: isHeld ? undefined : after };
            forward.push({ table, verb: "update", key, set, add, subtract });
            if (add || subtract)
                backward.push({ ...update, add: subtract, subtract: add });
            for (const column in set) {
                if (column in before) {
                    backward.push({ ...update, set: { [column]: before[column] }, expect: sure({ [column]: set[column] }) });
                }
            }
        }
        return [forward, backward.reverse()];
    }
}
/** What an insert does to a row that is held after all. The first of these is a guess at the row, and no change. */
const [ASSUMED, NOTHING] = [{}, {}];
/** There are none for steps that were stored by code with other tables. */
export function opsOf({ tables }, steps) {
    const ops = steps.flatMap(({ table: label, expect = {}, assume, ...step }) => {
        const table = tables[label];
        const guard = (row) => Object.keys(expect).every((column) => identical(row[column], expect[column]));
        const op = { ...step, table, guard, conflict: step.verb === "insert" ? NOTHING : undefined };
        return assume ? [{ verb: "insert", table, set: assume, conflict: ASSUMED }, op] : [op];
    });
    try {
        const bound = plan("undo", { checks: [], ops: () => ops }, { args: {}, user: null });
        return bound.map((op, at) => ({ ...op, conflict: ops[at]?.conflict }));
    }
    catch {
        return [];
    }
}
const labels = new WeakMap();
function labelOf({ tables }, table) {
    if (!labels.has(table))
        for (const [label, each] of Object.entries(tables))
            labels.set(each, label);
    return labels.get(table);
}
