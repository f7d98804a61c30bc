import type { Readable, Status, Writes } from "../api.js";
import { Follower } from "./element.js";
export interface Connected {
    readonly status: Readable<Status>;
    readonly writes: Writes;
}
/** `<ship-status>`: the connection, the queue, and the prompt to reload after a deploy. */
export declare class ShipStatus extends Follower {
    #private;
    constructor();
    /** It also has the browser ask before the page is left with writes that are not on disk. */
    show(db: Connected): void;
    connectedCallback(): void;
    disconnectedCallback(): void;
    protected draw(): void;
}
