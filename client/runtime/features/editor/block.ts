// Some whole lines of a document in the DOM, beside whatever browser extensions have put there.

import type { Reference, Run } from "../text/api.js";
import { OBJECT } from "../text/handle.js";

export type Point = readonly [node: Node, offset: number];
export type Label = (reference: Reference) => string;

/** What was replaced, as units that stay at the start and at the end. */
export interface Overlap {
  readonly head: number;
  readonly tail: number;
}

interface Piece {
  readonly element: HTMLElement;
  /** Its marks. */
  readonly key: string;
  readonly isAtom: boolean;
  text: string;
}

/** Nodes that hold nothing of a document, and are never changed. */
const foreignNodes = new WeakSet<Node>();

export class Block {
  readonly element: HTMLElement = document.createElement("div");
  /** In the document, which may be ahead of what is drawn. */
  length = 0;
  isDirty = true;
  /** The browser is writing in it, so a new node is no extension's. */
  isInNativeEdit = false;
  #pieces: Piece[] = [];
  /** Gives a last line that is empty its height. */
  readonly #end = document.createElement("br");

  get drawn(): string {
    return this.#pieces.reduce((all, { text }) => all + text, "");
  }

  /** What the browser has made of it. */
  read(node: Node = this.element): string {
    if (foreignNodes.has(node)) return "";
    if (this.#pieces.some(({ element, isAtom }) => isAtom && element === node)) return OBJECT;
    return node instanceof Text ? node.data : Array.from(node.childNodes, (child) => this.read(child)).join("");
  }

  draw(runs: readonly Run[], label: Label, isLast: boolean): void {
    this.survey();
    const old = this.#pieces.filter(({ element }) => element.parentNode === this.element);
    const keys = runs.map(({ marks, reference }) => JSON.stringify([marks, !reference]));
    let [head, tail] = [0, 0];
    const most = Math.min(old.length, runs.length);
    while (head < most && old[head]?.key === keys[head]) head++;
    while (head + tail < most && old.at(-1 - tail)?.key === keys.at(-1 - tail)) tail++;
    const made = runs.slice(head, runs.length - tail).map((run, at) => pieceOf(run, keys[head + at] as string));
    this.#pieces = [...old.slice(0, head), ...made, ...old.slice(old.length - tail)];
    const own = new Set<Node>([...this.#pieces.map(({ element }) => element), ...(isLast ? [this.#end] : [])]);
    for (const child of [...this.element.childNodes]) if (!own.has(child) && !foreignNodes.has(child)) child.remove();
    if (isLast && !this.#end.parentNode) this.element.append(this.#end);
    const next = this.#pieces[head + made.length]?.element ?? (isLast ? this.#end : null);
    for (const { element } of made) this.element.insertBefore(element, next);
    runs.forEach(({ text, reference }, at) => {
      const piece = this.#pieces[at] as Piece;
      if (this.isInNativeEdit || reference || piece.text !== text)
        write(piece.element, reference ? label(reference) : text);
      piece.text = text;
    });
    this.isDirty = this.isInNativeEdit = false;
  }

  /** Takes note of what has been added. An extension may also wrap the text that is there, which stays the document's. */
  survey(): void {
    if (this.isInNativeEdit) return;
    const own = new Set<Node>([this.#end]);
    for (const { element, text, isAtom } of this.#pieces) {
      own.add(element);
      if (isAtom || !element.firstElementChild || textIn(textsOf(element)) === text) continue;
      for (const child of element.children) foreignNodes.add(child);
    }
    for (const child of this.element.childNodes) if (!own.has(child)) foreignNodes.add(child);
  }

  offsetAt(point: Point): number {
    this.survey();
    const before = new Range();
    before.setStart(this.element, 0);
    before.setEnd(...point);
    let offset = 0;
    for (const { element, isAtom } of this.#pieces) {
      if (before.comparePoint(element, 0) > 0) break;
      if (isAtom) offset++;
      for (const text of isAtom ? [] : textsOf(element)) {
        if (text === point[0]) return offset + point[1];
        if (before.comparePoint(text, 0) <= 0) offset += text.length;
      }
    }
    return offset;
  }

  pointAt(offset: number): Point {
    this.survey();
    const indexOf = (child: Node) => Array.prototype.indexOf.call(this.element.childNodes, child);
    let left = offset;
    for (const { element, isAtom, text } of this.#pieces) {
      if (isAtom && !left) return [this.element, indexOf(element)];
      if (!isAtom && left <= text.length) return pointIn(textsOf(element), left) ?? [element, 0];
      left -= text.length;
    }
    return [this.element, this.#end.parentNode ? indexOf(this.#end) : this.element.childNodes.length];
  }
}

/** No surrogate pair is split, and at most `limit` units stay at the start. */
export function overlap(a: string, b: string, limit = Infinity): Overlap {
  const most = Math.min(a.length, b.length);
  const isLow = (at: number) => (a.charCodeAt(at) & 0xfc00) === 0xdc00;
  let [head, tail] = [0, 0];
  while (head < Math.min(most, limit) && a[head] === b[head]) head++;
  if (isLow(head)) head--;
  while (head + tail < most && a.at(-1 - tail) === b.at(-1 - tail)) tail++;
  return { head, tail: isLow(a.length - tail) ? tail - 1 : tail };
}

function pieceOf({ marks, reference }: Run, key: string): Piece {
  // Anybody who types may have made the mark.
  const isLink = !reference && /^(https?:\/\/|mailto:)/i.test(`${marks.link}`);
  const element = document.createElement(isLink ? "a" : marks.bold ? "strong" : marks.italic ? "em" : "span");
  if (isLink) Object.assign(element, { href: marks.link, target: "_blank", rel: "noopener noreferrer" });
  if (reference) element.contentEditable = "false";
  for (const [name, value] of Object.entries(marks))
    element.setAttribute(`data-mark-${name}`, value === true ? "" : value);
  return { element, key, isAtom: reference !== undefined, text: "" };
}

/** Changes no more than it must, so that spelling marks and an extension's wrappers stay. */
function write(element: HTMLElement, wanted: string): void {
  const texts = textsOf(element);
  const had = textIn(texts);
  if (had === wanted) return;
  const { head, tail } = overlap(had, wanted);
  let [start, inserted] = [0, wanted.slice(head, wanted.length - tail)];
  for (const text of texts) {
    const [from, to] = [Math.max(head - start, 0), Math.min(had.length - tail - start, text.length)];
    start += text.length;
    if (from > to) continue;
    text.replaceData(from, to - from, inserted);
    inserted = "";
  }
  if (inserted) element.append(inserted);
}

function textsOf(node: Node): Text[] {
  return foreignNodes.has(node) ? [] : node instanceof Text ? [node] : [...node.childNodes].flatMap(textsOf);
}

function textIn(texts: readonly Text[]): string {
  return texts.reduce((all, { data }) => all + data, "");
}

function pointIn([text, ...rest]: readonly Text[], offset: number): Point | undefined {
  return text && (offset <= text.length ? [text, offset] : pointIn(rest, offset - text.length));
}
