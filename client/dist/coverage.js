// Tells when a query is sure to hold every row that has some value in a column.
import { expected } from "./held.js";
import { identifier } from "./schema.js";
export function completeRows(core, table, covers) {
    const holders = [...core.scopes(table)].flatMap((scope) => {
        const cover = covers.find(({ query }) => query === scope.query);
        return cover ? [{ column: cover.column, values: valuesOf(core, cover, scope), rows: grouper(scope) }] : [];
    });
    return (column, value) => {
        const holder = holders.find((it) => it.column === undefined || (it.column === column && it.values.has(`${value}`)));
        return holder?.rows(column, value);
    };
}
function valuesOf(core, { param, parent }, { call }) {
    if (!parent)
        return new Set([param === undefined ? [] : call.args[param]].flat().map(String));
    const [query, column] = parent;
    const [scopes, idOf] = [[...core.scopes(query.table)], identifier(query.table)];
    const own = scopes.find((scope) => scope.query === query && scope.call.args === call.args);
    // The server includes nothing for a row that only a prediction brings into the query, unless that row is new.
    const isServed = (id) => own?.confirmed(id) || scopes.every((scope) => !scope.confirmed(id));
    return new Set(own?.list().flatMap(({ value }) => (isServed(idOf(value)) ? `${value[column]}` : [])));
}
function grouper(scope) {
    const columns = new Map();
    return (column, value) => {
        if (!columns.has(column))
            columns.set(column, groupBy(scope.list().flatMap((it) => expected(it) ?? []), column));
        return columns.get(column)?.get(`${value}`) ?? [];
    };
}
export function groupBy(rows, column) {
    const groups = new Map();
    for (const row of rows) {
        if (row[column] != null && !groups.get(`${row[column]}`)?.push(row))
            groups.set(`${row[column]}`, [row]);
    }
    return groups;
}
