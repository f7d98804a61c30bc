import type { Write } from "./api.js";
import type { BoundOp } from "./call.js";
import { type Op, type Row } from "./schema.js";
import type { Entry, Failure } from "./states.js";
/** A write, as far as rows are concerned. */
export interface Intent {
    readonly kind: Write["kind"];
    readonly ops: readonly BoundOp[];
    readonly failure?: Failure;
}
export interface Effect {
    readonly intent: Intent;
    readonly op: Op;
}
/** One row in one query, after some effects. */
export interface Prediction {
    /** The row after the writes that may still apply, and whether the query selects it. */
    readonly row: Row | undefined;
    readonly selected: boolean;
    readonly state: "saving" | "pending" | undefined;
    /** The row that stays on screen because only a request says that it has left. */
    readonly held: Row | undefined;
    /** The row as it would be had the refused writes applied too. */
    readonly attempt: Row | undefined;
    readonly failure: Failure | undefined;
}
export type Selects = (row: Row | undefined) => boolean;
export declare function unchanged(row: Row | undefined, selected: boolean): Prediction;
export declare function advance(before: Prediction, { intent, op }: Effect, selects: Selects): Prediction;
export declare function toEntry(prediction: Prediction, selects: Selects): Entry<Row> | undefined;
/** What some writes make of a row, to be held against what Postgres stored. */
export interface Expectation {
    readonly row: Row | undefined;
    /** The columns that the writes decide. The others may have been changed by someone else. */
    readonly columns: ReadonlySet<string>;
}
export declare function expectation(base: Row | undefined, effects: readonly Effect[]): Expectation;
export declare function isCorrected({ row, columns }: Expectation, stored: Row): boolean;
