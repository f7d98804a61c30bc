// Where unordered edits outlast their tab.

import type { Cancel, Host } from "../../host/host.js";
import { Database, type Format } from "../../storage/indexeddb/database.js";
import { Locks } from "../../storage/indexeddb/locks.js";
import type { Store } from "../../storage/store.js";
import { hex } from "../../values/text.js";
import type { UnsentEdits } from "./edit-buffer.js";

const FORMAT: Format = { version: 1, stores: ["sketches"], durability: "strict" };

export interface SavedUnsentEdits extends UnsentEdits {
  /** The name of its column. */
  readonly column: string;
  readonly key: unknown;
}

/** Where one buffer's unsent edits are stored. A tab has it to itself until it is released, or the tab is gone. */
export interface Slot {
  /** Resolves once the latest that `unsent` gives is stored. Nothing erases it. */
  save(unsent: () => SavedUnsentEdits | undefined): Promise<void>;
  release(): void;
}

/** For a store that is no disk, what the user's next session in this client finds. */
const remembered = new WeakMap<Store, Map<string, SavedUnsentEdits>>();

/** One user's unsent edits. On disk they are called sketches. */
export class UnsentStore {
  readonly #host: Host;
  readonly #adopt: (unsent: SavedUnsentEdits, slot: Slot) => void;
  readonly #disk: { readonly name: string; readonly database: Database; readonly locks: Locks } | undefined;
  readonly #memory: Map<string, SavedUnsentEdits>;
  /** The slots that this tab has, or is waiting for. */
  readonly #known = new Set<string>();
  readonly #saves = new Set<Promise<void>>();

  constructor(host: Host, store: Store, adopt: (unsent: SavedUnsentEdits, slot: Slot) => void) {
    const name = store.name && `${store.name} sketches`;
    this.#host = host;
    this.#adopt = adopt;
    this.#disk = name
      ? { name, database: new Database(name, FORMAT, { cleared() {} }), locks: new Locks() }
      : undefined;
    this.#memory = remembered.get(store) ?? new Map();
    remembered.set(store, this.#memory);
  }

  newSlot(): Slot {
    const id = hex(this.#host.randomBytes(12));
    return this.#slot(id, this.#lock(id));
  }

  /** Adopts each slot as soon as the tab that has it is gone. */
  async lookForOrphans(): Promise<void> {
    const ids = (await this.#read((records) => records.getAllKeys())) ?? [...this.#memory.keys()];
    for (const id of (ids as string[]).filter((id) => !this.#known.has(id))) {
      const locked = this.#lock(id);
      void locked.then(async (release) => {
        const unsent = release && ((await this.#read((records) => records.get(id))) ?? this.#memory.get(id));
        if (unsent) this.#adopt(unsent, this.#slot(id, locked));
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
  #slot(id: string, locked: Promise<Cancel | undefined>): Slot {
    let last: Promise<unknown> = locked;
    let next: Promise<void> | undefined;
    const save: Slot["save"] = (unsent) => {
      if (next) return next;
      const saving = last.then(async () => {
        next = undefined;
        await this.#write(id, unsent()).catch(this.#host.report);
        this.#saves.delete(saving);
      });
      this.#saves.add(saving);
      last = next = saving;
      return saving;
    };
    return { save, release: () => void last.then(() => locked).then((release) => release?.()) };
  }

  async #write(id: string, unsent: SavedUnsentEdits | undefined): Promise<void> {
    const write = (records: IDBObjectStore) => (unsent ? records.put(unsent, id) : records.delete(id));
    if (this.#disk) await this.#disk.database.transact("readwrite", write);
    else if (unsent) this.#memory.set(id, unsent);
    else this.#memory.delete(id);
  }

  async #read<T>(read: (records: IDBObjectStore) => IDBRequest<T>): Promise<T | undefined> {
    const { database } = this.#disk ?? {};
    if (database?.closed === false) return (await database.transact("readonly", read).catch(this.#host.report))?.result;
    return undefined;
  }
}
