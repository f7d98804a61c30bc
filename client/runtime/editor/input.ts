// What the keyboard, the clipboard and an input method do to a sheet.

import type { History } from "../api.js";
import type { Run, Splice } from "../collab/api.js";
import { type Block, overlap, type Point } from "./block.js";
import type { Sheet } from "./sheet.js";
import { shifted, type Typist } from "./typist.js";

const RUNS = "application/x-ship-text";

/** What input needs of the element. */
export interface Editor {
  readonly sheet: Sheet;
  /** Runs `change` at the DOM's selection, and draws. It does nothing while the text cannot be edited. */
  edit(change: (typist: Typist, history: History | undefined) => void): void;
  selected(): Run[];
  label(run: Run): string;
}

/** A block in which the browser writes, with what it had and what the document has had since. */
interface Loan {
  readonly block: Block;
  readonly start: number;
  readonly drawn: string;
  /** Nothing after this offset is taken as unchanged at the start. */
  readonly caret: number;
  readonly splices: Splice[];
}

export class Input {
  /** While there is one, drawing would break off the composition. */
  loan: Loan | undefined;
  readonly #editor: Editor;

  constructor(editor: Editor) {
    this.#editor = editor;
    const { element } = editor.sheet;
    element.addEventListener("beforeinput", (event) => this.#beforeInput(event));
    element.addEventListener("keydown", (event) => this.#keyDown(event));
    element.addEventListener("compositionstart", () => this.#compose());
    element.addEventListener("compositionend", () => this.#takeBack());
    // An extension may write with no warning.
    element.addEventListener("input", (event) => {
      const selection = getSelection();
      if ((event as InputEvent).isComposing || this.loan || !selection?.focusNode) return;
      this.#lend(editor.sheet.around([selection.focusNode, selection.focusOffset]), Infinity);
      this.#takeBack();
    });
    for (const type of ["copy", "cut"] as const) element.addEventListener(type, (event) => this.#copy(event));
    element.addEventListener("paste", (event) => {
      event.preventDefault();
      editor.edit((typist) => paste(typist, event.clipboardData));
    });
    element.addEventListener("dragstart", (event) => event.preventDefault());
  }

  #beforeInput(event: InputEvent): void {
    const { inputType, data, dataTransfer } = event;
    if (this.loan || !event.cancelable) return;
    event.preventDefault();
    this.#editor.edit((typist, history) => {
      const [from, to] = this.#rangeOf(event, typist.range);
      const [, verb, what = ""] = /^([a-z]+)(.*)/.exec(inputType) ?? [];
      const text = /^(Paragraph|LineBreak)$/.test(what) ? "\n" : (data ?? dataTransfer?.getData("text/plain"));
      if (verb === "insert" && text) typist.type(text, [from, to]);
      if (verb === "delete") typist.erase(from, to, what.endsWith("Forward"));
      if (verb === "format" && /^(Bold|Italic|Underline)$/.test(what)) typist.toggle(what.toLowerCase());
      if (verb === "history") turn(typist, history, what === "Undo" ? "undo" : "redo");
    });
  }

  /** The browser takes a block that it has not laid out for one character, so its word counts only within a block. */
  #rangeOf(event: InputEvent, selected: [number, number]): [number, number] {
    const [{ sheet }, [target]] = [this.#editor, event.getTargetRanges()];
    if (!target) return selected;
    const start: Point = [target.startContainer, target.startOffset];
    const end: Point = [target.endContainer, target.endOffset];
    const [{ element }] = sheet.around(start);
    return element.contains(start[0]) && element.contains(end[0])
      ? [sheet.offsetAt(start), sheet.offsetAt(end)]
      : selected;
  }

  /** The browser asks for an undo only if it has made an edit itself. */
  #keyDown(event: KeyboardEvent): void {
    const key = (event.ctrlKey || event.metaKey) && !event.altKey && !this.loan && event.key.toLowerCase();
    if (key !== "z" && key !== "y") return;
    event.preventDefault();
    this.#editor.edit((typist, history) => turn(typist, history, key === "y" || event.shiftKey ? "redo" : "undo"));
  }

  #compose(): void {
    let caret = 0;
    this.#takeBack();
    // With the selection gone, the browser keeps to one block.
    this.#editor.edit((typist) => {
      typist.put([]);
      caret = typist.head;
    });
    const found = this.#editor.sheet.find(caret);
    found[0].survey();
    this.#lend(found, caret);
  }

  #lend([block, start]: [Block, number, number], caret: number): void {
    block.isLent = block.isDirty = this.#editor.sheet.isDirty = true;
    this.loan = { block, start, drawn: block.drawn, caret, splices: [] };
  }

  #takeBack(): void {
    if (!this.loan) return;
    const { block, start, drawn, caret, splices } = this.loan;
    const now = block.read();
    const { head, tail } = overlap(drawn, now, caret - start);
    const [from, to] = [start + head, start + drawn.length - tail].map((offset) => splices.reduce(shifted, offset)) as [
      number,
      number,
    ];
    this.loan = undefined;
    this.#editor.edit((typist) => {
      // What others have typed there meanwhile is not the input method's to replace.
      const isIntact = typist.source.text(from, to) === drawn.slice(head, drawn.length - tail);
      typist.type(now.slice(head, now.length - tail), [isIntact ? from : to, to]);
    });
  }

  #copy(event: ClipboardEvent): void {
    const runs = this.#editor.selected();
    if (!runs.length) return;
    event.preventDefault();
    event.clipboardData?.setData("text/plain", runs.map(this.#editor.label).join(""));
    event.clipboardData?.setData(RUNS, JSON.stringify(runs));
    if (event.type === "cut") this.#editor.edit((typist) => typist.put([]));
  }
}

/** Other programs' markup is never read. */
function paste(typist: Typist, clipboard: DataTransfer | null): void {
  const [runs, text] = [clipboard?.getData(RUNS), clipboard?.getData("text/plain")];
  if (runs) typist.put(JSON.parse(runs));
  else if (text) typist.type(text);
}

/** The caret goes to what has changed. */
function turn(typist: Typist, history: History | undefined, verb: "undo" | "redo"): void {
  const stop = typist.source.watch(({ from, length }) => typist.select(from + length));
  history?.[verb]();
  stop();
}
