import type { Call } from "./call.js";
import { type Effect, type Expectation, type Prediction, type Selects } from "./prediction.js";
import type { Cells, Layout, RowsEvent, ScopeEvent } from "./protocol.js";
import type { Query, Row, RowId } from "./schema.js";
import { type Place } from "./sorted.js";
import type { Entry } from "./states.js";
/** All that a scope knows of one row. */
interface Slot extends Place<Entry<Row>> {
    /** The row on the wire, if it is confirmed. Hashes are over this form, which a value does not always give back. */
    cells: Cells | undefined;
    /** It outlasts `cells` until the commit ends, so a row that is cleared and sent again keeps its identity. */
    confirmed: Entry<Row> | undefined;
    overlay: {
        readonly prediction: Prediction;
        readonly entry: Entry<Row> | undefined;
    } | undefined;
    outdated: boolean;
}
/** The rows of one query with one set of arguments: those confirmed, the predictions over them, and their order. */
export declare class Scope {
    #private;
    readonly call: Call;
    readonly query: Query;
    readonly rows: Map<unknown, Slot>;
    readonly selects: Selects;
    constructor(call: Call, query: Query, user: string | null);
    /** There is none until the first rows have arrived. */
    get layout(): Layout | undefined;
    confirmed(id: RowId): Row | undefined;
    entry(id: RowId): Entry<Row> | undefined;
    /** Folds the events of one commit, and returns the rows that changed, unless any may have. */
    fold(events: readonly (ScopeEvent | RowsEvent)[]): RowId[] | undefined;
    /** Shows row `id` as `effects` leave it. Without a row of its own, the scope starts from `elsewhere`. */
    predict(id: RowId, elsewhere: Row | undefined, effects: readonly Effect[]): void;
    /** Puts one more effect on a row that `predict` has shown, at a cost that the length of the queue does not raise. */
    extend(id: RowId, effect: Effect): boolean;
    /** Marks a row whose write has settled, by whether it is as `expected`. */
    judge(id: RowId, expected: Expectation): void;
    /** The same array until a row changes. */
    list(): readonly Entry<Row>[];
}
export {};
