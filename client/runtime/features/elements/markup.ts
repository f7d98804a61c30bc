// The markup of a list, which a server and a browser spell alike.

import type { Entry, Synced } from "../../api/states.js";
import { remedies } from "./element.js";
import { type Html, html } from "./html.js";
import { type Words, words } from "./words.js";

/** The data of a query, or anything derived that holds entries. */
export type ListData<E> = readonly E[] | E | null;

export interface ListView<E extends Entry<unknown>> {
  /** The list's accessible name. */
  readonly label?: string;
  /** What tells a row from the others. The default is its `id`, or for a bare value the value itself. */
  readonly key?: (row: E["value"]) => string | number | bigint;
  /** The contents of a row's `li`. After a failed write, `row` is what is true, and `entry.value` what was tried. */
  readonly row: (row: E["value"], entry: E) => Html;
  /**
   * By the `name` of a control in a row. A button calls with its value, a checkbox or a select when it changes, and a
   * text field when its draft commits.
   */
  readonly on?: Readonly<Record<string, (row: E["value"], value: string, control: HTMLInputElement, entry: E) => void>>;
  readonly words?: Partial<Words>;
}

/** The contents of a `<ship-list>`, for a server to send. */
export function listHtml<E extends Entry<unknown>>(synced: Synced<ListData<E>>, view: ListView<E>): Html {
  const keyOf = keyMaker(view);
  const rows = entriesOf(synced).map((entry) => rowHtml(entry, keyOf(entry), view));
  const list = view.label
    ? html`<ul data-state="${synced.state}" aria-label="${view.label}">${rows}</ul>`
    : html`<ul data-state="${synced.state}">${rows}</ul>`;
  const message = html`<p class="ship-message" role="status">${messageOf(synced, view)}</p>`;
  return html`${list}${message}<p class="ship-spoken" role="alert"></p>`;
}

export function rowHtml<E extends Entry<unknown>>(entry: E, key: string, view: ListView<E>): Html {
  const contents = html`${view.row(shownRow(entry), entry)}${noteOf(entry, view)}`;
  return isLeaving(entry)
    ? html`<li data-key="${key}" data-state="pending" data-filtered-out>${contents}</li>`
    : html`<li data-key="${key}" data-state="${entry.state}">${contents}</li>`;
}

export function messageOf<E extends Entry<unknown>>(synced: Synced<ListData<E>>, view: ListView<E>): string {
  const said = wordsOf(view);
  if (synced.state === "failure") return said.unavailable(synced.failure);
  if (!("data" in synced)) return said.loading;
  const stale = synced.state === "stale" ? [said.stale(synced.as_of), synced.partial && said.partial] : [];
  return [!entriesOf(synced).length && said.empty, ...stale].filter(Boolean).join(" ");
}

export function entriesOf<E>(synced: Synced<ListData<E>>): readonly E[] {
  const data = "data" in synced ? synced.data : null;
  return Array.isArray(data) ? data : data ? [data as E] : [];
}

export function shownRow<E extends Entry<unknown>>(entry: E): E["value"] {
  return entry.state === "failed" ? (entry.base ?? entry.value) : entry.value;
}

/** The function that gives each entry of one list its key, in order. Bare values may repeat, so they are numbered. */
export function keyMaker<E extends Entry<unknown>>(view: ListView<E>): (entry: E) => string {
  const counts = new Map<string, number>();
  return ({ value }) => {
    if (!view.key && (typeof value !== "object" || !value || Symbol.iterator in value)) {
      const count = (counts.get(String(value)) ?? 0) + 1;
      counts.set(String(value), count);
      return `${value}#${count}`;
    }
    const key = view.key ? view.key(value) : (value as { id?: unknown }).id;
    if (key == null) throw new TypeError("ship-list: a row has no id, so give the view a key function");
    return String(key);
  };
}

export function wordsOf(view: { readonly words?: Partial<Words> }): Words {
  return view.words ? { ...words, ...view.words } : words;
}

function isLeaving(entry: Entry<unknown>): boolean {
  return entry.state === "pending" && entry.filtered_out;
}

function noteOf<E extends Entry<unknown>>(entry: E, view: ListView<E>): Html | undefined {
  if (entry.state === "confirmed" || entry.state === "saving") return undefined;
  const said = wordsOf(view);
  const text =
    entry.state === "failed" ? said.failed(entry.failure, entry) : said[isLeaving(entry) ? "leaving" : entry.state];
  if (!text) return undefined;
  const buttons = entry.state === "failed" && remedies(entry.failure.write, entry.failure, said);
  return html`<p class="ship-note" data-key="ship-note"><span>${text}</span>${buttons}</p>`;
}
