import type { WriteList } from "./api.js";
import { type Draft } from "./outbox.js";
import type { QueuedWrite } from "./queue.js";
import type { Connection } from "./reader.js";
import type { Context, Resignation, Role, Succession } from "./role.js";
import type { Failure } from "./states.js";
import { type Message, type Tabs } from "./tabs.js";
export interface FollowerOwner {
    leaderSilent(): void;
    /** The leader has no token that the server takes, and this tab may. */
    leaderUnauthorised(): void;
}
/** Makes no request. It folds what the leading tab reports, and watches that it goes on reporting. */
export declare class Follower implements Role {
    #private;
    connection: Connection;
    /** The latest that it has heard of. Reports from earlier ones are ignored. */
    term: number;
    constructor(context: Context, tabs: Tabs, resignation: Resignation, owner: FollowerOwner);
    want(): void;
    /** Said at once, since letting go of a refused query and wanting it again is how it is retried. */
    release({ json }: {
        readonly json: string;
    }): void;
    add(draft: Draft, ops?: QueuedWrite["ops"]): void;
    dismiss(id: number): QueuedWrite | undefined;
    queued(): readonly QueuedWrite[];
    list(): WriteList;
    receive(message: Message): void;
    /** Goes on following, but submits nothing more, so that the store can say what has been. */
    pause(): Promise<void>;
    resume(failure?: Failure): void;
    succeed(): Succession;
    close(): Promise<void>;
}
