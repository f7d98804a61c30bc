import type { Readable } from "../api/client.js";

const MAX_BURST = 32;

/** Calls the app back, only ever between steps, and one callback at a time. */
export class Publisher {
  readonly #report: (error: unknown) => void;
  /** Each delivers a value if it has changed. */
  readonly #subscribers = new Set<() => void>();
  readonly #notices: (() => void)[] = [];
  #state: "idle" | "publishing" | "outdated" = "idle";
  /** The count of writes in this tick. */
  #burst = 0;

  constructor(report: (error: unknown) => void) {
    this.#report = report;
  }

  /** `retain` is called for each subscriber, and what it returns when that one leaves. */
  readable<T>(get: () => T, retain?: () => () => void): Readable<T> {
    const subscribe = (listener: (value: T) => void) => {
      let last: T | undefined;
      const deliver = () => {
        const value = get();
        if (value === last) return;
        last = value;
        listener(value);
      };
      const release = retain?.();
      this.#subscribers.add(deliver);
      this.#guard(deliver);
      return () => {
        if (this.#subscribers.delete(deliver)) release?.();
      };
    };
    return { get, subscribe };
  }

  /** Runs `notice` when the step is over. */
  later(notice: () => void): void {
    this.#notices.push(notice);
  }

  publish(): void {
    // A callback may write. Those after it see that at once; those before it are called again.
    const nested = this.#state !== "idle";
    this.#state = "outdated";
    while (!nested && this.#state === "outdated") {
      this.#state = "publishing";
      for (const deliver of this.#subscribers) this.#guard(deliver);
      for (const notice of this.#notices.splice(0)) this.#guard(notice);
    }
    if (!nested) this.#state = "idle";
  }

  /** Publishes a write. Each publication copies the lists that changed, so the tail of a burst shares one. */
  publishWrite(): void {
    if (this.#burst++ === 0) {
      void Promise.resolve().then(() => {
        const isOwed = this.#burst > MAX_BURST;
        this.#burst = 0;
        if (isOwed) this.publish();
      });
    }
    if (this.#burst <= MAX_BURST) this.publish();
  }

  close(): void {
    this.#subscribers.clear();
  }

  #guard(callback: () => void): void {
    try {
      callback();
    } catch (error) {
      this.#report(error);
    }
  }
}
