import { type Type } from "./type.js";
/** JSON stays text, so that no number passes through a float. It is sent as `jsonb` would print it. */
export declare const json: Type<string>;
