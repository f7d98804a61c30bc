import { html } from "./html.js";
/** A server imports the elements for their markup, and has no DOM. */
const Base = globalThis.HTMLElement ?? Object;
/** An element that follows some values, but only while it is in the document. */
export class Follower extends Base {
    #sources = [];
    #stops = [];
    connectedCallback() {
        this.follow(...this.#sources);
    }
    disconnectedCallback() {
        this.#stop();
    }
    follow(...sources) {
        this.#stop();
        this.#sources = sources;
        if (this.isConnected)
            this.#stops = sources.map((source) => source.subscribe(() => this.draw()));
    }
    #stop() {
        for (const stop of this.#stops.splice(0))
            stop();
    }
}
export function define(name, element) {
    // A page may hold the clients of two databases.
    if (!globalThis.customElements?.get(name))
        globalThis.customElements?.define(name, element);
}
/** Another try would end the same way, or there is nothing to try. */
export function canRetry({ code }) {
    return code !== "writes_lost" && code !== "contract_changed";
}
/** The buttons that `settle` works. */
export function remedies(id, failure, words) {
    const button = (name) => html `<button type="button" name="ship-${name}" value="${id}">${words[name]}</button>`;
    return html `${canRetry(failure) && button("retry")}${button("dismiss")}`;
}
export function settle(writes, { name, value }) {
    if (name === "ship-retry")
        writes.retry(Number(value));
    if (name === "ship-dismiss")
        writes.dismiss(Number(value));
}
/** Calls `handle` with each button in `root` that is pressed. */
export function onButton(root, handle) {
    root.addEventListener("click", ({ target }) => {
        const button = target.closest("button");
        if (button)
            handle(button);
    });
}
