import type { Eviction, Usage } from "../../api/client.js";
import type { Call } from "../../schema/call.js";
import { MAX_EVICTIONS, type PinStore } from "../store.js";
import { Database, type Format } from "./database.js";

/** `pins` has each call under its JSON, and `evictions` each receipt under `[time, JSON of the call]`. */
const FORMAT: Format = { version: 1, stores: ["pins", "evictions"], durability: "strict" };
type Stores = [pins: IDBObjectStore, evictions: IDBObjectStore];

/** A user's pins and eviction receipts in IndexedDB. They are apart from the rows, so they outlast the loss of those. */
export class DiskPinStore implements PinStore {
  contents: PinStore["contents"] = { pinned: [], evictions: [] };
  onChange: (() => void) | undefined;
  onCleared: (() => void) | undefined;
  readonly #database: Database;
  readonly #channel: BroadcastChannel;
  readonly #report: (error: unknown) => void;
  #asked: unknown;
  #work: Promise<unknown> = Promise.resolve();

  constructor(name: string, report: (error: unknown) => void) {
    this.#report = (error) => this.#database.closed || report(error);
    this.#database = new Database(name, FORMAT, {
      cleared: () => {
        const { pinned } = this.contents;
        if (pinned.length) this.#change((pins) => pinned.map((call) => pins.put(call, call.json))).catch(this.#report);
        this.onCleared?.();
      },
    });
    this.#channel = new BroadcastChannel(name);
    this.#channel.onmessage = () => this.load();
  }

  /** Without its pins, a client only keeps less. */
  load(): Promise<unknown> {
    return this.#read("readonly").catch(this.#report);
  }

  setPin(call: Call, isPinned: boolean): Promise<void> {
    if (isPinned) this.persist();
    return this.#change((pins) => (isPinned ? pins.put(call, call.json) : pins.delete(call.json)));
  }

  persist(): void {
    // A worker cannot ask.
    this.#asked ??= navigator.storage?.persist?.().catch(this.#report);
  }

  evicted({ name, args, json }: Call, reason: Eviction["reason"], rows: number): void {
    const receipt: Eviction = { name, args, reason, rows, at: Date.now() };
    const oldest = this.contents.evictions.at(1 - MAX_EVICTIONS);
    this.#change((_, evictions) => {
      if (oldest) evictions.delete(IDBKeyRange.upperBound([oldest.at]));
      evictions.put(receipt, [receipt.at, json]);
    }).catch(this.#report);
  }

  async space(): Promise<Omit<Usage, "queries" | "waiting">> {
    const [{ usage = 0, quota = 0 }, persisted = false] = await Promise.all([
      // Safari has it from version 17. WebKitGTK may have no `storage` at all.
      navigator.storage?.estimate?.() ?? {},
      navigator.storage?.persisted(),
    ]);
    return { bytes: usage, quota, persisted };
  }

  async close(): Promise<void> {
    await this.#work;
    this.#database.close();
    this.#channel.close();
  }

  #change(edit: (...stores: Stores) => unknown): Promise<void> {
    const done = this.#read("readwrite", edit).then(() => this.#channel.postMessage(0));
    this.#work = Promise.allSettled([this.#work, done]);
    return done;
  }

  async #read(mode: IDBTransactionMode, edit?: (...stores: Stores) => unknown): Promise<void> {
    const [pins, evictions] = await this.#database.transact(mode, (...stores: Stores) => {
      edit?.(...stores);
      return [stores[0].getAll(), stores[1].getAll()] as const;
    });
    this.contents = { pinned: pins.result, evictions: evictions.result.slice(-MAX_EVICTIONS) };
    this.onChange?.();
  }
}
