// The selection in one document, and the edits that are made at it.

import type { Marks, Run, Splice, TextDocument } from "../text/api.js";

/** Where an offset is after a splice. What is inserted right there comes after it. */
export function shifted(offset: number, { from, to, length }: Splice): number {
  if (offset <= from) return offset;
  return offset < to ? Math.min(offset, from + length) : offset + length - (to - from);
}

export class TextCursor {
  readonly source: TextDocument;
  anchor = 0;
  head = 0;
  /** The marks that were chosen for what is typed next. */
  #chosen: Marks | undefined;

  constructor(source: TextDocument) {
    this.source = source;
  }

  get range(): [from: number, to: number] {
    return [Math.min(this.anchor, this.head), Math.max(this.anchor, this.head)];
  }

  select(anchor: number, head = anchor): void {
    if (anchor !== this.anchor || head !== this.head) this.#chosen = undefined;
    [this.anchor, this.head] = [anchor, head];
  }

  follow(splice: Splice): void {
    [this.anchor, this.head] = [shifted(this.anchor, splice), shifted(this.head, splice)];
  }

  /** Text takes the marks of what it continues. */
  type(text: string, [from, to] = this.range): void {
    const clean = text.replace(/\r\n?/g, "\n").replace(/[\0\p{Cs}]/gu, "\uFFFD");
    this.put([{ text: clean, marks: this.#marksAt(from, to) }], [from, to]);
  }

  put(runs: readonly Run[], [from, to] = this.range): void {
    // What is selected goes last, so that it stays if a run is refused.
    let end = to;
    for (const { text, marks } of runs.slice(0, -1)) {
      this.source.replace(end, end, text, marks);
      end += text.length;
    }
    const { text = "", marks } = runs.at(-1) ?? {};
    this.source.replace(end === to ? from : end, end, text, marks);
    if (end !== to) this.source.replace(from, to, "");
    this.select(from + end - to + text.length);
  }

  /** With nothing between the two, it takes the character before or after. */
  erase(from: number, to: number, isForward: boolean): void {
    const near = from === to ? this.#beside(from, isForward) : from;
    this.put([], [Math.min(from, near), Math.max(to, near)]);
  }

  /** Sets a mark on the selection, or takes it off if all of that has it. */
  toggle(name: string): void {
    const [from, to] = this.range;
    const { [name]: had, ...others } = this.#marksAt(from, to);
    const isOn = from < to ? this.source.runs(from, to).every(({ marks }) => marks[name]) : had;
    if (from < to) this.source.mark(from, to, { [name]: isOn ? null : true });
    else this.#chosen = isOn ? others : { ...others, [name]: true };
  }

  #marksAt(from: number, to: number): Marks {
    const [before, after] = [false, true].map((isForward) => {
      const near = this.#beside(from, isForward);
      return this.source.runs(Math.min(from, near), Math.max(from, near))[0]?.marks;
    });
    const { reference: _, link, ...marks } = (from < to ? after : (before ?? after)) ?? {};
    // A link does not grow at its ends.
    return this.#chosen ?? (link && link === before?.link && link === after?.link ? { ...marks, link } : marks);
  }

  #beside(offset: number, isForward: boolean): number {
    const step = isForward ? 1 : -1;
    return [offset + step, offset + 2 * step].find(this.source.isBoundary) ?? offset;
  }
}
