// The markup of a list, which a server and a browser spell alike.
import { remedies } from "./element.js";
import { html } from "./html.js";
import { words } from "./words.js";
/** The contents of a `<ship-list>`, for a server to send. */
export function listHtml(synced, view) {
    const rows = entriesOf(synced).map((entry) => rowHtml(entry, view));
    const list = view.label
        ? html `<ul data-state="${synced.state}" aria-label="${view.label}">${rows}</ul>`
        : html `<ul data-state="${synced.state}">${rows}</ul>`;
    const message = html `<p class="ship-message" role="status">${messageOf(synced, view)}</p>`;
    return html `${list}${message}<p class="ship-spoken" role="alert"></p>`;
}
export function rowHtml(entry, view) {
    const contents = html `${view.row(shownRow(entry), entry)}${noteOf(entry, view)}`;
    return entry.state === "pending" && entry.filtered_out
        ? html `<li data-key="${keyOf(entry, view)}" data-state="pending" data-filtered-out>${contents}</li>`
        : html `<li data-key="${keyOf(entry, view)}" data-state="${entry.state}">${contents}</li>`;
}
export function messageOf(synced, view) {
    const said = wordsOf(view);
    if (synced.state === "failure")
        return said.unavailable(synced.failure);
    if (!("data" in synced))
        return said.loading;
    return [!entriesOf(synced).length && said.empty, synced.state === "stale" && said.stale(synced.as_of)]
        .filter(Boolean)
        .join(" ");
}
export function entriesOf(synced) {
    const data = "data" in synced ? synced.data : null;
    return Array.isArray(data) ? data : data ? [data] : [];
}
export function shownRow(entry) {
    return (entry.state === "failed" && entry.base) || entry.value;
}
export function keyOf({ value }, view) {
    const key = view.key ? view.key(value) : value.id;
    if (key == null)
        throw new TypeError("ship-list: a row has no id, so give the view a key function");
    return String(key);
}
export function wordsOf(view) {
    return view.words ? { ...words, ...view.words } : words;
}
function noteOf(entry, view) {
    if (entry.state === "confirmed" || entry.state === "saving")
        return undefined;
    const said = wordsOf(view);
    const text = entry.state === "failed" ? said.failed(entry.failure, entry) : said[entry.state];
    if (!text)
        return undefined;
    const buttons = entry.state === "failed" && remedies(entry.failure.write, entry.failure, said);
    return html `<p class="ship-note" data-key="ship-note"><span>${text}</span>${buttons}</p>`;
}
