/** Gives `connect` a `fetch` whose network the test can cut, or stall. */
export class Network {
  requests = 0;
  #state = "up";
  #cut = new AbortController();

  get options() {
    return { fetch: this.fetch, retry: { first_ms: 10, longest_ms: 50 } };
  }

  fetch = (url, request) => {
    this.requests++;
    const signal = AbortSignal.any([request.signal, this.#cut.signal]);
    if (this.#state === "up") return fetch(url, { ...request, signal });
    if (this.#state === "down") return Promise.reject(new Error("offline"));
    return new Promise((_, reject) => signal.addEventListener("abort", () => reject(new Error("stalled"))));
  };

  /** New requests are never answered. Those that are open go on. */
  stall() {
    this.#state = "stalled";
  }

  down() {
    this.#switch("down");
  }

  up() {
    if (this.#state !== "up") this.#switch("up");
  }

  #switch(state) {
    this.#state = state;
    this.#cut.abort(new Error("offline"));
    this.#cut = new AbortController();
  }
}
