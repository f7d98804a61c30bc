import type { WriteList } from "./api.js";
import type { Call } from "./call.js";
import { type Draft } from "./outbox.js";
import type { QueuedWrite } from "./queue.js";
import { type Connection } from "./reader.js";
import type { Context, Resignation, Role, Succession } from "./role.js";
import { type Lead, type Message } from "./tabs.js";
/** Has the stream and sends the queue: for itself alone, or with a `lead`, for the user's other tabs too. */
export declare class Leader implements Role {
    #private;
    constructor(context: Context, lead: Lead | undefined, deposed: () => void);
    get connection(): Connection;
    start(succession: Succession | undefined): void;
    want(call: Call): void;
    release(call: Call): void;
    add(draft: Draft, ops?: QueuedWrite["ops"]): void;
    dismiss(id: number): QueuedWrite | undefined;
    queued(): readonly QueuedWrite[];
    list(): WriteList;
    receive(message: Message): void;
    resign(): Resignation;
    close(): Promise<void>;
}
