// Where sketches are stored, unless the user's store has a place for them.

import { Database, type Format } from "../../storage/indexeddb/database.js";
import { Locks } from "../../storage/indexeddb/locks.js";
import type { SketchDisk } from "../../storage/sketch-disk.js";
import type { Store } from "../../storage/store.js";
import type { Version } from "./edit-buffer.js";
import type { Op } from "./op.js";
import type { Sketch, SketchRecord } from "./sketch-store.js";
import { typedAfter } from "./typing.js";

/**
 * Format 2 is the record under the highest number. Format 1 has a sketch under each string, whose tab holds a lock.
 * Both are in one database, since a higher version would close it in the tabs that still write format 1.
 */
const FORMAT: Format = { version: 1, stores: ["sketches"], durability: "strict" };

interface SketchOfFormat1 {
  readonly column: string;
  readonly key: unknown;
  readonly base: Version;
  readonly flight: { readonly id: string; readonly op: Op } | undefined;
  readonly buffer: Op;
}

export interface Disk extends SketchDisk<SketchRecord> {
  /** Hands over each sketch of format 1 once its tab is gone, and erases it when `take` has resolved. */
  importFormat1?(take: (id: string, sketch: Sketch) => Promise<void>): Promise<void>;
}

/** For a store that is no disk, what the user's next session in this client finds. */
const remembered = new WeakMap<Store, SketchRecord>();

export function diskOf(store: Store): Disk {
  if (store.sketches) return store.sketches as Disk;
  if (store.name) return new IndexedDbSketches(`${store.name} sketches`);
  return {
    read: async () => remembered.get(store),
    async replace(record) {
      const isNext = record.revision > (remembered.get(store)?.revision ?? 0);
      if (isNext) remembered.set(store, record);
      return isNext;
    },
    onChange() {},
    async close() {},
  };
}

class IndexedDbSketches implements Disk {
  readonly #name: string;
  readonly #database: Database;
  readonly #channel: BroadcastChannel;
  readonly #locks = new Locks();
  /** The sketches of format 1 that this tab is waiting for. */
  readonly #awaited = new Set<string>();
  #changed = () => {};

  constructor(name: string) {
    this.#name = name;
    this.#database = new Database(name, FORMAT, { cleared: () => this.#changed() });
    this.#channel = new BroadcastChannel(name);
    this.#channel.onmessage = () => this.#database.closed || this.#changed();
  }

  async read(): Promise<SketchRecord | undefined> {
    return (await this.#request("readonly", (records) => records.getAll(from(0)))).at(-1);
  }

  async replace(record: SketchRecord): Promise<boolean> {
    const { revision } = record;
    // Comparing revisions first would need this tab to run again within the transaction, and it may be frozen.
    const count = await this.#request("readwrite", (records) => {
      records.add(record, revision);
      records.delete(IDBKeyRange.upperBound(revision, true));
      // This tab may be gone when the transaction ends.
      this.#channel.postMessage(revision);
      return records.count(from(revision));
    }).catch(async (error) => {
      if (!(await this.#request("readonly", (records) => records.count(from(revision))))) throw error;
    });
    if (count === 1) this.#channel.postMessage(revision);
    return count === 1;
  }

  onChange(run: () => void): void {
    this.#changed = run;
  }

  async importFormat1(take: (id: string, sketch: Sketch) => Promise<void>): Promise<void> {
    if (this.#database.closed) return;
    const ids = (await this.#request("readonly", (records) =>
      records.getAllKeys(IDBKeyRange.lowerBound("")),
    )) as string[];
    const importOne = async (id: string) => {
      this.#awaited.add(id);
      const release = await this.#locks.waitFor(`${this.#name} ${id}`);
      try {
        const old: SketchOfFormat1 | undefined = release && (await this.#request("readonly", (all) => all.get(id)));
        if (!old) return;
        const flight = old.flight && { ...old.flight, typed: [] };
        await take(id, {
          ...old,
          flight,
          buffer: { op: old.buffer, typed: flight ? typedAfter(flight) : [] },
          typed: [],
        });
        await this.#request("readwrite", (records) => records.delete(id));
      } catch (error) {
        if (!this.#database.closed) throw error;
      } finally {
        this.#awaited.delete(id);
        release?.();
      }
    };
    await Promise.all(ids.filter((id) => !this.#awaited.has(id)).map(importOne));
  }

  close(): Promise<void> {
    this.#channel.close();
    this.#database.close();
    return this.#locks.close();
  }

  async #request<T>(mode: IDBTransactionMode, ask: (records: IDBObjectStore) => IDBRequest<T>): Promise<T> {
    return (await this.#database.transact(mode, ask)).result;
  }
}

function from(revision: number): IDBKeyRange {
  return IDBKeyRange.bound(revision, Infinity);
}
