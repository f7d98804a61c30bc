import type { Failure } from "./states.js";
import type { Cell } from "./type.js";
export type Cells = readonly Cell[];
/** How one query's rows are laid out. */
export interface Layout {
    readonly tag: string;
    readonly columns: readonly string[];
    readonly key: readonly number[];
}
export interface ScopeEvent extends Layout {
    readonly query: number;
    readonly buckets: number;
    readonly clear: readonly number[];
}
export interface RowsEvent {
    readonly query: number;
    readonly remove?: readonly Cells[];
    readonly put?: readonly Cells[];
}
export interface CommitEvent {
    readonly cursor: string;
    readonly settled?: number;
    readonly refusals?: readonly Refusal[];
    readonly results?: readonly {
        readonly n: number;
        readonly rows: readonly Cells[];
    }[];
}
export interface Refusal {
    readonly n: number;
    readonly sqlstate: string;
    readonly message: string;
    readonly constraint?: string | null;
}
export interface ServerError extends Failure {
    readonly query?: number;
    readonly settled?: number;
}
export declare const MAX_WRITES_PER_REQUEST = 500;
/** A write that is larger than this travels alone. */
export declare const MAX_REQUEST_BYTES = 1000000;
export declare const MAX_WRITE_BYTES = 4194304;
export declare const MAX_OP_BYTES = 262144;
export declare function parseObject(json: string): object | undefined;
/** The error in a response's body or an `error` event. A proxy may answer with anything. */
export declare function parseError(body: string, status: number): ServerError;
/** Joins two JSON objects as text, since parsing an argument could round it. */
export declare function splice(first: string, second: string): string;
export declare function isTokenError({ code }: Failure): boolean;
/** Whether sending the same request again is pointless. */
export declare function isRejection({ code }: Failure): boolean;
