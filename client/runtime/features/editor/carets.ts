// Other people's carets and selections, over a surface.

import type { Cursor } from "../text/api.js";
import type { Surface } from "./surface.js";

const COLOURS = 6;

export class Carets {
  readonly element: HTMLElement = Object.assign(document.createElement("div"), {
    className: "ship-carets",
    ariaHidden: "true",
  });
  readonly #surface: Surface;
  #painted: (readonly [Highlight, Range])[] = [];

  constructor(surface: Surface) {
    this.#surface = surface;
  }

  draw(cursors: readonly Cursor[], name: (user: string) => string): void {
    for (const [highlight, range] of this.#painted.splice(0)) highlight.delete(range);
    const carets = cursors.map(({ user, anchor, head }) => {
      const colour = [...user].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % COLOURS, 0);
      if (anchor !== head && CSS.highlights)
        this.#paint(`ship-peer-${colour}`, Math.min(anchor, head), Math.max(anchor, head));
      const caret = this.#caretAt(head);
      Object.assign(caret.dataset, { user, name: name(user), colour });
      return caret;
    });
    this.element.replaceChildren(...carets);
  }

  /** The browser scrolls only for the edits that it makes itself. */
  reveal(offset: number): void {
    const probe = this.element.appendChild(this.#caretAt(offset));
    probe.scrollIntoView({ block: "nearest", inline: "nearest", behavior: "instant" });
    probe.remove();
  }

  #paint(name: string, from: number, to: number): void {
    const [highlight, range] = [CSS.highlights.get(name) ?? new Highlight(), new Range()];
    range.setStart(...this.#surface.pointAt(from));
    range.setEnd(...this.#surface.pointAt(to));
    CSS.highlights.set(name, highlight.add(range));
    this.#painted.push([highlight, range]);
  }

  #caretAt(offset: number): HTMLElement {
    const [[node, at], range] = [this.#surface.pointAt(offset), new Range()];
    range.setStart(node, at);
    range.collapse(true);
    // The start of a line has no box of its own, but what follows it has.
    const isAtStart = !(node instanceof Text) || node.data[at - 1] === "\n";
    if (isAtStart && node instanceof Text && at < node.length) range.setEnd(node, at + 1);
    else if (isAtStart) {
      const next = node instanceof Text ? node.parentElement?.nextSibling : node.childNodes[at];
      if (next) range.selectNode(next);
    }
    const { left, top, height } = range.getClientRects()[0] ?? range.getBoundingClientRect();
    const [origin, caret] = [this.element.getBoundingClientRect(), document.createElement("span")];
    caret.style.cssText = `left:${left - origin.left}px;top:${top - origin.top}px;height:${height}px`;
    return caret;
  }
}
