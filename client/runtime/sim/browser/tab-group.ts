// A model of what a browser gives the tabs of one user: a disk, a lock and a channel.

import { type Cells, isLater } from "../../protocol/wire.js";
import type { RowId } from "../../schema/schema.js";
import type { Numbering, SavedQueue, SavedRecord, SavedReplica, SavedScope } from "../../storage/records.js";
import type { SketchDisk } from "../../storage/sketch-disk.js";
import type { ChangedRows, Store } from "../../storage/store.js";
import type { Lead, Submitted, Tabs } from "../../storage/tab-group.js";
import type { Message } from "../../tabs/messages.js";
import { SharedSketches } from "./sketch-disk.js";

/** When things happen for one tab. Each of the first two keeps the order of its calls. */
export interface Pace {
  /** Runs a task in the tab. */
  later(run: () => void): void;
  /** Runs a transaction. Those of all tabs are in one order. */
  disk(run: () => void): void;
  /** What a value is after it has passed through the disk or the channel. */
  copy<T>(value: T): T;
  /** Whether a tab whose lock is stolen gets to hear of that. */
  hearsOfTheft(): boolean;
  /** Whether the tab is paused in a debugger. */
  losesMessages?(): boolean;
  saved?(queue: SavedQueue): void;
}

interface Turn {
  readonly store: SimStore;
  grant(): void;
  isLost?: boolean;
  hasHeard?: boolean;
  depose?(): void;
}

export class TabGroup {
  /** The first stores the rows. */
  stores: SimStore[] = [];
  numbering: Numbering | undefined;
  readonly records = new Map<number, SavedRecord>();
  readonly inbox = new Map<string, Submitted>();
  readonly sketches = new SharedSketches();
  replica: SavedReplica | undefined;
  term = 1;
  /** The turns to lead. The first has the lock. */
  line: Turn[] = [];

  get queue(): SavedQueue | undefined {
    return this.numbering && { ...this.numbering, records: [...this.records.values()] };
  }

  get submitted(): Submitted[] {
    return [...this.inbox.values()].sort((a, b) => (a.key < b.key ? -1 : 1));
  }

  release(leaves: (turn: Turn) => boolean): void {
    const [holder] = this.line;
    this.line = this.line.filter((turn) => !leaves(turn));
    if (this.line[0] !== holder) this.line[0]?.grant();
  }
}

/** One tab's store. */
export class SimStore implements Store, Tabs {
  readonly durable = true;
  readonly tabs = this;
  readonly id: string;
  readonly pace: Pace;
  readonly sketches: SketchDisk;
  lead: Lead | undefined;
  queue: SavedQueue | undefined;
  /** How often rows have been saved, which is at least once for each commit. */
  saves = 0;
  readonly #group: TabGroup;
  readonly #watchers: (() => void)[] = [];
  #listeners: ((message: Message) => void)[] = [];
  #turn: Turn | undefined;
  #save: Store["saveQueue"] | undefined;
  #loaded: SavedReplica | undefined;
  #latest: SavedReplica | undefined;
  #copies = new Map<SavedScope, SavedScope>();

  constructor(group: TabGroup, id: string, pace: Pace) {
    this.#group = group;
    this.id = id;
    this.pace = pace;
    this.sketches = group.sketches.open({ later: pace.later, transact: (work) => this.#transact(work) });
    group.stores.push(this);
  }

  async open(): Promise<this> {
    const group = this.#group;
    if (!group.line.length && (await this.acquire(false))) await this.claim();
    if (!this.lead) this.queue = await this.#transact(() => this.pace.copy(group.queue));
    this.#loaded = await this.#transact(() => group.replica);
    return this;
  }

  takeReplica(): SavedReplica | undefined {
    return this.#loaded;
  }

  /** As in a browser, only the rows that are said to have changed are read, and only one tab's are stored. */
  async saveReplica(replica: SavedReplica, changed: ChangedRows): Promise<void> {
    const copy = (scope: SavedScope): SavedScope => {
      const before = this.#copies.get(scope);
      if (before && !changed.has(scope)) return before;
      const ids = before && changed.get(scope);
      const rows = new Map<RowId, { readonly cells: Cells | undefined }>(ids && before.rows);
      for (const id of ids ?? scope.rows.keys()) rows.set(id, { cells: scope.rows.get(id)?.cells });
      return { call: scope.call, layout: scope.layout, rows };
    };
    this.saves++;
    this.#copies = new Map(replica.scopes.map((scope) => [scope, copy(scope)]));
    this.#latest = { ...replica, scopes: [...this.#copies.values()] };
    this.#storeRows();
  }

  rowsAfter(cursor: string | undefined): Promise<SavedReplica | undefined> {
    const group = this.#group;
    return this.#transact(() => (group.replica && isLater(group.replica.cursor, cursor) ? group.replica : undefined));
  }

  takeOverRows(): void {
    const group = this.#group;
    if (group.stores[0] === this) return;
    group.stores = [this, ...group.stores.slice(1).filter((store) => store !== this), ...group.stores.slice(0, 1)];
    this.#storeRows();
  }

  saveQueue(queue: SavedQueue, removed: readonly number[]): Promise<void> {
    return this.#save?.(this.pace.copy(queue), removed) ?? Promise.reject(new Error("another tab leads"));
  }

  onOrphan(): void {}

  async close(): Promise<void> {
    await this.#transact(() => {});
    this.leave();
  }

  /** The browser lets go of the tab's locks. */
  leave(): void {
    const group = this.#group;
    const [oldest] = group.stores;
    group.stores = group.stores.filter((store) => store !== this);
    group.release(({ store }) => store === this);
    this.#listeners = [];
    for (const tell of this.#watchers.splice(0)) tell();
    const [heir] = group.stores;
    if (heir && heir !== oldest) heir.pace.later(() => heir.#storeRows());
  }

  post(message: Message): void {
    for (const store of this.#group.stores) {
      if (store === this || store.pace.losesMessages?.()) continue;
      const copy = this.pace.copy(message);
      store.pace.later(() => {
        for (const receive of store.#listeners) receive(copy);
      });
    }
  }

  listen(receive: (message: Message) => void): void {
    this.#listeners.push(receive);
  }

  onGone(id: string, run: () => void): void {
    const tell = () => this.pace.later(() => this.#listeners.length && run());
    const other = this.#group.stores.find((store) => store.id === id);
    if (other) other.#watchers.push(tell);
    else tell();
  }

  submit(writes: readonly Submitted[]): Promise<void> {
    const copies = this.pace.copy(writes);
    return this.#transact(() => {
      for (const write of copies) this.#group.inbox.set(write.key, write);
    });
  }

  acquire(force: boolean): Promise<boolean> {
    const group = this.#group;
    group.release(({ store }) => store === this);
    return new Promise((resolve) => {
      const turn: Turn = { store: this, grant: () => this.pace.later(() => resolve(this.#turn === turn)) };
      this.#turn = turn;
      const loser = force ? group.line.shift() : undefined;
      if (force) group.line.unshift(turn);
      else group.line.push(turn);
      if (group.line[0] === turn) turn.grant();
      if (!loser) return;
      loser.isLost = true;
      if (loser.store.pace.hearsOfTheft())
        loser.store.pace.later(() => Object.assign(loser, { hasHeard: true }).depose?.());
    });
  }

  async claim(): Promise<Lead | undefined> {
    const [group, turn, { copy }] = [this.#group, this.#turn as Turn, this.pace];
    if (turn.isLost) return this.#transact(() => undefined);
    const [term, queue, first] = await this.#transact(
      () => [++group.term, copy(group.queue), copy(group.submitted)] as const,
    );
    const taken = new Set<string>();
    let take: ((writes: readonly Submitted[]) => void) | undefined;
    const handOver = (writes: readonly Submitted[]) => {
      const fresh = writes.filter(({ key }) => !taken.has(key));
      if (!take || !fresh.length) return;
      for (const { key } of fresh) taken.add(key);
      take(fresh);
    };
    this.queue = queue;
    this.#save = async ({ records, ...numbering }, removed) => {
      const keys = [...taken];
      const isFenced = await this.#transact(() => {
        if (term !== group.term) return true;
        group.numbering = numbering;
        for (const record of records) group.records.set(record.id, record);
        for (const id of removed) group.records.delete(id);
        for (const key of keys) group.inbox.delete(key);
        this.pace.saved?.(group.queue as SavedQueue);
        return false;
      });
      if (!isFenced) return;
      turn.depose?.();
      throw new Error("another tab has taken over");
    };
    this.lead = {
      term,
      onDeposed(depose) {
        turn.depose = depose;
        if (turn.hasHeard) depose();
      },
      isCurrent: () => this.#transact(() => term === group.term),
      onSubmitted(given) {
        take = given;
        handOver(first);
      },
      collect: async () => {
        handOver(await this.#transact(() => copy(group.submitted)));
        return true;
      },
      resign() {
        take = undefined;
        group.release((other) => other === turn);
      },
    };
    return this.lead;
  }

  #storeRows(): void {
    const [group, replica] = [this.#group, this.#latest];
    if (replica && group.stores[0] === this) {
      this.pace.disk(
        () => (group.replica && isLater(group.replica.cursor, replica.cursor)) || Object.assign(group, { replica }),
      );
    }
  }

  #transact<T>(work: () => T): Promise<T> {
    return new Promise((resolve) => {
      this.pace.disk(() => {
        const result = work();
        this.pace.later(() => resolve(result));
      });
    });
  }
}
