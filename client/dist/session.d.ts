import type { Call } from "./call.js";
import type { Link } from "./exchange.js";
import { Holdings, type Result } from "./holdings.js";
import type { Draft } from "./outbox.js";
import type { QueuedWrite } from "./queue.js";
import type { Role, SessionOwner } from "./role.js";
import type { Schema } from "./schema.js";
import type { Store } from "./storage.js";
/** Everything that belongs to one user: their scopes, and the role in which this tab reads and writes them. */
export declare class Session {
    #private;
    readonly user: string | null;
    readonly durable: boolean;
    readonly holdings: Holdings;
    role: Role;
    constructor(schema: Schema, link: Link, store: Store, owner: SessionOwner);
    result(call: Call): Result;
    write(draft: Draft, ops?: QueuedWrite["ops"]): void;
    retry(id: number, now: string): void;
    /** Stops at once, and resolves when all is stored. */
    close(): Promise<void>;
}
