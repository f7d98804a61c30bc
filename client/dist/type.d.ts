/** A cell as it is on the wire. */
export type Cell = null | boolean | number | string | readonly Cell[];
/** What the runtime knows of one Postgres type. No method is given a null. */
export interface Type<T = unknown> {
    /** Checks a value from the app, and spells it as Postgres will. Throws if Postgres would not store it whole. */
    parse(input: unknown): T;
    /** Postgres's B-tree order. */
    compare(a: T, b: T): number;
    /** A number, not NaN, that never falls as the value rises. It speeds up large sorts. */
    estimate?(value: T): number;
    /** The value of a cell, where that is not the cell itself. */
    read?(cell: Cell): T;
    /** The JSON of an argument, where `JSON.stringify` will not do. */
    write?(value: T): string;
    /** A primitive that equal values share, where that is not the value itself. */
    identity?(value: T): string;
    /** Whether an argument is sent as the JSON that it holds. */
    readonly isJson?: true;
    add?(value: T, amount: unknown, sign: 1 | -1): T;
}
export declare function toJson(type: Type, value: unknown): string;
export declare function identityOf(type: Type, value: unknown): unknown;
export declare function expected(what: string): never;
/** The order of JavaScript's own operators, which is Postgres's for integers, booleans and ASCII. */
export declare function natural<T>(a: T, b: T): number;
/** Whether two values, or two rows, are spelled the same. */
export declare function identical(a: unknown, b: unknown): boolean;
