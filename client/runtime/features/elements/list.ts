import type { Writes } from "../../api/client.js";
import type { Live } from "../../api/live.js";
import type { Entry } from "../../api/states.js";
import { arrange } from "./arrange.js";
import { isTextField, keepDrafts } from "./draft.js";
import { define, onButton, SubscribedElement, settle } from "./element.js";
import {
  entriesOf,
  keyMaker,
  type ListData,
  type ListView,
  listHtml,
  messageOf,
  rowHtml,
  shownRow,
  wordsOf,
} from "./markup.js";
import { morph, parse } from "./render.js";

type AnyEntry = Entry<unknown>;

interface Shown {
  readonly writes: Writes;
  readonly source: Live<ListData<AnyEntry>>;
  readonly view: ListView<AnyEntry>;
}

interface Row {
  readonly element: Element;
  /** A row that the server rendered has none of these until it is first drawn. */
  entry?: AnyEntry;
  view?: ListView<AnyEntry>;
  markup?: string;
}

/** `<ship-list>`: the rows of a query, of which a change touches only those that it changes. */
export class ShipList extends SubscribedElement {
  #shown: Shown | undefined;
  #rows: Map<string | null, Row> | undefined;
  /** The failed writes that are no news: those of the last drawing. */
  #announced: Set<unknown> | undefined;

  constructor() {
    super();
    keepDrafts(this, (field) => this.#handler(field));
    onButton(this, (button) => {
      if (this.#shown && this.#rowOf(button)) settle(this.#shown.writes, button);
      this.#handler(button)?.(button.value);
    });
    this.addEventListener("change", ({ target }) => {
      const control = target as HTMLInputElement;
      const handle = !isTextField(target) && this.#handler(control);
      if (!handle) return;
      const row = this.#rowOf(control) as Row;
      try {
        handle(control.value);
      } finally {
        // The control goes back to what is true, if the handler wrote nothing.
        if (row.entry && row.markup) morph(row.element, parse(row.markup).firstChild as Element);
      }
    });
  }

  /** Shows `source` in place of what it showed before. Rows that `listHtml` rendered into it are kept. */
  show<E extends AnyEntry>(db: { readonly writes: Writes }, source: Live<ListData<E>>, view: ListView<E>): void {
    this.#shown = { writes: db.writes, source, view: view as unknown as ListView<AnyEntry> };
    this.follow(source);
  }

  protected draw(): void {
    const { source, view } = this.#shown as Shown;
    const synced = source.get();
    if (!this.querySelector(":scope > .ship-spoken")) this.replaceChildren(parse(listHtml({ state: "idle" }, view)));
    const [list, message, spoken] = Array.from(this.children) as [Element, Element, Element];
    // What the server rendered is better than nothing.
    if (!this.#rows && list.firstChild && (synced.state === "idle" || synced.state === "loading")) return;
    const entries = entriesOf(synced);
    this.#drawRows(list, entries, view);
    if (list.getAttribute("data-state") !== synced.state) list.setAttribute("data-state", synced.state);
    if (view.label && list.ariaLabel !== view.label) list.ariaLabel = view.label;
    const text = messageOf(synced, view);
    if (message.textContent !== text) message.textContent = text;
    this.#announce(spoken, entries, view);
  }

  #drawRows(list: Element, entries: readonly AnyEntry[], view: ListView<AnyEntry>): void {
    const before =
      this.#rows ?? new Map(Array.from(list.children, (element) => [element.getAttribute("data-key"), { element }]));
    const rows = new Map<string | null, Row>();
    const keyOf = keyMaker(view);
    const elements = entries.map((entry) => {
      const key = keyOf(entry);
      if (rows.has(key)) throw new TypeError(`ship-list: two rows have the key "${key}"`);
      const row = drawRow(before.get(key), entry, key, view);
      rows.set(key, row);
      return row.element;
    });
    // Until they are gone, the rows that leave may still have a draft to commit.
    this.#rows = before;
    arrange(list, elements);
    this.#rows = rows;
  }

  /** Says each failure once, however many rows it marks. */
  #announce(spoken: Element, entries: readonly AnyEntry[], view: ListView<AnyEntry>): void {
    const failed = entries.filter((entry) => entry.state === "failed");
    const news = failed.find(({ failure }) => this.#announced?.has(failure.write) === false);
    this.#announced = new Set(failed.map(({ failure }) => failure.write));
    if (news) spoken.textContent = wordsOf(view).failed(news.failure, news);
    else if (!failed.length && spoken.firstChild) spoken.textContent = "";
  }

  #rowOf(control: Element): Row | undefined {
    let element: Element | null = control;
    while (element && element.parentElement !== this.firstElementChild) element = element.parentElement;
    return control.closest("ship-list") === this
      ? this.#rows?.get(element?.getAttribute("data-key") ?? null)
      : undefined;
  }

  #handler(control: Element & { readonly name: string }): ((value: string) => void) | undefined {
    const { entry, view: { on = {} } = {} } = this.#rowOf(control) ?? {};
    if (!entry || !Object.hasOwn(on, control.name)) return undefined;
    return (value) => on[control.name]?.(shownRow(entry), value, control as HTMLInputElement, entry);
  }
}

function drawRow(row: Row | undefined, entry: AnyEntry, key: string, view: ListView<AnyEntry>): Row {
  if (row?.entry === entry && row.view === view) return row;
  const markup = String(rowHtml(entry, key, view));
  if (row?.markup === markup) return Object.assign(row, { entry, view });
  const model = parse(markup).firstChild as Element;
  if (row) morph(row.element, model);
  return Object.assign(row ?? { element: model }, { entry, view, markup });
}

define("ship-list", ShipList);
