import { type Type } from "./type.js";
/** An ISO 8601 duration. Postgres keeps months, days and microseconds, and carries nothing from one to another. */
export declare const interval: Type<string>;
