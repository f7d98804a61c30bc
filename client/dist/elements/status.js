import { define, Follower, onButton } from "./element.js";
import { html } from "./html.js";
import { render } from "./render.js";
import { words } from "./words.js";
/** `<ship-status>`: the connection, the queue, and the prompt to reload after a deploy. */
export class ShipStatus extends Follower {
    #db;
    constructor() {
        super();
        onButton(this, () => location.reload());
    }
    /** It also has the browser ask before the page is left with writes that are not on disk. */
    show(db) {
        this.#db = db;
        this.follow(db.status, db.writes);
    }
    connectedCallback() {
        super.connectedCallback();
        addEventListener("beforeunload", this.#warn);
    }
    disconnectedCallback() {
        super.disconnectedCallback();
        if (!this.isConnected)
            removeEventListener("beforeunload", this.#warn);
    }
    #warn = (event) => {
        const { queued = [], stored = 0 } = this.#db?.writes.get() ?? {};
        if (queued.length > stored)
            event.preventDefault();
    };
    draw() {
        const { status, writes } = this.#db;
        const { connection, failure, reload } = status.get();
        const { queued, stored = queued.length, failed, dead } = writes.get();
        const unsaved = failed.length + dead.length;
        if (this.dataset.connection !== connection)
            this.dataset.connection = connection;
        // The queue changes with every write, so it is not in a live region.
        render(this, html `<span class="ship-connection" role="status">${connection === "lost" ? words.lost(failure) : words[connection]}</span
        ><span class="ship-queue">${stored > 0 && words.toSend(stored)}</span
        ><span class="ship-unsaved" role="status">${unsaved > 0 && words.notSaved(unsaved)}</span
        ><span class="ship-outdated" role="alert">${reload && words.outdated}</span
        >${reload && html `<button type="button">${words.reload}</button>`}`);
    }
}
define("ship-status", ShipStatus);
