// Updates of a table's `writable` columns.
import { bindValues, toCall } from "./call.js";
import { typeOf } from "./schema.js";
import { InvalidArgument } from "./states.js";
/** The patch of `table` that is posted as `name`. */
export function patch(name, table, fields) {
    const checks = Object.entries(fields).flatMap(([column, field]) => field.checks.map(({ constraint, holds }) => ({
        constraint,
        holds(inputs) {
            const { set } = inputs.args;
            return !Object.hasOwn(set, column) || holds({ ...inputs, args: { value: set[column] } });
        },
    })));
    const ops = ({ args }) => {
        const { key, set, inc } = args;
        return [{ verb: "update", table, key: table.key.map((column) => key[column]), set, add: inc }];
    };
    const contract = (args) => {
        const { set, inc } = args;
        const columns = [...Object.keys(set), ...Object.keys(inc)].sort();
        return columns.map((column) => fields[column]?.contract).join();
    };
    function params(columns, admitsNull = false) {
        const param = (column) => ({
            type: typeOf(table, column),
            default: admitsNull && fields[column]?.nullable ? null : undefined,
        });
        return Object.fromEntries(columns.map((column) => [column, param(column)]));
    }
    function verbOf(column, change) {
        if (!Object.hasOwn(fields, column))
            throw new InvalidArgument(`${name}: column "${column}" is not writable`);
        const { set, inc } = Object(change);
        // Some objects, such as a Uint8Array, have a method of that name.
        if (set !== undefined && Object.hasOwn(change, "set"))
            return "set";
        if (inc !== undefined && fields[column]?.inc)
            return "inc";
        throw new InvalidArgument(`${name}: column "${column}" takes set(…)${fields[column]?.inc ? " or inc(…)" : ""}`);
    }
    const open = (core) => ({
        update(givenKey, givenChanges) {
            const changes = Object.entries(givenChanges ?? {})
                .filter(([, change]) => change !== undefined)
                .map(([column, change]) => ({ column, verb: verbOf(column, change), change: change }));
            if (!changes.length)
                throw new InvalidArgument(`${name}: expected a change to some column`);
            const bindAll = (wanted) => {
                const given = changes.filter(({ verb }) => verb === wanted);
                const values = Object.fromEntries(given.map(({ column, change }) => [column, change[wanted]]));
                return bindValues(name, params(Object.keys(values), wanted === "set"), values);
            };
            const keyed = table.key.length > 1 ? givenKey : { [table.key[0]]: givenKey };
            const [key, set, inc] = [bindValues(name, params(table.key), keyed), bindAll("set"), bindAll("inc")];
            const call = toCall(name, { key: key[0], set: set[0], inc: inc[0] }, `{"key":${key[1]},"set":${set[1]},"inc":${inc[1]}}`);
            const kind = changes.every(({ column, verb }) => fields[column]?.[verb] === "accepted") ? "accepted" : "request";
            core.write(call, { kind, contract: contract(call.args), params: {}, checks, ops });
        },
    });
    return { name, contract, checks, ops, open };
}
