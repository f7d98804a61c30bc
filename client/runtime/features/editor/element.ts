import type { History, Writes } from "../../api/client.js";
import type { Synced } from "../../api/states.js";
import { define, onButton, remedies, SubscribedElement, settle } from "../elements/element.js";
import { html } from "../elements/html.js";
import { parse } from "../elements/render.js";
import { words } from "../elements/words.js";
import type { Reference, Run, TextDocument, TextState } from "../text/api.js";
import { Carets } from "./carets.js";
import { Input } from "./input.js";
import { Surface } from "./surface.js";
import { TextCursor } from "./text-cursor.js";

export interface TextView {
  /** Its name for a screen reader. */
  readonly label: string;
  readonly placeholder?: string;
  readonly readOnly?: boolean;
  /** What is shown for a reference. Call `show` again when that changes. */
  readonly reference?: (reference: Reference) => string;
  /** What is shown at a user's caret. */
  readonly name?: (user: string) => string;
}

interface Client {
  readonly writes: Writes;
  readonly history?: History;
}

interface Shown {
  readonly db: Client;
  readonly cursor: TextCursor;
  readonly view: TextView;
}

/** `<ship-text>`: an editor of one collaborative document. */
export class ShipText extends SubscribedElement {
  readonly #surface = new Surface();
  readonly #carets = new Carets(this.#surface);
  readonly #notes = Object.assign(document.createElement("div"), { role: "status" });
  readonly #input = new Input({
    surface: this.#surface,
    edit: (change) => this.#edit(change),
    selected: () => {
      const { cursor } = this.#shown as Shown;
      return cursor.source.runs(...(this.selection ?? [0, 0]));
    },
    label: ({ text, reference }: Run) => (reference ? this.#label(reference) : text),
  });
  #shown: Shown | undefined;
  #listening: AbortController | undefined;
  #isEditing = false;
  /** Why the last edit could not be made. */
  #complaint = "";
  #noted = "";
  #frame = 0;
  #mustReveal = false;

  constructor() {
    super();
    Object.assign(this.#surface.element, {
      className: "ship-sheet",
      role: "textbox",
      ariaMultiLine: "true",
      tabIndex: 0,
      translate: false,
    });
    for (const type of ["focus", "blur"]) this.#surface.element.addEventListener(type, () => this.#tell());
    this.#surface.element.addEventListener("click", ({ target, ctrlKey, metaKey }) => {
      const link = (target as Element).closest("a");
      if (link?.isContentEditable && (ctrlKey || metaKey)) open(link.href, "_blank", "noopener,noreferrer");
    });
    onButton(this.#notes, (button) => {
      settle((this.#shown as Shown).db.writes, button);
      this.focus();
    });
  }

  /** Shows `source` in place of what it showed before. */
  show(db: Client, source: TextDocument, view: TextView): void {
    this.#read();
    this.disconnectedCallback();
    this.#shown = {
      db,
      view,
      cursor: this.#shown?.cursor.source === source ? this.#shown.cursor : new TextCursor(source),
    };
    this.connectedCallback();
  }

  /** The last selection that was made here, for a toolbar. */
  get selection(): [from: number, to: number] | undefined {
    this.#read();
    return this.#shown?.cursor.range;
  }

  /** Sets a mark on the selection or on what is typed next, or takes it off. */
  toggle(mark: string): void {
    this.#edit((cursor) => cursor.toggle(mark));
    this.focus();
  }

  override focus(options?: FocusOptions): void {
    this.#surface.element.focus(options);
    this.#place();
  }

  override connectedCallback(): void {
    if (!this.#shown || !this.isConnected) return;
    const { cursor, view } = this.#shown;
    const { source } = cursor;
    if (!this.#surface.element.parentNode)
      this.replaceChildren(this.#surface.element, this.#carets.element, this.#notes);
    Object.assign(this.#surface.element, { ariaLabel: view.label, ariaPlaceholder: view.placeholder ?? null });
    this.#listening = new AbortController();
    const { signal } = this.#listening;
    const resized = new ResizeObserver(() => this.#paintSoon());
    resized.observe(this.#surface.element);
    document.addEventListener("selectionchange", () => this.#hasFocus && this.#tell(), { signal });
    this.#isEditing = true;
    this.follow(source);
    this.#isEditing = false;
    const { length } = source.text();
    this.#surface.reset(length);
    cursor.select(...(cursor.range.map((offset) => (source.isBoundary(offset) ? offset : length)) as [number, number]));
    const unwatch = source.watch((splice) => {
      if (!this.#isEditing) this.#read();
      this.#surface.splice(splice);
      this.#input.nativeEdit?.splices.push(splice);
      cursor.follow(splice);
    });
    signal.onabort = () => {
      unwatch();
      resized.disconnect();
      source.select();
    };
    this.draw();
  }

  override disconnectedCallback(): void {
    this.#listening?.abort();
    this.#input.nativeEdit = undefined;
    this.#carets.draw([], String);
    super.disconnectedCallback();
  }

  protected draw(): void {
    if (this.#isEditing) return;
    const { cursor, view } = this.#shown as Shown;
    const [synced, { element }] = [cursor.source.get(), this.#surface];
    const isEditable = "data" in synced && !view.readOnly;
    if (element.contentEditable !== `${isEditable}`)
      Object.assign(element, { contentEditable: isEditable, ariaReadOnly: !isEditable });
    if (this.dataset.state !== synced.state) this.dataset.state = synced.state;
    element.toggleAttribute("data-empty", "data" in synced && !synced.data.length && !this.#input.nativeEdit);
    this.#note(synced);
    if (this.#input.nativeEdit) return;
    if (this.#surface.isDirty) {
      this.#surface.draw(cursor.source, (reference) => this.#label(reference));
      // In a window that is not in front, it has the caret and no focus.
      if ((this.getRootNode() as Document).activeElement === element) this.#place();
    }
    this.#paintSoon();
  }

  get #hasFocus(): boolean {
    return this.#surface.element.matches(":focus");
  }

  #label(reference: Reference): string {
    return this.#shown?.view.reference?.(reference) || `${reference.table} ${reference.key}`;
  }

  #edit(change: (cursor: TextCursor, history: History | undefined) => void): void {
    if (!this.#shown) return;
    this.#read();
    this.#complaint = "";
    this.#isEditing = this.#mustReveal = true;
    try {
      if (this.#surface.element.isContentEditable) change(this.#shown.cursor, this.#shown.db.history);
    } catch (error) {
      this.#complaint = (error as Error).message;
    }
    this.#isEditing = false;
    this.draw();
    this.#tell();
  }

  /** Takes the DOM's selection, if that is here and means anything. */
  #read(): void {
    const [surface, { anchorNode, anchorOffset, focusNode, focusOffset }] = [
      this.#surface,
      getSelection() as Selection,
    ];
    const cursor = this.#shown?.cursor;
    if (
      surface.isDirty ||
      !anchorNode ||
      !focusNode ||
      ![anchorNode, focusNode].every((node) => surface.element.contains(node))
    )
      return;
    const ends = [surface.offsetAt([anchorNode, anchorOffset]), surface.offsetAt([focusNode, focusOffset])] as const;
    cursor?.select(...ends);
  }

  #place(): void {
    const { cursor } = this.#shown ?? {};
    if (!cursor || this.#surface.isDirty) return;
    getSelection()?.setBaseAndExtent(...this.#surface.pointAt(cursor.anchor), ...this.#surface.pointAt(cursor.head));
  }

  /** Shows the others this selection, while it has the focus. */
  #tell(): void {
    this.#read();
    const { source, anchor, head } = (this.#shown as Shown).cursor;
    if (this.#hasFocus && [anchor, head].every(source.isBoundary)) source.select(anchor, head);
    else source.select();
  }

  /** Whatever needs a layout waits for the frame. */
  #paintSoon(): void {
    if (!this.#mustReveal && !this.#carets.element.firstChild && !this.#shown?.cursor.source.cursors().length) return;
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      const { cursor, view } = this.#shown as Shown;
      if (this.#surface.isDirty || !this.isConnected) return;
      if (this.#mustReveal && this.#hasFocus) this.#carets.reveal(cursor.head);
      this.#mustReveal = false;
      this.#carets.draw(cursor.source.cursors(), view.name ?? String);
    });
  }

  #note(synced: Synced<TextState>): void {
    const failed = ("data" in synced ? synced.data.failed : []).map(
      ({ id, text, failure }) =>
        html`<div data-state="failed"><p class="ship-note"><span>${words.failed(failure)}</span>${remedies(id, failure, words)}</p>
          ${text && html`<blockquote tabindex="0">${text}</blockquote>`}</div>`,
    );
    const message =
      synced.state === "failure"
        ? words.unavailable(synced.failure)
        : "data" in synced
          ? this.#complaint
          : words.loading;
    const markup = String(html`${failed}${message && html`<p class="ship-message">${message}</p>`}`);
    if (markup !== this.#noted) this.#notes.replaceChildren(parse(markup));
    this.#noted = markup;
  }
}

define("ship-text", ShipText);
