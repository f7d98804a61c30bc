import { type Inputs, type Mutation, type Op, type Params, type Row, type RowId, type Table } from "./schema.js";
export interface Call {
    readonly name: string;
    /** Every argument, spelled as Postgres will spell it. */
    readonly args: Row;
    /** The call as the protocol carries it. */
    readonly json: string;
}
/** An op with its values as the columns will store them. */
export interface BoundOp extends Op {
    readonly id: RowId;
}
export declare function bind(name: string, params: Params, given?: unknown): Call;
export declare function toCall(name: string, args: Row, json: string): Call;
/** An object of checked values, and its JSON. */
export declare function bindValues(name: string, params: Params, given: unknown): [Row, string];
/** Throws where a check or a column's type would refuse the call. */
export declare function plan(name: string, mutation: Pick<Mutation, "checks" | "ops">, inputs: Inputs): BoundOp[];
/** Throws if the call is too much for one request, or one of its ops for one row of the log. */
export declare function checkSize({ name, json }: Call, ops: readonly BoundOp[]): void;
/** The row whose key has these values. */
export declare function idOfKey(table: Table, key: readonly unknown[]): RowId;
