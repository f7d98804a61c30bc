import type { Entry, Synced } from "../states.js";
import { type Html } from "./html.js";
import { type Words } from "./words.js";
/** The data of a query, or anything derived that holds entries. */
export type ListData<E> = readonly E[] | E | null;
export interface ListView<E extends Entry<unknown>> {
    /** The list's accessible name. */
    readonly label?: string;
    /** What tells a row from the others. The default is its `id`. */
    readonly key?: (row: E["value"]) => string | number | bigint;
    /** The contents of a row's `li`. After a failed write, `row` is what is true, and `entry.value` what was tried. */
    readonly row: (row: E["value"], entry: E) => Html;
    /**
     * By the `name` of a control in a row. A button calls with its value, a checkbox or a select when it changes, and a
     * text field when its draft commits.
     */
    readonly on?: Readonly<Record<string, (row: E["value"], value: string, control: HTMLInputElement, entry: E) => void>>;
    readonly words?: Partial<Words>;
}
/** The contents of a `<ship-list>`, for a server to send. */
export declare function listHtml<E extends Entry<unknown>>(synced: Synced<ListData<E>>, view: ListView<E>): Html;
export declare function rowHtml<E extends Entry<unknown>>(entry: E, view: ListView<E>): Html;
export declare function messageOf<E extends Entry<unknown>>(synced: Synced<ListData<E>>, view: ListView<E>): string;
export declare function entriesOf<E>(synced: Synced<ListData<E>>): readonly E[];
export declare function shownRow<E extends Entry<unknown>>(entry: E): E["value"];
export declare function keyOf<E extends Entry<unknown>>({ value }: E, view: ListView<E>): string;
export declare function wordsOf(view: {
    readonly words?: Partial<Words>;
}): Words;
