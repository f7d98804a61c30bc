import { type Html } from "./html.js";
/**
 * Makes the contents of `parent` equal `markup`, touching only what differs, so focus, selection and drafts last.
 * Siblings are matched by tag, `data-key`, `id`, `name` and `type`, and then in order.
 */
export declare function render(parent: Element, markup: Html): void;
export declare function parse(markup: Html | string): DocumentFragment;
/** Makes `element` like `model`, whose nodes it may take. */
export declare function morph(element: Element, model: Element): void;
