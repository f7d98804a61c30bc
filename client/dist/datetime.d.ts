import { type Type } from "./type.js";
export declare const date: Type<string>;
export declare const timestamp: Type<string>;
export declare const timestamptz: Type<string>;
export declare const time: Type<string>;
/** The timestamp that equals a date. */
export declare function midnight(day: string): string;
