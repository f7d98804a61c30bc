import { type Inputs, type Mutation, type Op, type Params, type Row, type RowId } from "./schema.js";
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
/** Throws where a check or a column's type would refuse the call. */
export declare function plan(name: string, mutation: Mutation, inputs: Inputs): BoundOp[];
