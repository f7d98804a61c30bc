// Where unordered edits outlast their tab.

import { Database, type Format } from "../database.js";
import type { Cancel, Host } from "../host.js";
import { Locks } from "../locks.js";
import type { Store } from "../storage.js";
import { hex } from "../text.js";
import type { Sketch } from "./pen.js";

const FORMAT: Format = { version: 1, stores: ["sketches"], durability: "strict" };

export interface SavedSketch extends Sketch {
  /** The name of its column. */
  readonly column: string;
  readonly key: unknown;
}

/** The place of one pen's sketch. A tab has it to itself until it is released, or the tab is gone. */
export interface Page {
  /** Resolves once the latest that `sketch` gives is stored. Nothing erases it. */
  save(sketch: () => SavedSketch | undefined): Promise<void>;
  release(): void;
}

/** For a store that is no disk, what the user's next session in this client finds. */
const remembered = new WeakMap<Store, Map<string, SavedSketch>>();

/** One user's sketches. */
export class Sketchbook {
  readonly #host: Host;
  readonly #adopt: (sketch: SavedSketch, page: Page) => void;
  readonly #disk: { readonly name: string; readonly database: Database; readonly locks: Locks } | undefined;
  readonly #memory: Map<string, SavedSketch>;
  /** The pages that this tab has, or is waiting for. */
  readonly #known = new Set<string>();
  readonly #saves = new Set<Promise<void>>();

  constructor(host: Host, store: Store, adopt: (sketch: SavedSketch, page: Page) => void) {
    const name = store.name && `${store.name} sketches`;
    this.#host = host;
    this.#adopt = adopt;
    this.#disk = name
      ? { name, database: new Database(name, FORMAT, { cleared() {} }), locks: new Locks() }
      : undefined;
    this.#memory = remembered.get(store) ?? new Map();
    remembered.set(store, this.#memory);
  }

  newPage(): Page {
    const id = hex(this.#host.randomBytes(12));
    return this.#page(id, this.#lock(id));
  }

  /** Adopts each sketch as soon as the tab that has it is gone. */
  async lookForOrphans(): Promise<void> {
    const ids = (await this.#read((sketches) => sketches.getAllKeys())) ?? [...this.#memory.keys()];
    for (const id of (ids as string[]).filter((id) => !this.#known.has(id))) {
      const locked = this.#lock(id);
      void locked.then(async (release) => {
        const sketch = release && ((await this.#read((sketches) => sketches.get(id))) ?? this.#memory.get(id));
        if (sketch) this.#adopt(sketch, this.#page(id, locked));
        else release?.();
      });
    }
  }

  async close(): Promise<void> {
    await Promise.all(this.#saves);
    this.#disk?.database.close();
    await this.#disk?.locks.close();
  }

  async #lock(id: string): Promise<Cancel | undefined> {
    this.#known.add(id);
    const release = this.#disk ? await this.#disk.locks.waitFor(`${this.#disk.name} ${id}`) : () => {};
    return release && (() => this.#known.delete(id) && release());
  }

  /** Saves that are asked for while one is under way share the next. */
  #page(id: string, locked: Promise<Cancel | undefined>): Page {
    let last: Promise<unknown> = locked;
    let next: Promise<void> | undefined;
    const save: Page["save"] = (sketch) => {
      if (next) return next;
      const saving = last.then(async () => {
        next = undefined;
        await this.#write(id, sketch()).catch(this.#host.report);
        this.#saves.delete(saving);
      });
      this.#saves.add(saving);
      last = next = saving;
      return saving;
    };
    return { save, release: () => void last.then(() => locked).then((release) => release?.()) };
  }

  async #write(id: string, sketch: SavedSketch | undefined): Promise<void> {
    const write = (sketches: IDBObjectStore) => (sketch ? sketches.put(sketch, id) : sketches.delete(id));
    if (this.#disk) await this.#disk.database.transact("readwrite", write);
    else if (sketch) this.#memory.set(id, sketch);
    else this.#memory.delete(id);
  }

  async #read<T>(read: (sketches: IDBObjectStore) => IDBRequest<T>): Promise<T | undefined> {
    const { database } = this.#disk ?? {};
    if (database?.closed === false) return (await database.transact("readonly", read).catch(this.#host.report))?.result;
    return undefined;
  }
}
