import type { Call } from "./call.js";
import type { Result } from "./holdings.js";
import type { Cancel, Host } from "./host.js";
import { looksSame } from "./live.js";

/** Going back to a page, or mounting a component twice, should not cost a new load. */
const LINGER_MS = 5000;
/** A shorter list is copied in microseconds. */
const LONG_LIST = 4096;
const IDLE: Result = { state: "idle" };

interface Watch {
  readonly call: Call;
  subscribers: number;
  stopLingering?: Cancel;
  stopPreparing?: Cancel;
  last: Result;
}

/** The last subscriber's query lingers, unless it is let go `atOnce`. */
export type Release = (atOnce?: boolean) => void;

export interface WatchesOwner {
  want(call: Call): void;
  release(call: Call): void;
  result(call: Call): Result;
  prepare(call: Call): void;
  /** Whether rows that are let go now could not be fetched again. */
  isIrreplaceable(): boolean;
}

/** The queries that the app is looking at, whoever is signed in. */
export class Watches {
  readonly #host: Host;
  readonly #owner: WatchesOwner;
  readonly #watches = new Map<string, Watch>();

  constructor(host: Host, owner: WatchesOwner) {
    this.#host = host;
    this.#owner = owner;
  }

  calls(): Call[] {
    return Array.from(this.#watches.values(), ({ call }) => call);
  }

  retain(call: Call): Release {
    let watch = this.#watches.get(call.json);
    if (!watch) {
      watch = { call, subscribers: 0, last: IDLE };
      this.#watches.set(call.json, watch);
      this.#owner.want(call);
    }
    watch.subscribers++;
    watch.stopLingering?.();
    return (atOnce) => {
      if (--watch.subscribers || this.#watches.get(call.json) !== watch) return;
      // Subscribing again is how a refused query is retried.
      if (atOnce || this.get(call).state === "failure") this.#drop(call);
      else this.#linger(watch);
    };
  }

  get(call: Call): Result {
    const watch = this.#watches.get(call.json);
    if (!watch) return IDLE;
    const result = this.#owner.result(call);
    if (looksSame(watch.last, result)) return watch.last;
    watch.last = result;
    if ("data" in result && Array.isArray(result.data) && result.data.length > LONG_LIST) {
      watch.stopPreparing?.();
      watch.stopPreparing = this.#host.after(0, () => this.#owner.prepare(call));
    }
    return result;
  }

  close(): void {
    for (const watch of this.#watches.values()) {
      watch.stopLingering?.();
      watch.stopPreparing?.();
    }
    this.#watches.clear();
  }

  #linger(watch: Watch): void {
    watch.stopLingering = this.#host.after(LINGER_MS, () =>
      this.#owner.isIrreplaceable() ? this.#linger(watch) : this.#drop(watch.call),
    );
  }

  #drop(call: Call): void {
    this.#watches.delete(call.json);
    this.#owner.release(call);
  }
}
