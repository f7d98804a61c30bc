/** Markup that is safe to put in a page. `String(markup)` gives its text. */
declare class Html {
    #private;
    constructor(text: string);
    toString(): string;
}
export type { Html };
/**
 * A template whose values stay text. Between tags a value may also be `html`, or an array, and `false`, `null` and
 * `undefined` give nothing. In a tag it goes in a quoted attribute, or names a boolean one: `${done && "checked"}`.
 */
export declare function html(strings: TemplateStringsArray, ...values: readonly unknown[]): Html;
