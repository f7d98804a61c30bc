// Checks a call's arguments, and works out what a mutation will do with them.
import { identifier, typeOf, } from "./schema.js";
import { InvalidArgument } from "./states.js";
import { toJson } from "./type.js";
export function bind(name, params, given = {}) {
    if (typeof given !== "object" || !given || Array.isArray(given)) {
        throw new InvalidArgument(`${name}: expected an object of arguments`);
    }
    const unknown = Object.keys(given).find((key) => !Object.hasOwn(params, key));
    if (unknown !== undefined)
        throw new InvalidArgument(`${name}: there is no parameter "${unknown}"`);
    const members = [];
    const args = Object.entries(params).map(([key, param]) => {
        const input = Object.hasOwn(given, key) ? given[key] : undefined;
        const place = `${name}: argument "${key}"`;
        const value = input === undefined ? param.default : input;
        if (value === undefined)
            throw new InvalidArgument(`${place} is missing`);
        if (value === null && param.default !== null)
            throw new InvalidArgument(`${place} cannot be null`);
        const checked = check(place, param.type, value);
        members.push(`${JSON.stringify(key)}:${toJson(param.type, checked)}`);
        return [key, checked];
    });
    return { name, args: Object.fromEntries(args), json: `{"name":${JSON.stringify(name)},"args":{${members}}}` };
}
/** Throws where a check or a column's type would refuse the call. */
export function plan(name, mutation, inputs) {
    for (const { constraint, holds } of mutation.checks) {
        if (holds(inputs) === false)
            throw new InvalidArgument(`${name}: violates constraint "${constraint}"`, constraint);
    }
    return mutation.ops(inputs).map((op) => {
        const { table, key } = op;
        const stored = Object.entries(op.set ?? {}).map(([column, value]) => [
            column,
            check(`${name}: column "${column}"`, typeOf(table, column), value),
        ]);
        const set = Object.fromEntries(stored);
        const keyed = key
            ? Object.fromEntries(table.key.map((column, at) => [column, asKey(typeOf(table, column), key[at])]))
            : set;
        return { ...op, set, id: identifier(table)(keyed) };
    });
}
function check(place, type, value) {
    try {
        return value === null ? null : type.parse(value);
    }
    catch (error) {
        throw new InvalidArgument(`${place}: ${error.message}`);
    }
}
/** A key may be compared with a parameter of another width. One that its column cannot hold names no row. */
function asKey(type, value) {
    try {
        const key = type.parse(value);
        return type.compare(key, typeof key === "string" ? String(value) : value) === 0 ? key : null;
    }
    catch {
        return null;
    }
}
