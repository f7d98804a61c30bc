import type { Eviction } from "../../api/client.js";
import { isLater } from "../../protocol/wire.js";
import type { Call } from "../../schema/call.js";
import { Paging, readPages, type SavedHead } from "../paging.js";
import { confirmedCells, isIncluded, type SavedReplica } from "../records.js";
import type { ChangedRows } from "../store.js";
import { Database, type Format } from "./database.js";
import type { Locks } from "./locks.js";
import type { DiskPinStore } from "./pins.js";

/**
 * `head` has the cursor and the list of scopes, and after that a fence for each writer's term that is over.
 * `pages` has each page under its number, or in format 1 under `[scope, number]`.
 */
const FORMAT: Format = { version: 2, stores: ["head", "pages"], durability: "relaxed" };
type Stores = [head: IDBObjectStore, pages: IDBObjectStore];
const HEAD = 0;
const KEPT_FENCES = 256;

/** A user's rows in IndexedDB. Every tab reads them when it starts, and only the one with the lock writes them. */
export class DiskReplica {
  readonly #database: Database;
  readonly #name: string;
  readonly #claims: string;
  readonly #locks: Locks;
  readonly #pinStore: DiskPinStore;
  readonly #report: (error: unknown) => void;
  #isWriter = false;
  /** Its rows came from the server, whatever the disk's cursor says. */
  #isNewest = false;
  /** Gives up waiting for the lock. */
  #waiting: AbortController | undefined;
  /** Unset until this tab has fenced the writer before it. */
  #term: number | undefined;
  #latest: SavedReplica | undefined;
  #written: SavedReplica | undefined;
  /** Unset while the disk holds something that this tab did not write. */
  #paging: Paging | undefined;
  #flushing: Promise<void> = Promise.resolve();

  constructor(name: string, claims: string, locks: Locks, pinStore: DiskPinStore, report: (error: unknown) => void) {
    this.#name = name;
    this.#claims = claims;
    this.#locks = locks;
    this.#pinStore = pinStore;
    // Both databases go together, and until the pin store has heard of that it can store nothing.
    pinStore.onCleared = () => this.#evictedAll("cleared");
    this.#report = report;
    this.#database = new Database(name, FORMAT, {
      cleared: () => {
        this.#paging = this.#term = undefined;
      },
    });
    void this.#request();
  }

  /** The tab that has the lock may be frozen, so one whose rows are the newest takes it. */
  takeOver(): void {
    this.#isNewest = true;
    if (this.#waiting) void this.#request({ steal: true });
  }

  /** Rows that cannot be read are only fetched again. */
  async load(): Promise<SavedReplica | undefined> {
    try {
      const { head, keys, pages } = await this.#database.transact("readonly", (...[head, pages]: Stores) => ({
        head: head.get(HEAD) as IDBRequest<SavedHead | undefined>,
        keys: pages.getAllKeys(),
        pages: pages.getAll(),
      }));
      const calls = (keys.result as [string][]).map((key) => key[0]);
      return readPages(
        head.result,
        pages.result.map((text, at) => [text, calls[at]]),
        this.#claims,
      );
    } catch (error) {
      this.#report(error);
      return undefined;
    }
  }

  async loadAfter(cursor: string | undefined): Promise<SavedReplica | undefined> {
    const head = await this.#database.transact("readonly", (...[head]: Stores) => head.get(HEAD)).catch(this.#report);
    return head?.result && isLater(head.result.cursor, cursor) ? this.load() : undefined;
  }

  /** Commits that come while one is being written share the next transaction. */
  save(replica: SavedReplica, changed: ChangedRows): Promise<void> {
    this.#paging?.outdate(changed);
    this.#latest = replica;
    return this.#flush();
  }

  /** Only the tab that writes the rows leaves a receipt. */
  evicted(call: Call, reason: Eviction["reason"], rows: number): void {
    if (this.#isWriter) this.#pinStore.evicted(call, reason, rows);
  }

  async close(): Promise<void> {
    await this.#flushing;
    this.#database.close();
  }

  async #request(options?: LockOptions): Promise<void> {
    this.#waiting?.abort();
    const waiting = options ? undefined : new AbortController();
    this.#waiting = waiting;
    const stolen = () => {
      this.#isWriter = this.#isNewest = false;
      void this.#request();
    };
    const release = await this.#locks.request(this.#name, options ?? { signal: waiting?.signal }, stolen);
    if (!release || this.#waiting !== waiting) return release?.();
    this.#waiting = this.#term = this.#paging = this.#written = undefined;
    this.#isWriter = true;
    void this.#flush();
  }

  #flush(): Promise<void> {
    this.#flushing = this.#flushing.then(async () => {
      if (!this.#isWriter || this.#latest === this.#written || this.#database.closed) return;
      try {
        const term = this.#term ?? (await this.#nextTerm());
        if (term === undefined) return;
        await this.#database.transact("readwrite", (...stores: Stores) => this.#write(term, ...stores));
      } catch (error) {
        this.#paging = undefined;
        // This tab is fenced, and is about to hear that it has lost the lock.
        if ((error as Error).name === "ConstraintError") return;
        this.#report(error);
        // What is on disk may have rows that the user has lost since.
        const clear = (...[head, pages]: Stores) => [head.delete(HEAD), pages.clear()];
        await this.#database.transact("readwrite", clear).catch(this.#report);
        if ((error as Error).name !== "QuotaExceededError") return;
        this.#evictedAll("quota");
        // On a full disk, every commit would try to write all the rows again.
        this.#isWriter = false;
      }
    });
    return this.#flushing;
  }

  /** The one after the term that is running. There is none for a tab that thaws with older rows than the disk's. */
  async #nextTerm(): Promise<number | undefined> {
    const read = (...[head]: Stores) => [head.getAllKeys(), head.get(HEAD)] as const;
    const [keys, { result: head }] = await this.#database.transact("readonly", read);
    if (head && !this.#isNewest && isLater(head.cursor, this.#latest?.cursor)) return undefined;
    return Number(keys.result.at(-1) ?? HEAD) + 2;
  }

  #evictedAll(reason: Eviction["reason"]): void {
    for (const scope of this.#latest?.scopes ?? []) {
      if (scope.layout && !isIncluded(scope)) this.evicted(scope.call, reason, confirmedCells(scope).length);
    }
  }

  /** The scopes are the session's own, so they are read in one go with the cursor that they are at. */
  #write(term: number, head: IDBObjectStore, pages: IDBObjectStore): void {
    if (this.#term === undefined) {
      head.put(0, term - 1);
      if (term > KEPT_FENCES) head.delete(IDBKeyRange.bound(1, term - KEPT_FENCES));
    }
    this.#term = term;
    // It fails the transaction if the term is over.
    head.add(0, term);
    head.delete(term);
    if (!this.#paging) pages.clear();
    this.#paging ??= new Paging();
    this.#written = this.#latest;
    const [saved, changed] = this.#paging.take(this.#latest as SavedReplica, this.#claims);
    for (const [number, text] of changed) {
      if (text) pages.put(text, number);
      else pages.delete(number);
    }
    head.put(saved, HEAD);
  }
}
