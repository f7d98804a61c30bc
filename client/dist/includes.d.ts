import { type Includes, type Query, type Table } from "./schema.js";
export interface Step {
    readonly path: string;
    readonly name: string;
    /** The position of the step before. With none, it starts from the query's rows. */
    readonly parent?: number;
    /** Each column of the earlier row, with the column here that equals it. */
    readonly on: readonly (readonly [string, string])[];
    readonly many?: true;
    readonly query: Query;
}
export declare function includes(table: Table, steps: readonly Step[]): Includes;
