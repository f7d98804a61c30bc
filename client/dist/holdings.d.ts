import type { Call } from "./call.js";
import type { Link } from "./exchange.js";
import type { Intent } from "./prediction.js";
import type { RowsEvent, ScopeEvent } from "./protocol.js";
import type { Connection } from "./reader.js";
import { type Changes, Replica } from "./replica.js";
import type { Schema } from "./schema.js";
import type { Scope } from "./scope.js";
import type { Failure, Synced } from "./states.js";
import { type Head, type SavedScope, type Store } from "./storage.js";
import type { Report } from "./tabs.js";
import { View } from "./view.js";
export type Result = Synced<ReturnType<View["data"]>>;
/** The queries that a user's client holds, all at one cursor, and their copy in the store. */
export declare class Holdings {
    #private;
    readonly replica: Replica;
    /** By the JSON of the call, as the views are. */
    refused: Map<string, Failure>;
    head: Head | undefined;
    constructor(schema: Schema, link: Link, store: Store);
    views(): View[];
    scopes(): Scope[];
    want(call: Call): void;
    /** Returns whether the query was held. */
    release({ json }: Call): boolean;
    refuse(scope: Scope, failure: Failure): void;
    /** Holds the queries that the leading tab does. */
    mirror({ views, refused }: Report): void;
    result({ json }: Call, connection: Connection): Result;
    /** Folds one commit, and returns the changes that were to scopes still held. */
    fold(changes: Changes, head: Head, applied?: readonly Intent[], refused?: readonly Intent[]): Changes;
}
/** The events that replace a scope's rows with these. */
export declare function asEvents(scope: SavedScope): (ScopeEvent | RowsEvent)[];
