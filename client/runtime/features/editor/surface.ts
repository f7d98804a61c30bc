// A document in the DOM, in blocks, so that a keystroke lays out one of them.

import type { Splice, TextDocument } from "../text/api.js";
import { Block, type Label, type Point } from "./block.js";

/** In units. A block ends at the first end of a line after this many. */
const BLOCK_LENGTH = 2048;
/** A longer line is drawn as several. */
const MAX_LINE_LENGTH = 16_384;

export class Surface {
  readonly element: HTMLElement = document.createElement("div");
  /** The document has changed since it was drawn, so places in the DOM mean nothing. */
  isDirty = true;
  #blocks: Block[] = [new Block()];
  #gone: Block[] = [];

  splice({ from, to, length }: Splice): void {
    const [[block, start, first], [end, endStart, last]] = [this.find(from), this.find(to)];
    block.length = endStart + end.length - start + length - (to - from);
    this.#gone = this.#gone.concat(this.#blocks.splice(first + 1, last - first));
    block.isDirty = this.isDirty = true;
  }

  /** All is drawn anew, as a document of this length. */
  reset(length: number): void {
    this.splice({ from: 0, to: Infinity, length: 0 });
    (this.#blocks[0] as Block).length = length;
  }

  draw(source: TextDocument, label: Label): void {
    for (const { element } of this.#gone.splice(0)) element.remove();
    const blocks: Block[] = [];
    let start = 0;
    for (const first of this.#blocks) {
      const isDue = first.isDirty || first.element.parentNode !== this.element;
      const lengths =
        isDue && first.length > 2 * BLOCK_LENGTH ? cut(source.text(start, start + first.length)) : [first.length];
      lengths.forEach((length, at) => {
        const block = at ? new Block() : first;
        block.length = length;
        if (isDue)
          block.draw(
            source.runs(start, start + length),
            label,
            first === this.#blocks.at(-1) && at === lengths.length - 1,
          );
        if (block.element.parentNode !== this.element) {
          this.element.insertBefore(
            block.element,
            blocks.at(-1)?.element.nextSibling ?? (start ? null : this.element.firstChild),
          );
        }
        blocks.push(block);
        start += length;
      });
    }
    this.#blocks = blocks;
    this.isDirty = false;
  }

  /** The block that has an offset, where that starts, and its index. */
  find(offset: number): [Block, number, number] {
    return this.#search((block, start) => offset < start + block.length);
  }

  /** The same for a place in the DOM. One between blocks is in the next. */
  around([node, offset]: Point): [Block, number, number] {
    let child: Node | null | undefined = node === this.element ? node.childNodes[offset] : node;
    while (child && child.parentNode !== this.element) child = child.parentNode;
    while (child && !this.#blocks.some(({ element }) => element === child)) child = child.nextSibling;
    return this.#search(({ element }) => element === child);
  }

  offsetAt(point: Point): number {
    const [block, start] = this.around(point);
    if (block.element.contains(point[0])) return start + block.offsetAt(point);
    const probe = new Range();
    probe.selectNode(block.element);
    return probe.comparePoint(...point) > 0 || probe.endOffset === point[1] ? start + block.length : start;
  }

  pointAt(offset: number): Point {
    const [block, start] = this.find(offset);
    return block.pointAt(offset - start);
  }

  #search(isIt: (block: Block, start: number) => boolean): [Block, number, number] {
    for (let [index, start] = [0, 0]; ; index++) {
      const block = this.#blocks[index] as Block;
      if (index === this.#blocks.length - 1 || isIt(block, start)) return [block, start, index];
      start += block.length;
    }
  }
}

function cut(text: string): number[] {
  const lengths: number[] = [];
  for (let start = 0; start < text.length; start += lengths.at(-1) as number) {
    const ahead = text.slice(start, start + 2 * MAX_LINE_LENGTH);
    const line = ahead.indexOf("\n", BLOCK_LENGTH) + 1;
    const word = ahead.lastIndexOf(" ", MAX_LINE_LENGTH) + 1;
    const forced =
      word > BLOCK_LENGTH ? word : MAX_LINE_LENGTH + Number((ahead.codePointAt(MAX_LINE_LENGTH - 1) ?? 0) > 0xffff);
    lengths.push(line || (ahead.length < 2 * MAX_LINE_LENGTH ? ahead.length : forced));
  }
  return lengths;
}
