import { type Database, within } from "./database.js";
import type { Cancel } from "./host.js";
import { asOrphan, deleteLane, type Lane, listLanes, readLane, type Stores } from "./lanes.js";
import type { Numbering, SavedQueue, SavedRecord } from "./storage.js";
import type { Lead, Submitted } from "./tabs.js";

/** Waiting for another lane's lock would keep that lane's new tabs from getting it, so it is tried now and then. */
const ORPHAN_POLL_MS = 5000;

export interface DiskQueueOwner {
  /** Gives the release of a lane's lock, unless a tab is using that lane. */
  takeLane(lane: string): Promise<Cancel | undefined>;
  resigned(): void;
  report(error: unknown): void;
}

/** A lane in IndexedDB, as its leader has it for one term. */
export class DiskQueue implements Lead {
  readonly term: number;
  readonly #database: Database;
  readonly #lane: string;
  readonly #owner: DiskQueueOwner;
  /** What the lane holds, to be written again if the browser clears it. */
  #numbering: Numbering | undefined;
  readonly #records = new Map<number, SavedRecord>();
  #onDisk = true;
  /** What has been read, and waits for `onSubmitted` and `onOrphan`. */
  #submitted: readonly Submitted[];
  readonly #orphans: [lane: string, SavedQueue][] = [];
  #take: ((writes: readonly Submitted[]) => void) | undefined;
  /** The submitted writes and the lanes that the next save replaces. */
  readonly #taken = new Set<string>();
  readonly #adopted = new Set<string>();
  readonly #laneLocks = new Map<string, Cancel>();
  #saving: Promise<unknown> = Promise.resolve();
  #poll: ReturnType<typeof setTimeout> | undefined;
  #onDeposed: (() => void) | undefined;
  #isDeposed = false;
  #stopped = false;

  constructor(database: Database, name: string, { queue, submitted, term }: Lane, owner: DiskQueueOwner) {
    this.term = term;
    this.#database = database;
    this.#lane = name;
    this.#owner = owner;
    this.#submitted = submitted;
    this.#numbering = queue && { client: queue.client, settled: queue.settled };
    for (const record of queue?.records ?? []) this.#records.set(record.id, record);
  }

  /** Reads the lanes that no tab is using. */
  async findOrphans(): Promise<void> {
    for (const lane of await listLanes(this.#database)) {
      const release = lane !== this.#lane && !this.#stopped && (await this.#owner.takeLane(lane));
      if (!release) continue;
      try {
        this.#orphans.push([lane, asOrphan(await readLane(this.#database, lane))]);
        if (!this.#stopped) this.#laneLocks.set(lane, release);
      } finally {
        if (!this.#laneLocks.has(lane)) release();
      }
    }
  }

  onOrphan(adopt: (queue: SavedQueue) => void): void {
    for (const [lane, queue] of this.#orphans.splice(0)) {
      if (this.#stopped) return;
      this.#adopted.add(lane);
      adopt(queue);
    }
    if (this.#stopped || this.#database.closed) return;
    this.#poll = setTimeout(async () => {
      await this.findOrphans().catch(this.#failed);
      this.onOrphan(adopt);
    }, ORPHAN_POLL_MS);
  }

  onSubmitted(take: (writes: readonly Submitted[]) => void): void {
    this.#take = take;
    this.#handOver(this.#submitted);
    this.#submitted = [];
  }

  collect(): void {
    this.#inTurn(async () => {
      const read = (...[, , inbox]: Stores) => inbox.getAll(within(this.#lane));
      this.#handOver((await this.#database.transact("readonly", read)).result);
    }).catch(this.#failed);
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
    const replaced = { keys: [...this.#taken], lanes: [...this.#adopted] };
    return this.#inTurn(() => this.#write(numbering, records, removed, replaced));
  }

  /** The browser has thrown the database away. */
  cleared(): void {
    this.#onDisk = false;
    if (this.#stopped || !this.#records.size) return;
    this.#inTurn(() => this.#write(this.#numbering, [], [], { keys: [], lanes: [] })).catch(this.#failed);
  }

  resign(): void {
    void this.close();
    this.#owner.resigned();
  }

  async close(): Promise<void> {
    this.#stopped = true;
    clearTimeout(this.#poll);
    await this.#saving;
    // Without their locks, those lanes may get new tabs and new writes. Their records must not be saved here too.
    this.#isDeposed ||= this.#adopted.size > 0;
    for (const release of this.#laneLocks.values()) release();
  }

  get #fence(): IDBValidKey {
    return [this.#lane, this.term];
  }

  readonly #failed = (error: unknown) => this.#database.closed || this.#owner.report(error);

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
    replaced: { readonly keys: readonly string[]; readonly lanes: readonly string[] },
  ): Promise<void> {
    const lane = this.#lane;
    if (this.#isDeposed) throw new Error("another tab has taken over");
    try {
      await this.#database.transact("readwrite", (...stores: Stores) => {
        const [lanes, records, inbox, fences] = stores;
        // Adding fails if the term is fenced. Reading would need this tab to run again before the transaction ends.
        fences.add(this.term, this.#fence);
        fences.delete(this.#fence);
        lanes.put(numbering, lane);
        for (const record of this.#onDisk ? changed : [...this.#records.values(), ...changed]) {
          records.put(record, [lane, record.id]);
        }
        for (const id of removed) records.delete([lane, id]);
        for (const key of replaced.keys) inbox.delete([lane, key]);
        for (const orphan of replaced.lanes) deleteLane(orphan, ...stores);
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
    for (const orphan of replaced.lanes) {
      this.#adopted.delete(orphan);
      this.#laneLocks.get(orphan)?.();
      this.#laneLocks.delete(orphan);
    }
  }
}
