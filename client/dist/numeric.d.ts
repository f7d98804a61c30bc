import { type Type } from "./type.js";
export declare const numeric: Type<string>;
/** `numeric(precision, scale)`. */
export declare function decimal(precision: number, scale: number): Type<string>;
