import type { Writes } from "../api.js";
import type { Live } from "../live.js";
import type { Entry } from "../states.js";
import { Follower } from "./element.js";
import { type ListData, type ListView } from "./markup.js";
type AnyEntry = Entry<unknown>;
/** `<ship-list>`: the rows of a query, of which a change touches only those that it changes. */
export declare class ShipList extends Follower {
    #private;
    constructor();
    /** Shows `source` in place of what it showed before. Rows that `listHtml` rendered into it are kept. */
    show<E extends AnyEntry>(db: {
        readonly writes: Writes;
    }, source: Live<ListData<E>>, view: ListView<E>): void;
    protected draw(): void;
}
export {};
