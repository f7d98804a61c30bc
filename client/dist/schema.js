// The form of the generated `schema.js`.
import { identityOf } from "./type.js";
export function typeOf(table, column) {
    return table.columns[column];
}
/** The function that tells which row of `table` it is given. It reads only the key's columns. */
export function identifier(table) {
    const parts = table.key.map((column) => {
        const type = typeOf(table, column);
        return (row) => identityOf(type, row[column]);
    });
    return parts.length === 1 && parts[0] ? parts[0] : (row) => JSON.stringify(parts.map((part) => String(part(row))));
}
