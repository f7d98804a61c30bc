import type { Readable, Status, Writes } from "../../api/client.js";
import { define, onButton, SubscribedElement } from "./element.js";
import { html } from "./html.js";
import { render } from "./render.js";
import { words } from "./words.js";

export interface Connected {
  readonly status: Readable<Status>;
  readonly writes: Writes;
}

/** `<ship-status>`: the connection, the queue, and the prompt to reload after a deploy. */
export class ShipStatus extends SubscribedElement {
  #db: Connected | undefined;

  constructor() {
    super();
    onButton(this, () => location.reload());
  }

  /** It also has the browser ask before the page is left with writes that are not on disk. */
  show(db: Connected): void {
    this.#db = db;
    this.follow(db.status, db.writes);
  }

  override connectedCallback(): void {
    super.connectedCallback();
    addEventListener("beforeunload", this.#warn);
  }

  override disconnectedCallback(): void {
    super.disconnectedCallback();
    if (!this.isConnected) removeEventListener("beforeunload", this.#warn);
  }

  readonly #warn = (event: Event): void => {
    const { queued = [], stored = 0 } = this.#db?.writes.get() ?? {};
    if (queued.length > stored) event.preventDefault();
  };

  protected draw(): void {
    const { status, writes } = this.#db as Connected;
    const { connection, failure, reload } = status.get();
    const { queued, stored, failed, dead } = writes.get();
    const toSend = stored ?? queued.length;
    const isAtRisk = stored === undefined && connection === "lost";
    const unsaved = failed.length + dead.length;
    if (this.dataset.connection !== connection) this.dataset.connection = connection;
    // The queue changes with every write, so it is not in a live region.
    render(
      this,
      html`<span class="ship-connection" role="status">${connection === "lost" ? words.lost(failure) : words[connection]}</span
        ><span class="ship-queue">${toSend > 0 && words[isAtRisk ? "notStored" : "toSend"](toSend)}</span
        ><span class="ship-unsaved" role="status">${unsaved > 0 && words.notSaved(unsaved)}</span
        ><span class="ship-outdated" role="alert">${reload && words.outdated}</span
        >${reload && html`<button type="button">${words.reload}</button>`}`,
    );
  }
}

define("ship-status", ShipStatus);
