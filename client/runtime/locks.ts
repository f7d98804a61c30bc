import type { Cancel } from "./host.js";

/** Web Locks that are given up together. The browser does that for a tab that closes or crashes. */
export class Locks {
  readonly #ended = new AbortController();
  readonly #releases: Cancel[] = [];
  readonly #requests: Promise<unknown>[] = [];

  /** Gives the function that releases the lock, or nothing if another tab has it. */
  take(name: string): Promise<Cancel | undefined> {
    return this.#request(name, { ifAvailable: true });
  }

  /** Gives the function that releases the lock once it is free, or nothing if `close` comes first. */
  waitFor(name: string): Promise<Cancel | undefined> {
    return this.#request(name, { signal: this.#ended.signal });
  }

  async close(): Promise<void> {
    this.#ended.abort();
    for (const release of this.#releases) release();
    await Promise.all(this.#requests);
  }

  #request(name: string, options: LockOptions): Promise<Cancel | undefined> {
    return new Promise((granted) => {
      const hold = (lock: Lock | null) =>
        lock &&
        !this.#ended.signal.aborted &&
        new Promise<void>((release) => {
          this.#releases.push(release);
          granted(release);
        });
      const refused = () => granted(undefined);
      this.#requests.push(navigator.locks.request(name, options, hold).then(refused, refused));
    });
  }
}
