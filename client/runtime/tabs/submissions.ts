import type { Submitted, Tabs } from "../storage/tab-group.js";
import { type QueuedWrite, toSaved } from "../writes/queue.js";
import type { Resignation } from "./handover.js";

export interface SubmissionsOwner {
  stored(): void;
  unstorable(writes: readonly OwnWrite[], message: string): void;
}

export type OwnWrite = QueuedWrite & Submitted;

/** A follower's own writes. It stores them itself, so they are safe whatever becomes of the leader. */
export class Submissions {
  /** Those that have not ended, by key. */
  readonly open = new Map<string, OwnWrite>();
  readonly unstored = new Map<string | undefined, OwnWrite>();
  readonly #tabs: Tabs;
  readonly #owner: SubmissionsOwner;
  #work: Promise<void>;
  #paused = false;
  /** The leader's ids are positive, and replace these. */
  #lastId = 0;

  constructor(tabs: Tabs, { own, unstored, flushed }: Resignation, owner: SubmissionsOwner) {
    this.#tabs = tabs;
    this.#owner = owner;
    const dropStored = () => {
      const left = unstored();
      for (const { key } of own) if (!left.has(key)) this.unstored.delete(key);
    };
    // A save that was under way when this tab was deposed may have landed, and must not be submitted too.
    this.#work = flushed.then(dropStored);
    for (const write of own) this.add(write);
    dropStored();
  }

  add(draft: Omit<QueuedWrite, "id">): OwnWrite {
    const write = { ...draft, id: --this.#lastId } as OwnWrite;
    this.open.set(write.key, write);
    this.unstored.set(write.key, write);
    this.#submit();
    return write;
  }

  /** The key of the last stored write that has not ended, once what is being stored now is. */
  async lastKey(): Promise<string | undefined> {
    await this.#work;
    return [...this.open.keys()].findLast((key) => !this.unstored.has(key));
  }

  /** Resolves once each write is either on disk or will stay off it until `resume`. */
  pause(): Promise<void> {
    this.#paused = true;
    return this.#work;
  }

  /** Resolves once all are submitted. */
  resume(): Promise<void> {
    this.#paused = false;
    return this.#submit();
  }

  #submit(): Promise<void> {
    this.#work = this.#work.then(async () => {
      if (this.#paused || !this.unstored.size) return;
      const writes = [...this.unstored.values()];
      const saved = writes.map((write) => ({ ...toSaved(write), key: write.key, perishable: write.perishable }));
      const problem = await this.#tabs.submit(saved).catch(String);
      for (const { key } of writes) this.unstored.delete(key);
      if (problem === undefined) return this.#owner.stored();
      for (const { key } of writes) this.open.delete(key);
      this.#owner.unstorable(writes, problem);
    });
    return this.#work;
  }
}
