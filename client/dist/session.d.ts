import type { DeadLetter } from "./api.js";
import type { Call } from "./call.js";
import type { Link } from "./exchange.js";
import { Outbox } from "./outbox.js";
import { Reader } from "./reader.js";
import type { Query, Row, Schema } from "./schema.js";
import { Scope } from "./scope.js";
import type { Entry, Synced } from "./states.js";
import { type Store } from "./storage.js";
export type Result = Synced<readonly Entry<Row>[]>;
export interface SessionOwner {
    deadLetter(letter: DeadLetter): void;
    publish(): void;
}
/** Everything that belongs to one user: their scopes, their writes and their stream. */
export declare class Session {
    #private;
    readonly user: string;
    readonly outbox: Outbox;
    readonly reader: Reader;
    constructor(schema: Schema, link: Link, store: Store, owner: SessionOwner);
    scopes(): Scope[];
    want(call: Call, query: Query): void;
    release({ json }: Call): void;
    result({ json }: Call): Result;
    close(): void;
}
