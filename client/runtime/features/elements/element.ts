import type { Readable, Writes } from "../../api/client.js";
import type { Failure } from "../../api/states.js";
import { ownGesture } from "./double-click.js";
import { type Html, html } from "./html.js";
import type { Words } from "./words.js";

/** A server imports the elements for their markup, and has no DOM. */
const Base: typeof HTMLElement = globalThis.HTMLElement ?? Object;

/** An element that follows some values, but only while it is in the document. */
export abstract class SubscribedElement extends Base {
  #sources: readonly Readable<unknown>[] = [];
  #stops: (() => void)[] = [];

  connectedCallback(): void {
    this.follow(...this.#sources);
  }

  disconnectedCallback(): void {
    this.#stop();
  }

  protected follow(...sources: readonly Readable<unknown>[]): void {
    this.#stop();
    this.#sources = sources;
    if (this.isConnected) this.#stops = sources.map((source) => source.subscribe(() => this.draw()));
  }

  protected abstract draw(): void;

  #stop(): void {
    for (const stop of this.#stops.splice(0)) stop();
  }
}

export function define(name: string, element: CustomElementConstructor): void {
  // A page may hold the clients of two databases.
  if (!globalThis.customElements?.get(name)) globalThis.customElements?.define(name, element);
}

/** Another try would end the same way, or there is nothing to try. */
export function canRetry({ code }: Failure): boolean {
  return code !== "writes_lost" && code !== "contract_changed";
}

/** The buttons that `settle` works. */
export function remedies(id: number | undefined, failure: Failure, words: Words): Html {
  const button = (name: "retry" | "dismiss") =>
    html`<button type="button" name="ship-${name}" value="${id}">${words[name]}</button>`;
  return html`${canRetry(failure) && button("retry")}${button("dismiss")}`;
}

export function settle(writes: Writes, { name, value }: HTMLButtonElement): void {
  if (name === "ship-retry") writes.retry(Number(value));
  if (name === "ship-dismiss") writes.dismiss(Number(value));
}

/** Calls `handle` with each button in `root` that is pressed. */
export function onButton(root: HTMLElement, handle: (button: HTMLButtonElement) => void): void {
  root.addEventListener("click", (click) => {
    const control = (click.target as Element).closest("button, [type=checkbox], [type=radio]");
    if (control) ownGesture(click, control);
    if (control instanceof HTMLButtonElement) handle(control);
  });
}
