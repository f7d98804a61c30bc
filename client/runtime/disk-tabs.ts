import { Database } from "./database.js";
import { DiskQueue } from "./disk-queue.js";
import type { Cancel } from "./host.js";
import { FORMAT, type Lane, readLane, type Stores } from "./lanes.js";
import { Locks } from "./locks.js";
import type { SavedQueue } from "./storage.js";
import type { Message, Submitted, Tabs } from "./tabs.js";

/** One attempt to get the leader's lock. */
interface Turn {
  readonly cancel: AbortController;
  release?: Cancel;
  isLost?: boolean;
}

/**
 * The tabs of one lane, over Web Locks, a BroadcastChannel and IndexedDB. Each holds a lock in its own name and a
 * share of the lane's. A third lock says whose turn it is to lead, but only the fences on disk keep a write safe.
 */
export class DiskTabs implements Tabs {
  readonly id = crypto.randomUUID();
  lead: DiskQueue | undefined;
  /** As it was last read. */
  queue: SavedQueue | undefined;
  readonly #name: string;
  readonly #lane: string;
  readonly #report: (error: unknown) => void;
  readonly #database: Database;
  readonly #locks = new Locks();
  #channel: BroadcastChannel | undefined;
  #turn: Turn | undefined;

  constructor(name: string, lane: string, report: (error: unknown) => void) {
    this.#name = name;
    this.#lane = lane;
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
    if (!leads || !(await this.claim(0))) this.queue = (await readLane(this.#database, this.#lane)).queue;
  }

  post(message: Message): void {
    this.#channel?.postMessage(message);
  }

  listen(receive: (message: Message) => void): void {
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
      for (const write of writes) inbox.put(write, [this.#lane, write.key]);
    });
  }

  async acquire(force: boolean): Promise<boolean> {
    this.#database.assertOpen();
    return this.#request(force ? { steal: true } : undefined);
  }

  async claim(lastTerm: number): Promise<DiskQueue | undefined> {
    const turn = this.#turn as Turn;
    try {
      const lane = await this.#fence(turn, lastTerm);
      const lead = new DiskQueue(this.#database, this.#lane, lane, {
        takeLane: (other) => this.#locks.take(this.#lockName("lane", other)),
        resigned: () => turn.release?.(),
        report: this.#report,
      });
      await lead.findOrphans().catch(this.#report);
      if (turn.isLost) return void lead.resign();
      this.queue = lane.queue;
      this.lead = lead;
      return lead;
    } catch (error) {
      turn.release?.();
      if (turn.isLost) return undefined;
      throw error;
    }
  }

  async close(): Promise<void> {
    await this.lead?.close();
    this.#database.close();
    await this.#leave();
  }

  #lockName(kind: "tab" | "lane" | "lead", which = this.#lane): string {
    return `${this.#name} ${kind} ${which}`;
  }

  async #request(options: LockOptions | undefined): Promise<boolean> {
    const turn: Turn = { cancel: new AbortController() };
    this.#turn?.cancel.abort();
    this.#turn = turn;
    turn.release = await this.#locks.request(this.#lockName("lead"), options ?? { signal: turn.cancel.signal }, () => {
      turn.isLost = true;
      if (this.#turn === turn) this.lead?.depose();
    });
    if (this.#turn !== turn) turn.release?.();
    return this.#turn === turn && turn.release !== undefined;
  }

  /** Reads the lane for a new term. A tab that is alone has nobody to fence, and does not wait for a write. */
  async #fence(turn: Turn, lastTerm: number): Promise<Lane> {
    const name = this.#lane;
    const lane = await readLane(this.#database, name);
    const holders = await this.#locks.holders(this.#lockName("lane"));
    if (turn.isLost) return lane;
    if (holders > 1) return readLane(this.#database, name, Math.max(lane.term, lastTerm));
    if (lane.fences > 1) {
      const spent = IDBKeyRange.bound([name, 0], [name, lane.term - 2]);
      this.#database.transact("readwrite", (...[, , , fences]: Stores) => fences.delete(spent)).catch(this.#report);
    }
    return lane;
  }

  #leave(): Promise<void> {
    this.#channel?.close();
    this.#channel = undefined;
    return this.#locks.close();
  }
}
