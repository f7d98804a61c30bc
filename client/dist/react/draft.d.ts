import { type KeyboardEvent, type SyntheticEvent } from "react";
type Field = HTMLInputElement | HTMLTextAreaElement;
/** To spread on an `input` or a `textarea`. */
export interface DraftProps {
    readonly value: string;
    onChange(event: SyntheticEvent<Field>): void;
    onCompositionStart(event: SyntheticEvent<Field>): void;
    onBlur(): void;
    onKeyDown(event: KeyboardEvent<Field>): void;
}
/**
 * Lets a field own what is typed into it until Enter, a blur or its unmounting commits that, or Escape gives it up.
 * Otherwise it shows `value`. If `commit` throws, the draft stays.
 */
export declare function useDraft(value: string, commit: (text: string) => void): DraftProps;
export {};
