import { define, Follower, onButton, remedies, settle } from "../elements/element.js";
import { html } from "../elements/html.js";
import { parse } from "../elements/render.js";
import { words } from "../elements/words.js";
import { Carets } from "./carets.js";
import { Input } from "./input.js";
import { Sheet } from "./sheet.js";
import { Typist } from "./typist.js";
/** `<ship-text>`: an editor of one collaborative document. */
export class ShipText extends Follower {
    #sheet = new Sheet();
    #carets = new Carets(this.#sheet);
    #notes = Object.assign(document.createElement("div"), { role: "status" });
    #input = new Input({
        sheet: this.#sheet,
        edit: (change) => this.#edit(change),
        selected: () => {
            const { typist } = this.#shown;
            return typist.source.runs(...(this.selection ?? [0, 0]));
        },
        label: ({ text, reference }) => (reference ? this.#label(reference) : text),
    });
    #shown;
    #listening;
    #isEditing = false;
    /** Why the last edit could not be made. */
    #complaint = "";
    #noted = "";
    #frame = 0;
    #mustReveal = false;
    constructor() {
        super();
        Object.assign(this.#sheet.element, {
            className: "ship-sheet",
            role: "textbox",
            ariaMultiLine: "true",
            tabIndex: 0,
            translate: false,
        });
        for (const type of ["focus", "blur"])
            this.#sheet.element.addEventListener(type, () => this.#tell());
        this.#sheet.element.addEventListener("click", ({ target, ctrlKey, metaKey }) => {
            const link = target.closest("a");
            if (link?.isContentEditable && (ctrlKey || metaKey))
                open(link.href, "_blank", "noopener,noreferrer");
        });
        onButton(this.#notes, (button) => {
            settle(this.#shown.db.writes, button);
            this.focus();
        });
    }
    /** Shows `source` in place of what it showed before. */
    show(db, source, view) {
        this.#read();
        this.disconnectedCallback();
        this.#shown = { db, view, typist: this.#shown?.typist.source === source ? this.#shown.typist : new Typist(source) };
        this.connectedCallback();
    }
    /** The last selection that was made here, for a toolbar. */
    get selection() {
        this.#read();
        return this.#shown?.typist.range;
    }
    /** Sets a mark on the selection or on what is typed next, or takes it off. */
    toggle(mark) {
        this.#edit((typist) => typist.toggle(mark));
        this.focus();
    }
    focus(options) {
        this.#sheet.element.focus(options);
        this.#place();
    }
    connectedCallback() {
        if (!this.#shown || !this.isConnected)
            return;
        const { typist, view } = this.#shown;
        const { source } = typist;
        if (!this.#sheet.element.parentNode)
            this.replaceChildren(this.#sheet.element, this.#carets.element, this.#notes);
        Object.assign(this.#sheet.element, { ariaLabel: view.label, ariaPlaceholder: view.placeholder ?? null });
        this.#listening = new AbortController();
        const { signal } = this.#listening;
        const resized = new ResizeObserver(() => this.#paintSoon());
        resized.observe(this.#sheet.element);
        document.addEventListener("selectionchange", () => this.#hasFocus && this.#tell(), { signal });
        this.#isEditing = true;
        this.follow(source);
        this.#isEditing = false;
        const { length } = source.text();
        this.#sheet.reset(length);
        typist.select(...typist.range.map((offset) => (source.isBoundary(offset) ? offset : length)));
        const unwatch = source.watch((splice) => {
            if (!this.#isEditing)
                this.#read();
            this.#sheet.splice(splice);
            this.#input.loan?.splices.push(splice);
            typist.follow(splice);
        });
        signal.onabort = () => {
            unwatch();
            resized.disconnect();
            source.select();
        };
        this.draw();
    }
    disconnectedCallback() {
        this.#listening?.abort();
        this.#input.loan = undefined;
        this.#carets.draw([], String);
        super.disconnectedCallback();
    }
    draw() {
        if (this.#isEditing)
            return;
        const { typist, view } = this.#shown;
        const [synced, { element }] = [typist.source.get(), this.#sheet];
        const isEditable = "data" in synced && !view.readOnly;
        if (element.contentEditable !== `${isEditable}`)
            Object.assign(element, { contentEditable: isEditable, ariaReadOnly: !isEditable });
        if (this.dataset.state !== synced.state)
            this.dataset.state = synced.state;
        element.toggleAttribute("data-empty", "data" in synced && !synced.data.length && !this.#input.loan);
        this.#note(synced);
        if (this.#input.loan)
            return;
        if (this.#sheet.isDirty) {
            this.#sheet.draw(typist.source, (reference) => this.#label(reference));
            if (this.#hasFocus)
                this.#place();
        }
        this.#paintSoon();
    }
    get #hasFocus() {
        return this.#sheet.element.matches(":focus");
    }
    #label(reference) {
        return this.#shown?.view.reference?.(reference) || `${reference.table} ${reference.key}`;
    }
    #edit(change) {
        if (!this.#shown)
            return;
        this.#read();
        this.#complaint = "";
        this.#isEditing = this.#mustReveal = true;
        try {
            if (this.#sheet.element.isContentEditable)
                change(this.#shown.typist, this.#shown.db.history);
        }
        catch (error) {
            this.#complaint = error.message;
        }
        this.#isEditing = false;
        this.draw();
        this.#tell();
    }
    /** Takes the DOM's selection, if that is here and means anything. */
    #read() {
        const [sheet, { anchorNode, anchorOffset, focusNode, focusOffset }] = [this.#sheet, getSelection()];
        const typist = this.#shown?.typist;
        if (sheet.isDirty ||
            !anchorNode ||
            !focusNode ||
            ![anchorNode, focusNode].every((node) => sheet.element.contains(node)))
            return;
        const ends = [sheet.offsetAt([anchorNode, anchorOffset]), sheet.offsetAt([focusNode, focusOffset])];
        typist?.select(...ends);
    }
    #place() {
        const { typist } = this.#shown ?? {};
        if (!typist || this.#sheet.isDirty)
            return;
        getSelection()?.setBaseAndExtent(...this.#sheet.pointAt(typist.anchor), ...this.#sheet.pointAt(typist.head));
    }
    /** Shows the others this selection, while it has the focus. */
    #tell() {
        this.#read();
        const { source, anchor, head } = this.#shown.typist;
        if (this.#hasFocus && [anchor, head].every(source.isBoundary))
            source.select(anchor, head);
        else
            source.select();
    }
    /** Whatever needs a layout waits for the frame. */
    #paintSoon() {
        if (!this.#mustReveal && !this.#carets.element.firstChild && !this.#shown?.typist.source.cursors().length)
            return;
        this.#frame ||= requestAnimationFrame(() => {
            this.#frame = 0;
            const { typist, view } = this.#shown;
            if (this.#sheet.isDirty || !this.isConnected)
                return;
            if (this.#mustReveal && this.#hasFocus)
                this.#carets.reveal(typist.head);
            this.#mustReveal = false;
            this.#carets.draw(typist.source.cursors(), view.name ?? String);
        });
    }
    #note(synced) {
        const failed = ("data" in synced ? synced.data.failed : []).map(({ id, text, failure }) => html `<div data-state="failed"><p class="ship-note"><span>${words.failed(failure)}</span>${remedies(id, failure, words)}</p>
          ${text && html `<blockquote tabindex="0">${text}</blockquote>`}</div>`);
        const message = synced.state === "failure"
            ? words.unavailable(synced.failure)
            : "data" in synced
                ? this.#complaint
                : words.loading;
        const markup = String(html `${failed}${message && html `<p class="ship-message">${message}</p>`}`);
        if (markup !== this.#noted)
            this.#notes.replaceChildren(parse(markup));
        this.#noted = markup;
    }
}
define("ship-text", ShipText);
