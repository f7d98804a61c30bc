// What the elements' drafts and React's have in common.

/** What a key does to the draft in `field`. In a text area Enter breaks the line, unless its `enterkeyhint` is `done`. */
export function endOfDraft(event: KeyboardEvent, field: HTMLElement, hasDraft: boolean): "commit" | "discard" | null {
  // Safari ends a composition before it tells of the key that did so.
  if (event.isComposing || event.keyCode === 229) return null;
  const isArea = field.localName === "textarea";
  const breaksLine = isArea && field.enterKeyHint !== "done" && !event.ctrlKey && !event.metaKey;
  const how = event.key === "Escape" && hasDraft ? "discard" : event.key === "Enter" && !breaksLine ? "commit" : null;
  // Enter in an input still submits its form.
  if (how === "discard" || (how && isArea)) event.preventDefault();
  return how;
}

/** Whether `commit` took the text of `field`. If not, the field is invalid until it is edited, and says why. */
export function offer(field: HTMLInputElement | HTMLTextAreaElement, commit: (text: string) => void): boolean {
  field.setCustomValidity("");
  if (!field.checkValidity()) return false;
  try {
    commit(field.value);
    return true;
  } catch (error) {
    field.setCustomValidity(error instanceof Error ? error.message : String(error));
    return false;
  }
}

/**
 * Calls `commit` when the page is hidden or left, which blurs no field, until the returned function is called. If the
 * draft stays, the browser asks the user before it leaves.
 */
export function commitOnLeaving(commit: () => boolean): () => void {
  const listening = new AbortController();
  const { signal } = listening;
  // It runs before `<ship-status>` looks for writes that are not stored.
  addEventListener("beforeunload", (event) => commit() || event.preventDefault(), { signal, capture: true });
  // Safari on iOS never asks, and a phone may end a hidden page with no further event.
  addEventListener("pagehide", commit, { signal });
  document.addEventListener("visibilitychange", () => document.hidden && commit(), { signal });
  return () => listening.abort();
}
