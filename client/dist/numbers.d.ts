import { type Type } from "./type.js";
export declare const smallint: Type<number>;
export declare const integer: Type<number>;
export declare const bigint: Type<bigint>;
export declare const double: Type<number>;
export declare const real: Type<number>;
/** The nearest float, with NaN where Postgres sorts it. */
export declare function magnitude(value: number | string): number;
