import { type KeyboardEvent, type SyntheticEvent, useEffect, useLayoutEffect, useRef, useState } from "react";
import { commitOnLeaving, endOfDraft, offer } from "../../features/elements/typing.js";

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
 * Lets a field own what is typed into it until Enter, a blur, its unmounting or leaving the page commits that, or
 * Escape gives it up. Otherwise it shows `value`. If `commit` throws, the draft stays.
 */
export function useDraft(value: string, commit: (text: string) => void): DraftProps {
  const [text, setText] = useState<string>();
  /** The field, and the `value` that it had when the typing began. */
  const open = useRef<{ readonly field: Field; readonly before: string }>(undefined);
  const latest = useRef(commit);

  function type({ currentTarget: field }: SyntheticEvent<Field>): void {
    field.setCustomValidity("");
    open.current ??= { field, before: value };
    setText(field.value);
  }

  /** Returns false if the draft stays. */
  function end(keep: boolean): boolean {
    if (!open.current) return true;
    const { field, before } = open.current;
    if (keep && field.value !== before && !offer(field, latest.current)) return false;
    field.setCustomValidity("");
    open.current = undefined;
    setText(undefined);
    return true;
  }

  useEffect(() => {
    latest.current = commit;
  });
  // biome-ignore lint/correctness/useExhaustiveDependencies: `end` reads only refs
  useEffect(() => () => void end(true), []);
  const isOpen = text !== undefined;
  // biome-ignore lint/correctness/useExhaustiveDependencies: `end` reads only refs
  useLayoutEffect(() => (isOpen ? commitOnLeaving(() => end(true)) : undefined), [isOpen]);

  return {
    value: text ?? value,
    onChange: type,
    onCompositionStart: type,
    onBlur: () => void end(true),
    onKeyDown({ nativeEvent, currentTarget: field }) {
      const how = endOfDraft(nativeEvent, field, open.current !== undefined);
      if (how && !end(how === "commit")) field.reportValidity();
    },
  };
}
