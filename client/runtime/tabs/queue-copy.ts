import type { WriteList } from "../api/client.js";
import type { Failure } from "../api/states.js";
import type { Context } from "../session/role.js";
import type { SavedLoss, SavedQueue, SavedRecord } from "../storage/records.js";
import { countFolded, endedLists, planned } from "../writes/outbox.js";
import { describe, inOrder, type QueuedWrite } from "../writes/queue.js";
import type { Report } from "./messages.js";
import type { OwnWrite } from "./submissions.js";
import { nameOf } from "./write-keys.js";

/** A follower's copy of the leader's queue, then its own writes that are not in that yet, all shown on its rows. */
export class QueueCopy {
  /** By key. */
  readonly waiting = new Map<string | undefined, OwnWrite>();
  /** The names of what was dismissed here and is still in the leader's queue, by id. */
  readonly dismissed = new Map<number, string>();
  readonly #context: Context;
  readonly #writes = new Map<number, QueuedWrite | SavedLoss>();
  /** Own writes that could not be stored. No other tab knows of them. */
  readonly #unstorable = new Map<number, QueuedWrite>();
  #storedUpTo = Infinity;
  #list: WriteList | undefined;

  constructor(context: Context) {
    this.#context = context;
  }

  /** Starts again from a whole queue. */
  reset(queue: SavedQueue | undefined, own: Iterable<OwnWrite>): void {
    const { replica, head } = this.#context.cache;
    const dismissed = new Set(this.dismissed.values());
    const names = new Set(queue?.records.map(nameOf));
    let folded = queue ? countFolded(head, queue) : 0;
    replica.clearPredictions();
    for (const map of [this.#writes, this.waiting, this.dismissed]) map.clear();
    for (const record of inOrder(queue?.records ?? [])) {
      if (dismissed.has(nameOf(record))) this.dismissed.set(record.id, nameOf(record));
      else this.#put(record, record.failure !== undefined || folded-- <= 0);
    }
    for (const write of this.#unstorable.values()) replica.add(write);
    for (const write of own) if (!names.has(write.key)) this.add(write);
    this.outdate();
  }

  add(write: OwnWrite): void {
    this.waiting.set(write.key, write);
    this.#context.cache.replica.add(write);
    this.outdate();
  }

  /** Returns the writes whose predictions the caller has to drop, and those that it has to show as failed. */
  apply({ records }: Report): [gone: QueuedWrite[], failed: QueuedWrite[]] {
    const gone: QueuedWrite[] = [];
    const failed: QueuedWrite[] = [];
    const added: SavedRecord[] = [];
    for (const [id, record] of records) {
      const write = this.#writes.get(id);
      if (!record) {
        this.dismissed.delete(id);
        if (write?.failure) this.#forget(write);
        else if (write && this.#writes.delete(id)) gone.push(write as QueuedWrite);
      } else if (!write) {
        added.push(record);
      } else if (record.failure && !write.failure) {
        failed.push(Object.assign(write as QueuedWrite, { failure: record.failure }));
      }
      this.outdate();
    }
    this.#append(added);
    return [gone, failed];
  }

  storedUpTo(id: number): void {
    if (id !== this.#storedUpTo) this.outdate();
    this.#storedUpTo = id;
  }

  /** Takes out an own write that ended before the leader had listed it. */
  withdraw(key: string): void {
    const write = this.waiting.get(key);
    if (!write) return;
    this.waiting.delete(key);
    this.#forget(write);
  }

  parkUnstorable(write: OwnWrite, failure: Failure): void {
    write.failure = { ...failure, write: write.id };
    this.waiting.delete(write.key);
    this.#unstorable.set(write.id, write);
    this.#context.cache.replica.revise([], [write]);
    this.outdate();
  }

  dismiss(id: number): QueuedWrite | undefined {
    const write = this.#writes.get(id) ?? this.#unstorable.get(id);
    if (!write?.failure) return undefined;
    if (!this.#unstorable.delete(id)) this.dismissed.set(id, nameOf(write));
    this.#forget(write);
    return write.kind === "lost" ? undefined : write;
  }

  parked(): (QueuedWrite | SavedLoss)[] {
    return [...this.#writes.values(), ...this.#unstorable.values()].filter(({ failure }) => failure);
  }

  queued(): QueuedWrite[] {
    return [...this.#writes.values(), ...this.waiting.values()].filter(({ failure }) => !failure) as QueuedWrite[];
  }

  /** `isSubmitted` says whether this tab has itself stored a write. */
  list(isSubmitted: (write: QueuedWrite) => boolean): WriteList {
    if (!this.#list) {
      const queued = this.queued();
      const isStored = (write: QueuedWrite) => (write.id > 0 && write.id <= this.#storedUpTo) || isSubmitted(write);
      const unstored = queued.findIndex((write) => !isStored(write));
      const stored = unstored < 0 ? queued.length : unstored;
      this.#list = { queued: queued.map(describe), stored, ...endedLists(this.parked()) };
    }
    return this.#list;
  }

  outdate(): void {
    this.#list = undefined;
  }

  #append(records: readonly SavedRecord[]): void {
    const { replica } = this.#context.cache;
    let taken = 0;
    // Own writes that come back in their order are already shown in the right place.
    for (const write of this.waiting.values()) {
      const record = records[taken];
      if (!record || record.failure || nameOf(record) !== write.key) break;
      this.waiting.delete(write.key);
      this.#writes.set(record.id, Object.assign(write, { id: record.id }));
      taken++;
    }
    if (taken === records.length) return;
    replica.revise([...this.waiting.values()]);
    for (const record of records.slice(taken)) {
      this.waiting.delete(nameOf(record));
      this.#put(record, true);
    }
    for (const write of this.waiting.values()) replica.add(write);
  }

  #put(record: SavedRecord, isShown: boolean): void {
    const { schema, link, cache } = this.#context;
    const write = record.kind === "lost" ? record : planned(schema, link.user, record);
    this.#writes.set(write.id, write);
    if (isShown && write.kind !== "lost") cache.replica.add(write);
  }

  #forget(write: QueuedWrite | SavedLoss): void {
    this.#writes.delete(write.id);
    if (write.kind !== "lost") this.#context.cache.replica.revise([write]);
    this.outdate();
  }
}
