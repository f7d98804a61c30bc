import { type Type } from "./type.js";
export { array } from "./array.js";
export { date, midnight, time, timestamp, timestamptz } from "./datetime.js";
export { includes } from "./includes.js";
export { interval } from "./interval.js";
export { json, jsonb } from "./json.js";
export { bigint, double, integer, real, smallint } from "./numbers.js";
export { decimal, numeric } from "./numeric.js";
export { patch } from "./patch.js";
export { fetched, server } from "./results.js";
export { bytea, enumeration, text, uuid, varchar } from "./text.js";
export type Truth = boolean | null;
type Arrays = readonly (readonly unknown[] | null)[];
export declare const boolean: Type<boolean>;
export declare const eq: (type: Type, a: unknown, b: unknown) => Truth;
export declare const ne: (type: Type, a: unknown, b: unknown) => Truth;
export declare const lt: (type: Type, a: unknown, b: unknown) => Truth;
export declare const le: (type: Type, a: unknown, b: unknown) => Truth;
export declare const gt: (type: Type, a: unknown, b: unknown) => Truth;
export declare const ge: (type: Type, a: unknown, b: unknown) => Truth;
export declare function anyOf(type: Type, needle: unknown, items: unknown): Truth;
/** What `make` gives for each position of `arrays`, which are read as `unnest` reads them. */
export declare function each<T>(arrays: Arrays, make: (item: readonly unknown[]) => T): T[];
export declare function all(arrays: Arrays, holds: (item: readonly unknown[]) => Truth): Truth;
/** Whether no two positions of `arrays`, whose elements have these `types`, are equal in all of them. */
export declare function distinct(types: readonly Type[], arrays: Arrays): Truth;
/** A value, or each in an array, as the wider type that it is compared with. */
export declare function widen(value: unknown, convert: (value: never) => unknown): unknown;
export declare function length(text: string | null): number | null;
/** Unlike JavaScript's, it takes off only spaces. */
export declare function trim(text: string | null): string | null;
/** A predicted row lacks the columns that the server fills, and they read as null. */
export declare function isNull(value: unknown): boolean;
export declare function not(truth: Truth): Truth;
export declare function and(...terms: Truth[]): Truth;
export declare function or(...terms: Truth[]): Truth;
export declare function rank(label: string | null, labels: readonly unknown[]): number | null;
/** The user's id as another type, or null if it is not one. */
export declare function fromText(type: Type, text: string | null): unknown;
