import type { DeadLetter, Write } from "../../api/client.js";
import { canRetry, define, onButton, remedies, SubscribedElement, settle } from "./element.js";
import { type Html, html } from "./html.js";
import { render } from "./render.js";
import type { Connected } from "./status.js";
import { words } from "./words.js";

/** Of each sort of write. The rest are counted, so that a long queue drains in linear time. */
const MOST_SHOWN = 50;

/** `<ship-changes>`: the writes that did not apply, and those that wait for a connection. */
export class ShipChanges extends SubscribedElement {
  #db: Connected | undefined;
  /** From the loss of a connection until the queue has drained. At other times a write passes too fast to read. */
  #showsQueue = false;
  #isDue = false;

  constructor() {
    super();
    onButton(this, (button) => {
      if (!this.#db) return;
      const { writes } = this.#db;
      const { failed, dead } = writes.get();
      settle(writes, button);
      for (const { id, failure } of [...failed, ...dead].sort((a, b) => a.id - b.id)) {
        if (button.name === "ship-retry-all" && canRetry(failure)) writes.retry(id);
        if (button.name === "ship-dismiss-all") writes.dismiss(id);
      }
    });
  }

  show(db: Connected): void {
    this.#db = db;
    this.follow(db.status, db.writes);
  }

  protected draw(): void {
    if (!this.#isDue) queueMicrotask(() => this.#drawNow());
    this.#isDue = true;
  }

  #drawNow(): void {
    this.#isDue = false;
    const { status, writes } = this.#db as Connected;
    const { queued, failed, dead } = writes.get();
    const { connection, reload } = status.get();
    this.#showsQueue = connection === "lost" || reload || (this.#showsQueue && queued.length > 0);
    const ended = [...failed, ...dead];
    const waiting = this.#showsQueue ? queued : [];
    const all = html`<p class="ship-all">
      ${ended.some(({ failure }) => canRetry(failure)) && html`<button type="button" name="ship-retry-all">${words.retryAll}</button>`}
      <button type="button" name="ship-dismiss-all">${words.dismissAll}</button>
    </p>`;
    this.toggleAttribute("data-empty", ended.length + waiting.length === 0);
    render(
      this,
      html`${group("ended", words.notSaved, ended, endedHtml)}${ended.length > 1 && all}${group("queued", words.toSend, waiting, queuedHtml)}`,
    );
  }
}

function group<W>(key: string, title: (count: number) => string, writes: readonly W[], item: (write: W) => Html) {
  if (!writes.length) return undefined;
  const more = writes.length > MOST_SHOWN && html`<li data-key="more">${words.more(writes.length - MOST_SHOWN)}</li>`;
  return html`<ul data-key="${key}" aria-label="${title(writes.length)}">${writes.slice(0, MOST_SHOWN).map(item)}${more}</ul>`;
}

function endedHtml(write: DeadLetter): Html {
  const what = write.kind === "lost" ? words.lostWrites(write.count) : words.write(write);
  return html`<li data-key="${write.id}" data-state="failed"><span class="ship-write">${what}</span>
    <p class="ship-note"><span>${words.failed(write.failure)}</span>${remedies(write.id, write.failure, words)}</p></li>`;
}

function queuedHtml(write: Write): Html {
  const [state, note] = write.kind === "accepted" ? ["saving", words.willSend] : ["pending", words.willAsk];
  return html`<li data-key="${write.id}" data-state="${state}"><span class="ship-write">${words.write(write)}</span>
    <p class="ship-note">${note}</p></li>`;
}

define("ship-changes", ShipChanges);
