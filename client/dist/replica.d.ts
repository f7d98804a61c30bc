import { type Intent } from "./prediction.js";
import type { RowsEvent, ScopeEvent } from "./protocol.js";
import type { RowId, Table } from "./schema.js";
import type { Scope } from "./scope.js";
/** The events of one commit, by the scope that they belong to. */
export type Changes = ReadonlyMap<Scope, readonly (ScopeEvent | RowsEvent)[]>;
export interface Folded {
    /** For each scope in the commit, the rows that changed, unless any may have. */
    readonly changed: Map<Scope, readonly RowId[] | undefined>;
    /** The scopes whose rows this client can no longer read, and why. */
    readonly unreadable: Map<Scope, string>;
}
/**
 * Every scope that has rows, under the writes that touch them. All the scopes are at one cursor, so a row that a
 * write moves into one of them can be taken from any other.
 */
export declare class Replica {
    #private;
    /** Shows a new write. */
    add(intent: Intent): void;
    /** Stops showing `gone`, and shows `failed` as they now are. */
    revise(gone: readonly Intent[], failed?: readonly Intent[]): void;
    /** Stops showing every write. */
    clearPredictions(): void;
    /** Folds one commit, which holds the effects of `applied` and none of `refused`. */
    fold(changes: Changes, applied?: readonly Intent[], refused?: readonly Intent[]): Folded;
    scopesOf(table: Table): Iterable<Scope>;
    drop(scope: Scope): void;
}
