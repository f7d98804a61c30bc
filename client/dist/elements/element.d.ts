import type { Readable, Writes } from "../api.js";
import type { Failure } from "../states.js";
import { type Html } from "./html.js";
import type { Words } from "./words.js";
/** A server imports the elements for their markup, and has no DOM. */
declare const Base: typeof HTMLElement;
/** An element that follows some values, but only while it is in the document. */
export declare abstract class Follower extends Base {
    #private;
    connectedCallback(): void;
    disconnectedCallback(): void;
    protected follow(...sources: readonly Readable<unknown>[]): void;
    protected abstract draw(): void;
}
export declare function define(name: string, element: CustomElementConstructor): void;
/** Another try would end the same way, or there is nothing to try. */
export declare function canRetry({ code }: Failure): boolean;
/** The buttons that `settle` works. */
export declare function remedies(id: number | undefined, failure: Failure, words: Words): Html;
export declare function settle(writes: Writes, { name, value }: HTMLButtonElement): void;
/** Calls `handle` with each button in `root` that is pressed. */
export declare function onButton(root: HTMLElement, handle: (button: HTMLButtonElement) => void): void;
export {};
