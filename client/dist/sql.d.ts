import { type Type } from "./type.js";
export { array } from "./array.js";
export { date, time, timestamp, timestamptz } from "./datetime.js";
export { json } from "./json.js";
export { bigint, double, integer, real, smallint, widen } from "./numbers.js";
export { decimal, numeric } from "./numeric.js";
export { bytea, enumeration, text, uuid, varchar } from "./text.js";
export type Truth = boolean | null;
export declare const boolean: Type<boolean>;
export declare const eq: (type: Type, a: unknown, b: unknown) => Truth;
export declare const ne: (type: Type, a: unknown, b: unknown) => Truth;
export declare const lt: (type: Type, a: unknown, b: unknown) => Truth;
export declare const le: (type: Type, a: unknown, b: unknown) => Truth;
export declare const gt: (type: Type, a: unknown, b: unknown) => Truth;
export declare const ge: (type: Type, a: unknown, b: unknown) => Truth;
export declare function anyOf(type: Type, needle: unknown, items: unknown): Truth;
/** A predicted row lacks the columns that the server fills, and they read as null. */
export declare function isNull(value: unknown): boolean;
export declare function not(truth: Truth): Truth;
export declare function and(...terms: Truth[]): Truth;
export declare function or(...terms: Truth[]): Truth;
export declare function rank(label: string | null, labels: readonly unknown[]): number | null;
/** The user's id as another type, or null if it is not one. */
export declare function fromText(type: Type, text: string | null): unknown;
