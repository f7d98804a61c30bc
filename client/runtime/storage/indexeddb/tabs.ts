import type { SavedQueue } from "../records.js";
import type { Accepts } from "../store.js";
import type { Submitted, Tabs } from "../tab-group.js";
import { Database } from "./database.js";
import { Locks, type Unlock } from "./locks.js";
import { DiskQueue } from "./queue.js";
import {
  asOrphan,
  deleteGroup,
  FORMAT,
  type GroupKey,
  listGroups,
  readGroup,
  type SavedGroup,
  type Stores,
} from "./queue-format.js";

/** One attempt to get the leader's lock. */
interface LockAttempt {
  readonly cancel: AbortController;
  release?: Unlock;
  isLost?: boolean;
}

/**
 * The tabs of one group, over Web Locks, a BroadcastChannel and IndexedDB. Each holds a lock in its own name and a
 * share of the group's. A third lock says whose turn it is to lead, but only the fences on disk keep a write safe.
 */
export class DiskTabs implements Tabs {
  readonly id = crypto.randomUUID();
  lead: DiskQueue | undefined;
  /** As it was last read. */
  queue: SavedQueue | undefined;
  readonly #name: string;
  readonly #group: string;
  readonly #claims: string;
  readonly #accepts: Accepts;
  readonly #report: (error: unknown) => void;
  readonly #database: Database;
  readonly #locks = new Locks();
  #channel: BroadcastChannel | undefined;
  #attempt: LockAttempt | undefined;

  constructor(name: string, key: GroupKey, accepts: Accepts, report: (error: unknown) => void) {
    this.#name = name;
    this.#group = JSON.stringify(key);
    this.#claims = key[2];
    this.#accepts = accepts;
    this.#report = report;
    this.#channel = new BroadcastChannel(this.#lockName("lane"));
    this.#database = new Database(name, FORMAT, {
      cleared: () => this.lead?.cleared(),
      // This tab can no longer store anything, so the tabs that open next must not depend on it.
      superseded: () => void this.#leave(),
    });
  }

  /** Leads if no tab does. */
  async open(): Promise<void> {
    const [own, shared, leads] = await Promise.all([
      this.#locks.take(this.#lockName("tab", this.id)),
      this.#locks.request(this.#lockName("lane"), { mode: "shared" }),
      this.#request({ ifAvailable: true }),
    ]);
    if (!own || !shared) throw new Error("the browser refused a Web Lock");
    if (!leads || !(await this.claim(0))) this.queue = (await readGroup(this.#database, this.#group)).queue;
  }

  post(message: unknown): void {
    this.#channel?.postMessage(message);
  }

  listen(receive: (message: unknown) => void): void {
    this.#channel?.addEventListener("message", ({ data }) => receive(data));
  }

  onGone(tab: string, run: () => void): void {
    void this.#locks.waitFor(this.#lockName("tab", tab)).then((release) => {
      release?.();
      if (release) run();
    });
  }

  submit(writes: readonly Submitted[]): Promise<void> {
    return this.#database.transact("readwrite", (...[, , inbox]: Stores) => {
      for (const write of writes) inbox.put(write, [this.#group, write.key]);
    });
  }

  async acquire(force: boolean): Promise<boolean> {
    this.#database.assertOpen();
    return this.#request(force ? { steal: true } : undefined);
  }

  async claim(lastTerm: number): Promise<DiskQueue | undefined> {
    const attempt = this.#attempt as LockAttempt;
    try {
      const group = await this.#fence(attempt, lastTerm);
      const lead = new DiskQueue(this.#database, this.#group, group, {
        takeGroup: (other) => this.#locks.take(this.#lockName("lane", other)),
        accepts: this.#accepts,
        resigned: () => attempt.release?.(),
        report: this.#report,
      });
      await lead.findOrphans().catch(this.#report);
      if (attempt.isLost) return void lead.resign();
      this.queue = group.queue;
      this.lead = lead;
      return lead;
    } catch (error) {
      attempt.release?.();
      if (attempt.isLost) return undefined;
      throw error;
    }
  }

  /** A queue that is taken gets this tab's claims, and so the leader finds it among the orphans. */
  async waiting(isTaken?: boolean): Promise<number> {
    let count = 0;
    for (const group of await listGroups(this.#database, (claims) => !this.#accepts(claims))) {
      const release = await this.#locks.take(this.#lockName("lane", group));
      if (!release) continue;
      try {
        const { records, ...numbering } = asOrphan(await readGroup(this.#database, group));
        const taken = JSON.stringify([crypto.randomUUID(), null, this.#claims]);
        count += records.length;
        if (!isTaken) continue;
        await this.#database.transact("readwrite", (...stores: Stores) => {
          deleteGroup(group, ...stores);
          stores[0].put(numbering, taken);
          for (const record of records) stores[1].put(record, [taken, record.id]);
        });
      } finally {
        release();
      }
    }
    return count;
  }

  async close(): Promise<void> {
    await this.lead?.close();
    this.#database.close();
    await this.#leave();
  }

  #lockName(kind: "tab" | "lane" | "lead", which = this.#group): string {
    return `${this.#name} ${kind} ${which}`;
  }

  async #request(options: LockOptions | undefined): Promise<boolean> {
    const attempt: LockAttempt = { cancel: new AbortController() };
    this.#attempt?.cancel.abort();
    this.#attempt = attempt;
    attempt.release = await this.#locks.request(
      this.#lockName("lead"),
      options ?? { signal: attempt.cancel.signal },
      () => {
        attempt.isLost = true;
        if (this.#attempt === attempt) this.lead?.depose();
      },
    );
    if (this.#attempt !== attempt) attempt.release?.();
    return this.#attempt === attempt && attempt.release !== undefined;
  }

  /** Reads the group for a new term. A tab that is alone has nobody to fence, and does not wait for a write. */
  async #fence(attempt: LockAttempt, lastTerm: number): Promise<SavedGroup> {
    const name = this.#group;
    const group = await readGroup(this.#database, name);
    const holders = await this.#locks.holders(this.#lockName("lane"));
    if (attempt.isLost) return group;
    if (holders > 1) return readGroup(this.#database, name, Math.max(group.term, lastTerm));
    if (group.fences > 1) {
      const spent = IDBKeyRange.bound([name, 0], [name, group.term - 2]);
      this.#database.transact("readwrite", (...[, , , fences]: Stores) => fences.delete(spent)).catch(this.#report);
    }
    return group;
  }

  #leave(): Promise<void> {
    this.#channel?.close();
    this.#channel = undefined;
    return this.#locks.close();
  }
}
