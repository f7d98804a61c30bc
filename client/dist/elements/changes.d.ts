import { Follower } from "./element.js";
import type { Connected } from "./status.js";
/** `<ship-changes>`: the writes that did not apply, and those that wait for a connection. */
export declare class ShipChanges extends Follower {
    #private;
    constructor();
    show(db: Connected): void;
    protected draw(): void;
}
