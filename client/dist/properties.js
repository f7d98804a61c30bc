// `db.properties`: the helpers of each table that `ship.properties` declares.
import { set } from "./changes.js";
import { Groups, NONE } from "./groups.js";
import { shown } from "./held.js";
import { LayeredMap } from "./layered-map.js";
import { Live } from "./live.js";
import { newUuid } from "./new-uuid.js";
import { between, RANDOM_DIGITS } from "./sort-keys.js";
import { InvalidArgument } from "./states.js";
import { text } from "./text.js";
import { identical } from "./type.js";
/** From the state that says most about a value to the one that says least. */
const STATES = ["confirmed", "corrected", "saving", "pending", "failed"];
export function properties(core, db, bag) {
    const query = (part, args) => db.query[`${bag.name}_${part}`]?.(args);
    const mutate = (part, args) => db.mutate[`${bag.name}_${part}`]?.(args);
    const update = ({ id }, changes) => db.table[bag.label].update(id, changes);
    /** The last sort key that was made here for each list, which no query may hold yet. */
    const latest = new Map();
    /** A sort key after those of the rows that have `value` in `column`. */
    function last(table, column, value) {
        const list = `${column} ${value}`;
        const rows = [...core.scopes(table)].flatMap((scope) => scope.list().map(shown));
        const keys = rows.filter((row) => `${row[column]}` === `${value}`).map((row) => row.sort_key);
        const highest = [...keys, latest.get(list) ?? ""].sort(text.compare).at(-1);
        const key = between(highest, null, core.host.randomBytes(RANDOM_DIGITS));
        latest.set(list, key);
        return key;
    }
    return {
        definitions: (scope) => query("properties_in", { scope }),
        values(visible) {
            const rows = query("values_of", { properties: [...new Set(visible.map(({ id }) => id))].sort() });
            return Live.derive(rows, byRow());
        },
        define(scope_id, { name, type, sort_key = last(bag.properties, "scope_id", scope_id) }) {
            const id = newUuid(core.host);
            mutate("add_property", { id, scope_id, name, type, sort_key });
            return { id, type };
        },
        addOption(property, label, sort_key = last(bag.options, "property_id", property.id)) {
            expectType("addOption", property, property.type.endsWith("select"));
            const id = newUuid(core.host);
            mutate("add_option", { property_id: property.id, id, label, sort_key });
            return id;
        },
        set(row_id, property, value) {
            const { id: property_id, type } = property;
            expectType("set", property, type !== "multi_select");
            if (value === undefined)
                throw new InvalidArgument("set: the value is missing, and null would clear it");
            mutate("set_value", { row_id, property_id, type, [columnOf(type)]: value });
        },
        choose(row_id, property, { add = [], remove = [] }) {
            expectType("choose", property, property.type === "multi_select");
            mutate("choose", { row_id, property_id: property.id, added: [...new Set(add)], removed: [...new Set(remove)] });
        },
        rename: (property, name) => update(property, { name: set(name) }),
        archive: (property) => update(property, { archived_at: set(new Date(core.host.now())) }),
        async retype({ id: property }, type) {
            const id = newUuid(core.host);
            const stranded = (await mutate("retype", { property, new_id: id, new_type: type }));
            return { property: { id, type }, stranded };
        },
    };
}
/** The fold of value rows into each row's cells, which stay the same object until one of them changes. */
function byRow() {
    const rows = new Groups((entry) => [[shown(entry).row_id, entry]]);
    let known = new LayeredMap();
    return (entries) => {
        const edits = new Map();
        for (const key of rows.update(entries)) {
            const cells = cellsOf(rows.byKey.get(key) ?? NONE);
            if (!identical(known.get(key) ?? {}, cells))
                edits.set(key, Object.keys(cells).length ? cells : undefined);
        }
        if (edits.size)
            known = known.with(edits);
        return known;
    };
}
function cellsOf(entries) {
    const cells = {};
    for (const entry of entries) {
        const row = shown(entry);
        const [id, type] = [row.property_id, row.type];
        const [earlier, own] = [cells[id], row[columnOf(type)]];
        if (own == null)
            continue;
        const value = type === "multi_select" ? [...(earlier?.value ?? []), own] : own;
        const state = STATES[Math.max(STATES.indexOf(entry.state), STATES.indexOf(earlier?.state ?? ""))];
        cells[id] = { type, value, state };
    }
    return cells;
}
function columnOf(type) {
    return type.endsWith("select") ? "option_id" : `${type}_value`;
}
function expectType(helper, { type }, fits) {
    if (!fits)
        throw new InvalidArgument(`${helper}: it does not apply to a property of type ${type}`);
}
