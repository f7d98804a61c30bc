// The queues of one user, one for each set of claims: the numbering under `queue/CLAIMS/`, and each write after that.

import type { Numbering, SavedQueue, SavedRecord } from "../records.js";
import type { Accepts } from "../store.js";
import { decode, encode } from "./codec.js";
import { type Changes, path, type Space } from "./space.js";

interface StoredQueue {
  readonly keys: string[];
  numbering?: Numbering;
  readonly records: SavedRecord[];
}

export class KeyValueQueues {
  readonly #space: Space;
  readonly #claims: string;
  readonly #accepts: Accepts;
  /** By their claims. One leaves when it is handed over. */
  readonly #stored = new Map<string, StoredQueue>();
  /** The keys of the queues that were handed over, which the next save replaces. */
  readonly #replaced = new Set<string>();
  #adopt: ((queue: SavedQueue) => void) | undefined;

  constructor(space: Space, claims: string, accepts: Accepts) {
    this.#space = space;
    this.#claims = claims;
    this.#accepts = accepts;
  }

  /** Reads them all, and gives the one that has this client's claims. */
  async load(): Promise<SavedQueue | undefined> {
    for (const [key, value] of await this.#space.read(path("queue"))) {
      const [, claims = "", id] = key.split("/").map(decodeURIComponent);
      const queue = this.#stored.get(claims) ?? { keys: [], records: [] };
      this.#stored.set(claims, queue);
      queue.keys.push(key);
      if (id) queue.records.push(decode(value));
      else queue.numbering = decode(value);
    }
    const own = this.#stored.get(this.#claims);
    this.#stored.delete(this.#claims);
    return own && asSaved(own);
  }

  save({ records, ...numbering }: SavedQueue, removed: readonly number[]): Promise<void> {
    const replaced = [...this.#replaced];
    const changes: Changes = new Map(replaced.map((key) => [key, undefined]));
    changes.set(path("queue", this.#claims), encode(numbering));
    for (const record of records) changes.set(path("queue", this.#claims, record.id), encode(record));
    for (const id of removed) changes.set(path("queue", this.#claims, id), undefined);
    return this.#space.inTurn(async () => {
      await this.#space.write(changes);
      for (const key of replaced) this.#replaced.delete(key);
    });
  }

  onOrphan(adopt: (queue: SavedQueue) => void): void {
    this.#adopt = adopt;
    this.#handOver(this.#accepts);
  }

  waiting(isTaken?: boolean): number {
    const count = [...this.#stored].reduce(
      (sum, [claims, it]) => sum + (this.#accepts(claims) ? 0 : it.records.length),
      0,
    );
    if (isTaken) this.#handOver(() => true);
    return count;
  }

  #handOver(test: Accepts): void {
    for (const [claims, queue] of this.#stored) {
      if (!this.#adopt || !test(claims)) continue;
      this.#stored.delete(claims);
      for (const key of queue.keys) this.#replaced.add(key);
      this.#adopt(asSaved(queue));
    }
  }
}

function asSaved({ numbering, records }: StoredQueue): SavedQueue {
  return { ...(numbering as Numbering), records: records.sort((a, b) => a.id - b.id) };
}
