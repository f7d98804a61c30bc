import { type Query, type Row } from "./schema.js";
interface Item {
    readonly value: Row;
}
export type Order = (a: Item, b: Item) => number;
/** An entry as it was and as it is. A row that was not, or is not, in the list has none. */
export type Edit<T> = readonly [before: T | undefined, after: T | undefined];
export declare function orderOf({ table, order }: Query): Order;
/** A copy of `list` with `edits` made. It compares only the edited entries, with those on a binary search's path. */
export declare function patch<T extends Item>(list: readonly T[], edits: readonly Edit<T>[], order: Order): readonly T[];
export {};
