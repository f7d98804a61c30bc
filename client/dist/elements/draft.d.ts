export type TextField = HTMLInputElement | HTMLTextAreaElement;
type Commit = (text: string) => void;
/**
 * Lets `field` own what is typed into it until Enter or a blur commits that, or Escape gives it up. If `commit` throws,
 * the draft stays. Returns the function that shows the stored text, whenever there is no draft.
 */
export declare function draft(field: TextField, commit: (text: string) => void): (text: string) => void;
/** Keeps the drafts of the fields in `root` for which `commitOf` has a function. */
export declare function keepDrafts(root: HTMLElement, commitOf: (field: TextField) => Commit | undefined): void;
export declare function showText(field: TextField, text: string): void;
export declare function isTextField(target: unknown): target is TextField;
export {};
