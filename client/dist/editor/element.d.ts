import type { History, Writes } from "../api.js";
import type { Reference, TextDocument } from "../collab/api.js";
import { Follower } from "../elements/element.js";
export interface TextView {
    /** Its name for a screen reader. */
    readonly label: string;
    readonly placeholder?: string;
    readonly readOnly?: boolean;
    /** What is shown for a reference. Call `show` again when that changes. */
    readonly reference?: (reference: Reference) => string;
    /** What is shown at a user's caret. */
    readonly name?: (user: string) => string;
}
interface Client {
    readonly writes: Writes;
    readonly history?: History;
}
/** `<ship-text>`: an editor of one collaborative document. */
export declare class ShipText extends Follower {
    #private;
    constructor();
    /** Shows `source` in place of what it showed before. */
    show(db: Client, source: TextDocument, view: TextView): void;
    /** The last selection that was made here, for a toolbar. */
    get selection(): [from: number, to: number] | undefined;
    /** Sets a mark on the selection or on what is typed next, or takes it off. */
    toggle(mark: string): void;
    focus(options?: FocusOptions): void;
    connectedCallback(): void;
    disconnectedCallback(): void;
    protected draw(): void;
}
export {};
