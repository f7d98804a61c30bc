import { looksSame } from "../api/live.js";
import type { Cancel, Host } from "../host/host.js";
import type { Result } from "../replica/query-cache.js";
import type { Call } from "../schema/call.js";

/** Mounting a component twice should not cost a new load. */
const LINGER_MS = 5000;
/** A shorter list is copied in microseconds. */
const LONG_LIST = 4096;
const IDLE: Result = { state: "idle" };

interface ActiveQuery {
  readonly call: Call;
  subscribers: number;
  stopLingering?: Cancel;
  stopPreparing?: Cancel;
  last: Result;
}

/** The last subscriber's query lingers, unless it is let go `atOnce`. */
export type Release = (atOnce?: boolean) => void;

export interface ActiveQueriesOwner {
  want(call: Call): void;
  release(call: Call): void;
  result(call: Call): Result;
  prepare(call: Call): void;
}

/** The queries that the app is looking at, whoever is signed in. */
export class ActiveQueries {
  readonly #host: Host;
  readonly #owner: ActiveQueriesOwner;
  readonly #queries = new Map<string, ActiveQuery>();

  constructor(host: Host, owner: ActiveQueriesOwner) {
    this.#host = host;
    this.#owner = owner;
  }

  calls(): Call[] {
    return Array.from(this.#queries.values(), ({ call }) => call);
  }

  retain(call: Call): Release {
    let query = this.#queries.get(call.json);
    if (!query) {
      query = { call, subscribers: 0, last: IDLE };
      this.#queries.set(call.json, query);
      this.#owner.want(call);
    }
    query.subscribers++;
    query.stopLingering?.();
    return (atOnce) => {
      if (--query.subscribers || this.#queries.get(call.json) !== query) return;
      // Subscribing again is how a refused query is retried.
      if (atOnce || this.get(call).state === "failure") this.#drop(call);
      else query.stopLingering = this.#host.after(LINGER_MS, () => this.#drop(call));
    };
  }

  get(call: Call): Result {
    const query = this.#queries.get(call.json);
    if (!query) return IDLE;
    const result = this.#owner.result(query.call);
    if (looksSame(query.last, result)) return query.last;
    query.last = result;
    if ("data" in result && Array.isArray(result.data) && result.data.length > LONG_LIST) {
      query.stopPreparing?.();
      query.stopPreparing = this.#host.after(0, () => this.#owner.prepare(call));
    }
    return result;
  }

  close(): void {
    for (const query of this.#queries.values()) {
      query.stopLingering?.();
      query.stopPreparing?.();
    }
    this.#queries.clear();
  }

  #drop(call: Call): void {
    this.#queries.delete(call.json);
    this.#owner.release(call);
  }
}
