import { type Check, type Patch, type Table } from "./schema.js";
type Kind = "accepted" | "request";
export interface Field {
    readonly set: Kind;
    readonly inc?: Kind;
    readonly nullable?: true;
    readonly contract: string;
    /** They read the value that is set as the argument `value`. */
    readonly checks: readonly Check[];
}
/** The patch of `table` that is posted as `name`. */
export declare function patch(name: string, table: Table, fields: Readonly<Record<string, Field>>): Patch;
export {};
