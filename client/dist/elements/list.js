import { arrange } from "./arrange.js";
import { isTextField, keepDrafts } from "./draft.js";
import { define, Follower, onButton, settle } from "./element.js";
import { entriesOf, keyOf, listHtml, messageOf, rowHtml, shownRow, wordsOf, } from "./markup.js";
import { morph, parse } from "./render.js";
/** `<ship-list>`: the rows of a query, of which a change touches only those that it changes. */
export class ShipList extends Follower {
    #shown;
    #rows;
    /** The failed writes that are no news: those of the last drawing. */
    #announced;
    constructor() {
        super();
        keepDrafts(this, (field) => this.#handler(field));
        onButton(this, (button) => {
            if (this.#shown && this.#rowOf(button))
                settle(this.#shown.writes, button);
            this.#handler(button)?.(button.value);
        });
        this.addEventListener("change", ({ target }) => {
            const control = target;
            const handle = !isTextField(target) && this.#handler(control);
            if (!handle)
                return;
            const row = this.#rowOf(control);
            try {
                handle(control.value);
            }
            finally {
                // The control goes back to what is true, if the handler wrote nothing.
                if (row.entry && row.markup)
                    morph(row.element, parse(row.markup).firstChild);
            }
        });
    }
    /** Shows `source` in place of what it showed before. Rows that `listHtml` rendered into it are kept. */
    show(db, source, view) {
        this.#shown = { writes: db.writes, source, view: view };
        this.follow(source);
    }
    draw() {
        const { source, view } = this.#shown;
        const synced = source.get();
        if (!this.querySelector(":scope > .ship-spoken"))
            this.replaceChildren(parse(listHtml({ state: "idle" }, view)));
        const [list, message, spoken] = Array.from(this.children);
        // What the server rendered is better than nothing.
        if (!this.#rows && list.firstChild && (synced.state === "idle" || synced.state === "loading"))
            return;
        const entries = entriesOf(synced);
        this.#drawRows(list, entries, view);
        if (list.getAttribute("data-state") !== synced.state)
            list.setAttribute("data-state", synced.state);
        if (view.label && list.ariaLabel !== view.label)
            list.ariaLabel = view.label;
        const text = messageOf(synced, view);
        if (message.textContent !== text)
            message.textContent = text;
        this.#announce(spoken, entries, view);
    }
    #drawRows(list, entries, view) {
        const before = this.#rows ?? new Map(Array.from(list.children, (element) => [element.getAttribute("data-key"), { element }]));
        const rows = new Map();
        const elements = entries.map((entry) => {
            const key = keyOf(entry, view);
            if (rows.has(key))
                throw new TypeError(`ship-list: two rows have the key "${key}"`);
            const row = drawRow(before.get(key), entry, view);
            rows.set(key, row);
            return row.element;
        });
        // Until they are gone, the rows that leave may still have a draft to commit.
        this.#rows = before;
        arrange(list, elements);
        this.#rows = rows;
    }
    /** Says each failure once, however many rows it marks. */
    #announce(spoken, entries, view) {
        const failed = entries.filter((entry) => entry.state === "failed");
        const news = failed.find(({ failure }) => this.#announced?.has(failure.write) === false);
        this.#announced = new Set(failed.map(({ failure }) => failure.write));
        if (news)
            spoken.textContent = wordsOf(view).failed(news.failure, news);
        else if (!failed.length && spoken.firstChild)
            spoken.textContent = "";
    }
    #rowOf(control) {
        let element = control;
        while (element && element.parentElement !== this.firstElementChild)
            element = element.parentElement;
        return control.closest("ship-list") === this
            ? this.#rows?.get(element?.getAttribute("data-key") ?? null)
            : undefined;
    }
    #handler(control) {
        const { entry, view: { on = {} } = {} } = this.#rowOf(control) ?? {};
        if (!entry || !Object.hasOwn(on, control.name))
            return undefined;
        return (value) => on[control.name]?.(shownRow(entry), value, control, entry);
    }
}
function drawRow(row, entry, view) {
    if (row?.entry === entry && row.view === view)
        return row;
    const markup = String(rowHtml(entry, view));
    if (row?.markup === markup)
        return Object.assign(row, { entry, view });
    const model = parse(markup).firstChild;
    if (row)
        morph(row.element, model);
    return Object.assign(row ?? { element: model }, { entry, view, markup });
}
define("ship-list", ShipList);
