import type { Write } from "../api/client.js";
import type { Failure } from "../api/states.js";
import type { BoundOp, Waiter } from "../schema/schema.js";
import type { SavedLoss, SavedQueue, SavedRecord, SavedWrite } from "../storage/records.js";
import type { Store } from "../storage/store.js";

export interface QueuedWrite extends SavedWrite {
  readonly ops: readonly BoundOp[];
  failure?: Failure;
  /** It may not wait for a connection. Once it is sent it may have applied, so it has to. */
  perishable?: boolean;
  waiter?: Waiter;
  resumes?: SavedWrite["resumes"];
  /** It is on disk elsewhere, submitted or in another queue, until this one has stored it. */
  adopted?: boolean;
}

export interface QueueOwner {
  revive(saved: SavedWrite): QueuedWrite;
  /** Without a record, the write has left the queue. */
  changed(id: number, record: SavedRecord | undefined): void;
  /** More of the queue may be sent. */
  stored(): void;
  /** These writes are still queued, but will never be safe to send. */
  unstorable(writes: readonly QueuedWrite[], message: string): void;
}

/** One user's writes, and how much of that is stored. A write's number is its place after the last settled one. */
export class Queue {
  client: string;
  /** The last write that the stream has settled. */
  settled: number;
  queued: QueuedWrite[] = [];
  /** `queued` as the app sees it, kept in step so that a long queue is cheap to publish. */
  views: Write[] = [];
  /** What failed, until it is retried or dismissed. */
  readonly parked = new Map<number, QueuedWrite | SavedLoss>();
  /** Rises with every change. */
  version = 0;
  readonly #store: Store;
  readonly #owner: QueueOwner;
  readonly #unsaved = new Map<number, SavedRecord | undefined>();
  #lastId = 0;
  #saved: { readonly version: number; readonly lastId: number; readonly settled: number };
  /** The version in which writes last changed numbers. */
  #renumbered = 0;
  /** The last write that is stored, or will be when the save under way ends. */
  #savingUpTo: number;
  /** The writes in `queued` at which another numbering takes over. */
  readonly #turns: QueuedWrite[] = [];
  /** With the version from which the store has that. */
  readonly #givenUp = new Map<QueuedWrite, number>();
  #saving: Promise<void> | undefined;

  constructor(store: Store, newClient: string, owner: QueueOwner) {
    const { client = newClient, settled = 0, records = [] } = store.queue ?? {};
    this.#store = store;
    this.#owner = owner;
    this.client = client;
    this.settled = settled;
    for (const record of inOrder(records)) this.#restore(record);
    this.#saved = { version: 0, lastId: this.#lastId, settled };
    this.#savingUpTo = this.#lastId;
    // Rows say which of a client's writes they hold, so the next tab to lead has to go on under this name.
    if (store.tabs && !store.queue) this.#changed();
  }

  /** The server forgets refusals up to this number, so it may not run ahead of storage. */
  get acknowledged(): number {
    return this.#saved.settled;
  }

  /** How many of `queued` are on disk, if the store is a disk. */
  get stored(): number | undefined {
    return this.#store.durable ? this.queued.findLastIndex(({ id }) => id <= this.#saved.lastId) + 1 : undefined;
  }

  get storedUpTo(): number {
    return this.#saved.lastId;
  }

  /** The writes that are on no disk. */
  unstored(): QueuedWrite[] {
    return this.queued.filter(({ id, adopted }) => id > this.#saved.lastId && !adopted);
  }

  /** All that is stored, or is to be. */
  records(): SavedRecord[] {
    const writes = [...this.parked.values(), ...this.queued].filter(({ failure }) => failure?.code !== "storage");
    return writes.map((write) => (write.kind === "lost" ? write : toSaved(write)));
  }

  /** The unsettled write that has this number under `client`. */
  numbered(number: number): QueuedWrite | undefined {
    const write = this.queued[number - this.settled - 1];
    return write && write.id < (this.#turns[0]?.id ?? Infinity) ? write : undefined;
  }

  /** The write with this number, if it is safe to send. */
  sendable(number: number): QueuedWrite | undefined {
    const write = this.numbered(number);
    const isStored = write && write.id <= this.#saved.lastId && this.#renumbered <= this.#saved.version;
    return isStored && !write.isGivenUp ? write : undefined;
  }

  giveUp(writes: readonly QueuedWrite[]): void {
    for (const write of writes) {
      this.#put(Object.assign(write, { perishable: false, isGivenUp: true }));
      this.#givenUp.set(write, this.version);
    }
  }

  /** Those that the store has as given up, each once. */
  takeGivenUp(): QueuedWrite[] {
    const stored = [...this.#givenUp].flatMap(([write, version]) => (version <= this.#saved.version ? write : []));
    return stored.filter((write) => this.#givenUp.delete(write) && !write.failure);
  }

  push(draft: Omit<QueuedWrite, "id">): QueuedWrite {
    const write = { ...draft, id: ++this.#lastId };
    this.queued.push(write);
    this.views.push(describe(write));
    this.#put(write);
    if (write.isGivenUp) this.giveUp([write]);
    return write;
  }

  /** Puts the writes of a tab that is gone behind these, and returns them. */
  adopt({ records, ...numbering }: SavedQueue): QueuedWrite[] {
    const ordered = inOrder(records);
    const first = ordered.find((record) => !record.failure);
    this.#changed();
    return ordered.flatMap((record) => {
      const id = this.#lastId + 1;
      const failure = record.failure && { failure: { ...record.failure, write: id } };
      const moved = { ...(record === first && { resumes: numbering }), ...record, ...failure, id };
      this.#change(id, moved);
      const write = this.#restore(moved);
      return write.kind === "lost" ? [] : Object.assign(write, { adopted: true });
    });
  }

  /** Goes on to the next numbering, if no write is left under this one. */
  turn(): boolean {
    const write = this.queued[0];
    if (!write?.resumes) return false;
    this.restart(write.resumes.client, write.resumes.settled);
    this.#turns.shift();
    delete write.resumes;
    this.#put(write);
    return true;
  }

  /** Takes out the writes up to this number. */
  settle(number: number): QueuedWrite[] {
    const writes = this.queued.splice(0, number - this.settled);
    this.views.splice(0, writes.length);
    this.settled += writes.length;
    for (const { id } of writes) this.#change(id);
    return writes;
  }

  /** Takes out writes that the server has not applied. Those behind them move up. */
  withdraw(writes: readonly QueuedWrite[]): void {
    const gone = new Set(writes);
    this.queued = this.queued.filter((write) => !gone.has(write));
    this.views = this.queued.map(describe);
    for (const { id } of writes) this.#change(id);
    // Nothing that is stored lies behind a write that is not.
    if (writes.some(({ id }) => id <= this.#savingUpTo)) this.#renumbered = this.#changed();
  }

  /** Numbers the queue anew: from one, under a name that the server has never seen, unless `settled` is given. */
  restart(client: string, settled = 0): void {
    this.client = client;
    this.settled = settled;
    this.#renumbered = this.#changed();
  }

  park(write: QueuedWrite, failure: Failure): void {
    write.failure = { ...failure, write: write.id };
    this.parked.set(write.id, write);
    // What did not fit would fail every later save too.
    if (failure.code !== "storage") this.#put(write);
  }

  recordLoss(count: number): SavedLoss {
    const id = ++this.#lastId;
    const message = `the database no longer has the last ${count} of the writes that it had confirmed`;
    const loss = { id, kind: "lost", count, failure: { code: "writes_lost", message, write: id } } as const;
    this.parked.set(id, loss);
    this.#change(id, loss);
    return loss;
  }

  forget(id: number): void {
    this.parked.delete(id);
    this.#change(id);
  }

  /** Resolves when no save is under way. */
  async flushed(): Promise<void> {
    await this.#saving;
  }

  #restore(record: SavedRecord): QueuedWrite | SavedLoss {
    const write = record.kind === "lost" ? record : this.#owner.revive(record);
    this.#lastId = write.id;
    if (write.kind === "lost" || write.failure) {
      this.parked.set(write.id, write);
    } else {
      this.queued.push(write);
      this.views.push(describe(write));
      if (write.resumes) this.#turns.push(write);
      if (write.isGivenUp) this.giveUp([write]);
    }
    return write;
  }

  #put(write: QueuedWrite): void {
    this.#change(write.id, toSaved(write));
  }

  #change(id: number, record?: SavedRecord): void {
    this.#unsaved.set(id, record);
    this.#changed();
    this.#owner.changed(id, record);
  }

  #changed(): number {
    this.#saving ??= this.#save();
    return ++this.version;
  }

  async #save(): Promise<void> {
    // The writes of one tick share one save, and so one request.
    await undefined;
    while (this.#saved.version < this.version) {
      const { client, settled, version } = this;
      const lastId = this.#lastId;
      const changes = [...this.#unsaved];
      const records = changes.flatMap(([, record]) => record ?? []);
      const removed = changes.flatMap(([id, record]) => (record ? [] : id));
      this.#unsaved.clear();
      this.#savingUpTo = lastId;
      try {
        await this.#store.saveQueue({ client, settled, records }, removed);
      } catch (error) {
        // The next change tries these again.
        for (const [id, record] of changes) if (!this.#unsaved.has(id)) this.#unsaved.set(id, record);
        this.#savingUpTo = this.#saved.lastId;
        this.#owner.unstorable(this.unstored(), String(error));
        break;
      }
      this.#saved = { version, lastId, settled };
      this.#owner.stored();
    }
    this.#saving = undefined;
  }
}

export function toSaved({ ops: _, perishable: _p, waiter: _w, adopted: _a, ...saved }: QueuedWrite): SavedWrite {
  return saved;
}

export function inOrder(records: readonly SavedRecord[]): SavedRecord[] {
  return records.toSorted((a, b) => a.id - b.id);
}

export function describe({ id, name, kind, args, label }: SavedWrite): Write {
  return { id, name, kind, args, ...(label && { label }) };
}
