import { commitOnLeaving, endOfDraft, offer } from "./typing.js";

export type TextField = HTMLInputElement | HTMLTextAreaElement;
type Commit = (text: string) => void;

interface Draft {
  /** The text that the field had when the typing began, and the text that it would show now. */
  readonly before: string;
  latest: string;
  readonly stopListening: () => void;
}

const drafts = new WeakMap<TextField, Draft>();
/** For each element that keeps the drafts within it, what gives the function that commits a field's. */
const keepers = new WeakMap<Node, (field: TextField) => Commit | undefined>();
/** The fields whose text a script has set or watched. */
const shown = new WeakSet<TextField>();

/**
 * Lets `field` own what is typed into it until Enter, a blur or leaving the page commits that, or Escape gives it up.
 * If `commit` throws, the draft stays. Returns the function that shows the stored text, whenever there is no draft.
 */
export function draft(field: TextField, commit: (text: string) => void): (text: string) => void {
  keepDrafts(field, () => commit);
  return (text) => showText(field, text);
}

/** Keeps the drafts of the fields in `root` for which `commitOf` has a function. */
export function keepDrafts(root: HTMLElement, commitOf: (field: TextField) => Commit | undefined): void {
  function listen<Type extends keyof HTMLElementEventMap>(
    type: Type,
    handle: (field: TextField, commit: Commit, event: HTMLElementEventMap[Type]) => void,
  ): void {
    root.addEventListener(type, (event) => {
      const commit = isTextField(event.target) && commitOf(event.target);
      if (commit) handle(event.target as TextField, commit, event);
    });
  }
  keepers.set(root, commitOf);
  listen("compositionstart", begin);
  listen("input", (field, _, event) => {
    const isUndone = (event as InputEvent).inputType === "historyUndo" && field.value === drafts.get(field)?.before;
    if (isUndone) end(field);
    else begin(field);
  });
  // These are worked with a pointer, which does not blur them when it lets go.
  listen("change", (field, commit) => /^(color|range)$/.test(field.type) && end(field, commit));
  // A row that is drawn away blurs its field, and a write must not start in the middle of a drawing.
  listen("focusout", (field, commit) => queueMicrotask(() => end(field, commit)));
  listen("keydown", (field, commit, event) => {
    const how = endOfDraft(event, field, drafts.has(field));
    if (how && !end(field, how === "commit" ? commit : undefined)) field.reportValidity();
  });
}

export function showText(field: TextField, text: string): void {
  // The user may have typed into a server-rendered field before any script ran.
  if (field.matches(":focus") && !shown.has(field) && field.value !== field.defaultValue) begin(field);
  shown.add(field);
  const open = drafts.get(field);
  if (open) open.latest = text;
  else if (field.defaultValue !== text) put(field, text);
}

export function isTextField(target: unknown): target is TextField {
  if (target instanceof HTMLTextAreaElement) return true;
  return target instanceof HTMLInputElement && !/^(button|checkbox|file|image|radio|reset|submit)$/.test(target.type);
}

function begin(field: TextField): void {
  field.setCustomValidity("");
  shown.add(field);
  if (drafts.has(field)) return;
  const stopListening = commitOnLeaving(() => end(field, field.isConnected ? commitFor(field) : undefined));
  drafts.set(field, { before: field.defaultValue, latest: field.defaultValue, stopListening });
}

function commitFor(field: TextField, node: Node | null = field): Commit | undefined {
  return node ? (keepers.get(node)?.(field) ?? commitFor(field, node.parentNode)) : undefined;
}

/** Without `commit`, gives the draft up. Returns false if it stays. */
function end(field: TextField, commit?: Commit): boolean {
  const open = drafts.get(field);
  if (!open) return true;
  if (commit && field.value !== open.before && !offer(field, commit)) return false;
  drafts.delete(field);
  open.stopListening();
  field.setCustomValidity("");
  put(field, open.latest);
  return true;
}

function put(field: TextField, text: string): void {
  const { selectionStart, selectionEnd, selectionDirection } = field;
  const isChange = field.value !== text;
  if (field.defaultValue !== text) field.defaultValue = text;
  if (field.value !== text) field.value = text;
  if (isChange && selectionStart !== null && field.matches(":focus")) {
    field.setSelectionRange(selectionStart, selectionEnd, selectionDirection ?? undefined);
  }
}
