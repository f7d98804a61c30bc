// What the keyboard, the clipboard and an input method do to a surface.

import type { History } from "../../api/client.js";
import type { Run, Splice } from "../text/api.js";
import { type Block, overlap, type Point } from "./block.js";
import type { Surface } from "./surface.js";
import { shifted, type TextCursor } from "./text-cursor.js";

const RUNS = "application/x-ship-text";
const MARK_KEYS: Readonly<Record<string, string>> = { B: "bold", I: "italic", U: "underline" };

/** What input needs of the element. */
export interface Editor {
  readonly surface: Surface;
  /** Runs `change` at the DOM's selection, and draws. It does nothing while the text cannot be edited. */
  edit(change: (cursor: TextCursor, history: History | undefined) => void): void;
  selected(): Run[];
  label(run: Run): string;
}

/** A block in which the browser writes, with what it had and what the document has had since. */
interface NativeEdit {
  readonly block: Block;
  readonly start: number;
  readonly drawn: string;
  /** Nothing after this offset is taken as unchanged at the start. */
  readonly caret: number;
  readonly splices: Splice[];
}

export class Input {
  /** While there is one, drawing would break off the composition. */
  nativeEdit: NativeEdit | undefined;
  readonly #editor: Editor;

  constructor(editor: Editor) {
    this.#editor = editor;
    const { element } = editor.surface;
    element.addEventListener("beforeinput", (event) => this.#beforeInput(event));
    element.addEventListener("keydown", (event) => this.#keyDown(event));
    element.addEventListener("compositionstart", () => this.#compose());
    element.addEventListener("compositionend", () => this.#endNativeEdit());
    // An extension may write with no warning.
    element.addEventListener("input", (event) => {
      const selection = getSelection();
      if ((event as InputEvent).isComposing || this.nativeEdit || !selection?.focusNode) return;
      this.#beginNativeEdit(editor.surface.around([selection.focusNode, selection.focusOffset]), Infinity);
      this.#endNativeEdit();
    });
    for (const type of ["copy", "cut"] as const) element.addEventListener(type, (event) => this.#copy(event));
    element.addEventListener("paste", (event) => {
      event.preventDefault();
      editor.edit((cursor) => paste(cursor, event.clipboardData));
    });
    element.addEventListener("dragstart", (event) => event.preventDefault());
  }

  #beforeInput(event: InputEvent): void {
    const { inputType, data, dataTransfer } = event;
    if (this.nativeEdit || !event.cancelable) return;
    event.preventDefault();
    this.#editor.edit((cursor, history) => {
      const [from, to] = this.#rangeOf(event, cursor.range);
      const [, verb, what = ""] = /^([a-z]+)(.*)/.exec(inputType) ?? [];
      const text = /^(Paragraph|LineBreak)$/.test(what) ? "\n" : (data ?? dataTransfer?.getData("text/plain"));
      if (verb === "insert" && text) cursor.type(text, [from, to]);
      if (verb === "delete") cursor.erase(from, to, what.endsWith("Forward"));
      if (verb === "format" && /^(Bold|Italic|Underline)$/.test(what)) cursor.toggle(what.toLowerCase());
      if (verb === "history") turn(cursor, history, what === "Undo" ? "undo" : "redo");
    });
  }

  /** The browser takes a block that it has not laid out for one character, so its word counts only within a block. */
  #rangeOf(event: InputEvent, selected: [number, number]): [number, number] {
    const [{ surface }, [target]] = [this.#editor, event.getTargetRanges()];
    // WebKit puts a caret at the start of such a block.
    if (!target || (target.collapsed && event.inputType !== "insertFromDrop")) return selected;
    const start: Point = [target.startContainer, target.startOffset];
    const end: Point = [target.endContainer, target.endOffset];
    const [{ element }] = surface.around(start);
    return element.contains(start[0]) && element.contains(end[0])
      ? [surface.offsetAt(start), surface.offsetAt(end)]
      : selected;
  }

  /** The browser asks for an undo only if it has made an edit itself, and Firefox has no keys for marks. */
  #keyDown(event: KeyboardEvent): void {
    // Only `keyCode` gives the letter of a shortcut on every layout, Latin or not.
    const key = (event.ctrlKey || event.metaKey) && !event.altKey && String.fromCharCode(event.keyCode);
    // On a Mac, Ctrl+B moves the caret.
    const mark = key && !event.shiftKey && event.metaKey === /^(Mac|iP)/.test(navigator.platform) && MARK_KEYS[key];
    if (this.nativeEdit || !(mark || key === "Z" || key === "Y")) return;
    event.preventDefault();
    const verb = key === "Y" || event.shiftKey ? "redo" : "undo";
    this.#editor.edit((cursor, history) => (mark ? cursor.toggle(mark) : turn(cursor, history, verb)));
  }

  #compose(): void {
    let caret = 0;
    this.#endNativeEdit();
    // With the selection gone, the browser keeps to one block.
    this.#editor.edit((cursor) => {
      cursor.put([]);
      caret = cursor.head;
    });
    const found = this.#editor.surface.find(caret);
    found[0].survey();
    this.#beginNativeEdit(found, caret);
  }

  #beginNativeEdit([block, start]: [Block, number, number], caret: number): void {
    block.isInNativeEdit = block.isDirty = this.#editor.surface.isDirty = true;
    this.nativeEdit = { block, start, drawn: block.drawn, caret, splices: [] };
  }

  #endNativeEdit(): void {
    if (!this.nativeEdit) return;
    const { block, start, drawn, caret, splices } = this.nativeEdit;
    const now = block.read();
    const { head, tail } = overlap(drawn, now, caret - start);
    const [from, to] = [start + head, start + drawn.length - tail].map((offset) => splices.reduce(shifted, offset)) as [
      number,
      number,
    ];
    this.nativeEdit = undefined;
    this.#editor.edit((cursor) => {
      // What others have typed there meanwhile is not the input method's to replace.
      const isIntact = cursor.source.text(from, to) === drawn.slice(head, drawn.length - tail);
      cursor.type(now.slice(head, now.length - tail), [isIntact ? from : to, to]);
    });
  }

  #copy(event: ClipboardEvent): void {
    const runs = this.#editor.selected();
    if (!runs.length) return;
    event.preventDefault();
    event.clipboardData?.setData("text/plain", runs.map(this.#editor.label).join(""));
    event.clipboardData?.setData(RUNS, JSON.stringify(runs));
    if (event.type === "cut") this.#editor.edit((cursor) => cursor.put([]));
  }
}

/** Other programs' markup is never read. */
function paste(cursor: TextCursor, clipboard: DataTransfer | null): void {
  const [runs, text] = [clipboard?.getData(RUNS), clipboard?.getData("text/plain")];
  if (runs) cursor.put(JSON.parse(runs));
  else if (text) cursor.type(text);
}

/** The caret goes to what has changed. */
function turn(cursor: TextCursor, history: History | undefined, verb: "undo" | "redo"): void {
  const stop = cursor.source.watch(({ from, length }) => cursor.select(from + length));
  history?.[verb]();
  stop();
}
