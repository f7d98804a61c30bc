// The history of a table's rows.
import { bindValues } from "./call.js";
import { timestamptz } from "./datetime.js";
import { post } from "./results.js";
import { typeOf } from "./schema.js";
import { CallFailed } from "./states.js";
const NAME = "ship:history";
export function past(core, table, name) {
    const keyParams = Object.fromEntries(table.key.map((column) => [column, { type: typeOf(table, column) }]));
    async function ask(key, request) {
        core.assertSignedIn();
        const [, json] = bindValues(NAME, keyParams, table.key.length > 1 ? key : { [table.key[0]]: key });
        const args = `{"key":${json},${JSON.stringify({ ...request, table: name }).slice(1)}`;
        const outcome = await new Promise((waiter) => post(core, `{"name":"${NAME}","args":${args}}`, waiter));
        if ("code" in outcome)
            throw new CallFailed(outcome);
        return outcome[0]?.[0];
    }
    /** In the table's order, and without the columns that this client is too old to know. */
    function known(fields, read) {
        const columns = Object.keys(table.columns).filter((column) => Object.hasOwn(fields, column));
        return Object.fromEntries(columns.map((column) => [column, read(fields[column], column)]));
    }
    function typed(cell, column) {
        const { read } = typeOf(table, column);
        return cell.state === "value" && cell.value !== null && read ? { ...cell, value: read(cell.value) } : cell;
    }
    function sides(both, column) {
        return Object.fromEntries(Object.entries(both).map(([side, cell]) => [side, typed(cell, column)]));
    }
    return {
        async changes(key, { field, limit, before } = {}) {
            const { changes, next } = await ask(key, { field, limit, before });
            return { changes: changes.map((change) => ({ ...change, fields: known(change.fields, sides) })), next };
        },
        async asOf(key, at) {
            const [time] = bindValues(NAME, { at: { type: timestamptz } }, { at });
            const row = await ask(key, time);
            return row && known(row, typed);
        },
    };
}
