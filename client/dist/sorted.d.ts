import { type Query, type Row } from "./schema.js";
interface Item {
    readonly value: Row;
}
/** One row's place in a list. */
export interface Place<T> {
    listed: T | undefined;
    /** Where `listed` was last seen. Checking a guess is much cheaper than searching. */
    at: number;
}
export interface Order {
    readonly compare: (a: Item, b: Item) => number;
    /** A number that never falls along the order. */
    readonly estimate?: (item: Item) => number;
}
export declare function orderOf({ table, order }: Query): Order;
/** Lists every place. Rows are sorted as plain numbers, and compared in full only where those tie. */
export declare function sort<T extends Item>(places: readonly Place<T>[], { compare, estimate }: Order): readonly T[];
/** `list` with what `next` gives for each of `places`. It compares only those, and what a binary search passes. */
export declare function patch<T extends Item, P extends Place<T>>(list: readonly T[], places: readonly P[], next: (place: P) => T | undefined, { compare }: Order): readonly T[];
export {};
