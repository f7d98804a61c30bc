// One user's rows: the head under `rows/`, and each page after that under its number.

import { Paging, readPages, type SavedHead } from "../paging.js";
import type { SavedReplica } from "../records.js";
import type { ChangedRows } from "../store.js";
import { decode, encode } from "./codec.js";
import { type Changes, path, type Space } from "./space.js";

const HEAD = path("rows");

export class KeyValueRows {
  readonly #space: Space;
  readonly #claims: string;
  /** The keys that may have a value. */
  readonly #keys = new Set<string>();
  /** Unset while the disk holds something that this client did not write. */
  #paging: Paging | undefined;
  #unwritten: SavedReplica | undefined;

  constructor(space: Space, claims: string) {
    this.#space = space;
    this.#claims = claims;
  }

  async load(): Promise<SavedReplica | undefined> {
    const stored = new Map(await this.#space.read(HEAD));
    const head = stored.get(HEAD);
    for (const key of stored.keys()) this.#keys.add(key);
    stored.delete(HEAD);
    const pages = Array.from(stored.values(), (text) => [text] as const);
    return readPages(head ? decode<SavedHead>(head) : undefined, pages, this.#claims);
  }

  /** Commits that come while one is being written share the next write. */
  save(replica: SavedReplica, changed: ChangedRows): Promise<void> {
    this.#paging?.outdate(changed);
    this.#unwritten = replica;
    return this.#space.inTurn(() => this.#write());
  }

  async #write(): Promise<void> {
    const replica = this.#unwritten;
    if (!replica) return;
    const changes: Changes = this.#paging ? new Map() : this.#deletions();
    this.#unwritten = undefined;
    this.#paging ??= new Paging();
    const [head, pages] = this.#paging.take(replica, this.#claims);
    changes.set(HEAD, encode(head));
    for (const [number, text] of pages) changes.set(path("rows", number), text);
    for (const key of changes.keys()) this.#keys.add(key);
    try {
      await this.#space.write(changes);
    } catch (error) {
      this.#paging = undefined;
      // What is on disk may have rows that the user has lost since.
      await this.#space.write(this.#deletions()).catch(() => {});
      throw error;
    }
  }

  #deletions(): Changes {
    return new Map(Array.from(this.#keys, (key) => [key, undefined]));
  }
}
