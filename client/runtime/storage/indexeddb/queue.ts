import type { Numbering, SavedQueue, SavedRecord } from "../records.js";
import type { Accepts } from "../store.js";
import type { Lead, Submitted } from "../tab-group.js";
import { type Database, within } from "./database.js";
import type { Unlock } from "./locks.js";
import { asOrphan, deleteGroup, listGroups, readGroup, type SavedGroup, type Stores } from "./queue-format.js";

/** Waiting for another group's lock would keep that group's new tabs from getting it, so it is tried now and then. */
const ORPHAN_POLL_MS = 5000;

export interface DiskQueueOwner {
  /** Gives the release of a group's lock, unless a tab is using that group. */
  takeGroup(group: string): Promise<Unlock | undefined>;
  readonly accepts: Accepts;
  resigned(): void;
  report(error: unknown): void;
}

/** A group in IndexedDB, as its leader has it for one term. */
export class DiskQueue implements Lead {
  readonly term: number;
  readonly #database: Database;
  readonly #group: string;
  readonly #owner: DiskQueueOwner;
  /** What the group holds, to be written again if the browser clears it. */
  #numbering: Numbering | undefined;
  readonly #records = new Map<number, SavedRecord>();
  #onDisk = true;
  /** What has been read, and waits for `onSubmitted` and `onOrphan`. */
  #submitted: readonly Submitted[];
  readonly #orphans: [group: string, SavedQueue][] = [];
  #take: ((writes: readonly Submitted[]) => void) | undefined;
  /** The submitted writes and the groups that the next save replaces. */
  readonly #taken = new Set<string>();
  readonly #adopted = new Set<string>();
  readonly #groupLocks = new Map<string, Unlock>();
  #saving: Promise<unknown> = Promise.resolve();
  #poll: ReturnType<typeof setTimeout> | undefined;
  #onDeposed: (() => void) | undefined;
  #isDeposed = false;
  #stopped = false;

  constructor(database: Database, name: string, { queue, submitted, term }: SavedGroup, owner: DiskQueueOwner) {
    this.term = term;
    this.#database = database;
    this.#group = name;
    this.#owner = owner;
    this.#submitted = submitted;
    this.#numbering = queue && { client: queue.client, settled: queue.settled };
    for (const record of queue?.records ?? []) this.#records.set(record.id, record);
  }

  /** Reads the groups that no tab is using, and whose writes this tab's token may send. */
  async findOrphans(): Promise<void> {
    for (const group of await listGroups(this.#database, this.#owner.accepts)) {
      const release = group !== this.#group && !this.#stopped && (await this.#owner.takeGroup(group));
      if (!release) continue;
      try {
        this.#orphans.push([group, asOrphan(await readGroup(this.#database, group))]);
        if (!this.#stopped) this.#groupLocks.set(group, release);
      } finally {
        if (!this.#groupLocks.has(group)) release();
      }
    }
  }

  onOrphan(adopt: (queue: SavedQueue) => void): void {
    for (const [group, queue] of this.#orphans.splice(0)) {
      if (this.#stopped) return;
      this.#adopted.add(group);
      adopt(queue);
    }
    if (this.#stopped || this.#database.closed) return;
    this.#poll = setTimeout(async () => {
      // A tab may have submitted writes and closed while this one was losing messages.
      void this.collect();
      await this.findOrphans().catch(this.#failed);
      this.onOrphan(adopt);
    }, ORPHAN_POLL_MS);
  }

  onSubmitted(take: (writes: readonly Submitted[]) => void): void {
    this.#take = take;
    this.#handOver(this.#submitted);
    this.#submitted = [];
  }

  collect(): Promise<boolean> {
    return this.#inTurn(async () => {
      const read = (...[, , inbox]: Stores) => inbox.getAll(within(this.#group));
      this.#handOver((await this.#database.transact("readonly", read)).result);
    }).then(() => true, this.#failed);
  }

  onDeposed(run: () => void): void {
    this.#onDeposed = run;
    if (this.#isDeposed) run();
  }

  depose(): void {
    this.#isDeposed = true;
    this.#onDeposed?.();
  }

  /** No tab can take over from a database that cannot be read. */
  isCurrent(): Promise<boolean> {
    const fenced = this.#database.transact("readonly", (...[, , , fences]: Stores) => fences.count(this.#fence));
    return fenced.then(
      ({ result }) => !result,
      () => true,
    );
  }

  save({ records, ...numbering }: SavedQueue, removed: readonly number[]): Promise<void> {
    const replaced = { keys: [...this.#taken], groups: [...this.#adopted] };
    return this.#inTurn(() => this.#write(numbering, records, removed, replaced));
  }

  /** The browser has thrown the database away. */
  cleared(): void {
    this.#onDisk = false;
    if (this.#stopped || !this.#records.size) return;
    this.#inTurn(() => this.#write(this.#numbering, [], [], { keys: [], groups: [] })).catch(this.#failed);
  }

  resign(): void {
    void this.close();
    this.#owner.resigned();
  }

  async close(): Promise<void> {
    this.#stopped = true;
    clearTimeout(this.#poll);
    await this.#saving;
    // Without their locks, those groups may get new tabs and new writes. Their records must not be saved here too.
    this.#isDeposed ||= this.#adopted.size > 0;
    for (const release of this.#groupLocks.values()) release();
  }

  get #fence(): IDBValidKey {
    return [this.#group, this.term];
  }

  readonly #failed = (error: unknown): false => {
    if (!this.#database.closed) this.#owner.report(error);
    return false;
  };

  #handOver(submitted: readonly Submitted[]): void {
    const writes = submitted.filter(({ key }) => !this.#taken.has(key));
    if (this.#stopped || !writes.length) return;
    for (const { key } of writes) this.#taken.add(key);
    this.#take?.(writes);
  }

  #inTurn(work: () => Promise<void>): Promise<void> {
    const done = this.#saving.then(work);
    this.#saving = done.catch(() => {});
    return done;
  }

  async #write(
    numbering: Numbering | undefined,
    changed: readonly SavedRecord[],
    removed: readonly number[],
    replaced: { readonly keys: readonly string[]; readonly groups: readonly string[] },
  ): Promise<void> {
    const group = this.#group;
    if (this.#isDeposed) throw new Error("another tab has taken over");
    try {
      await this.#database.transact("readwrite", (...stores: Stores) => {
        const [groups, records, inbox, fences] = stores;
        // Adding fails if the term is fenced. Reading would need this tab to run again before the transaction ends.
        fences.add(this.term, this.#fence);
        fences.delete(this.#fence);
        groups.put(numbering, group);
        for (const record of this.#onDisk ? changed : [...this.#records.values(), ...changed]) {
          records.put(record, [group, record.id]);
        }
        for (const id of removed) records.delete([group, id]);
        for (const key of replaced.keys) inbox.delete([group, key]);
        for (const orphan of replaced.groups) deleteGroup(orphan, ...stores);
      });
    } catch (error) {
      if (!(await this.isCurrent())) this.depose();
      throw error;
    }
    this.#onDisk = true;
    this.#numbering = numbering;
    for (const record of changed) this.#records.set(record.id, record);
    for (const id of removed) this.#records.delete(id);
    for (const key of replaced.keys) this.#taken.delete(key);
    for (const orphan of replaced.groups) {
      this.#adopted.delete(orphan);
      this.#groupLocks.get(orphan)?.();
      this.#groupLocks.delete(orphan);
    }
  }
}
