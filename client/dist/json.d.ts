import { type Type } from "./type.js";
/** JSON stays text, so that no number passes through a float. A `json` column keeps that text as it is. */
export declare const json: Type<string>;
export declare const jsonb: Type<string>;
