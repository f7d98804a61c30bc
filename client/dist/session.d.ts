import type { DeadLetter } from "./api.js";
import type { Call } from "./call.js";
import type { Link } from "./exchange.js";
import { Outbox } from "./outbox.js";
import { Reader } from "./reader.js";
import type { Query, Schema } from "./schema.js";
import type { Synced } from "./states.js";
import { type Store } from "./storage.js";
import { View } from "./view.js";
export type Result = Synced<ReturnType<View["data"]>>;
export interface SessionOwner {
    deadLetter(letter: DeadLetter): void;
    publish(): void;
}
/** Everything that belongs to one user: their scopes, their writes and their stream. */
export declare class Session {
    #private;
    readonly user: string | null;
    readonly outbox: Outbox;
    readonly reader: Reader;
    constructor(schema: Schema, link: Link, store: Store, owner: SessionOwner);
    get durable(): boolean;
    views(): View[];
    want(call: Call, query: Query): void;
    release({ json }: Call): void;
    result({ json }: Call): Result;
    /** Stops at once, and resolves when all is stored. */
    close(): Promise<void>;
}
