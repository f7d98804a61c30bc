export type Unlock = () => void;

/** Web Locks that are given up together. The browser does that for a tab that closes or crashes. */
export class Locks {
  readonly #ended = new AbortController();
  readonly #requests = new Set<Promise<unknown>>();

  /** Gives the function that releases the lock, or nothing if another tab has it. */
  take(name: string): Promise<Unlock | undefined> {
    return this.request(name, { ifAvailable: true });
  }

  /** Gives the function that releases the lock once it is free, or nothing if `close` comes first. */
  waitFor(name: string): Promise<Unlock | undefined> {
    return this.request(name, {});
  }

  /** `stolen` is called if another tab takes the lock by force. */
  request(name: string, options: LockOptions, stolen?: () => void): Promise<Unlock | undefined> {
    const ended = this.#ended.signal;
    if (ended.aborted) return Promise.resolve(undefined);
    // `AbortSignal.any` would need Safari 17.4.
    const cancel = new AbortController();
    const signal = options.ifAvailable || options.steal ? undefined : cancel.signal;
    options.signal?.addEventListener("abort", () => cancel.abort());
    return new Promise((granted) => {
      let release: Unlock | undefined;
      const end = () => (release ? release() : cancel.abort());
      ended.addEventListener("abort", end);
      const hold = (lock: Lock | null) =>
        lock &&
        !ended.aborted &&
        new Promise<void>((resolve) => {
          release = () => resolve();
          granted(release);
        });
      const request: Promise<unknown> = navigator.locks
        .request(name, { ...options, signal }, hold)
        .catch(() => release && stolen?.())
        .finally(() => {
          ended.removeEventListener("abort", end);
          this.#requests.delete(request);
          granted(undefined);
        });
      this.#requests.add(request);
    });
  }

  /** How many tabs have a share of this lock. */
  async holders(name: string): Promise<number> {
    const { held = [] } = await navigator.locks.query();
    return held.filter((lock) => lock.name === name).length;
  }

  async close(): Promise<void> {
    this.#ended.abort();
    await Promise.all(this.#requests);
  }
}
