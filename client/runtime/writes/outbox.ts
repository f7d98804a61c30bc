import type { DeadLetter, FailedWrite, WriteList } from "../api/client.js";
import type { Failure } from "../api/states.js";
import type { CommitEvent } from "../protocol/messages.js";
import { CONTRACT_CHANGED } from "../protocol/wire.js";
import type { Replica } from "../replica/replica.js";
import { bind, plan } from "../schema/call.js";
import type { Change, Outcome, Schema } from "../schema/schema.js";
import type { Numbering, SavedLoss, SavedRecord } from "../storage/records.js";
import type { Store } from "../storage/store.js";
import type { Link } from "../transport/exchange.js";
import { hex } from "../values/text.js";
import { describe, Queue, type QueuedWrite } from "./queue.js";
import { Writer } from "./writer.js";

/** A write that has no place in a queue yet. */
export type Draft = Omit<QueuedWrite, "id" | "ops">;

export const CLOSED: Failure = {
  code: "closed",
  message: "the client was closed before this write was confirmed, so it may not have applied",
};

export const OFFLINE: Failure = { code: "offline", message: "this write needs a connection, and there is none" };

export interface OutboxOwner {
  isConnected(): boolean;
  deadLetter(letter: DeadLetter): void;
  /** The queue has a new client name, which the stream must report on. */
  renamed(): void;
  changed(id: number, record: SavedRecord | undefined): void;
  /** Returns whether the write is that of another open tab, which will tell its app. */
  ended(write: QueuedWrite, outcome: Outcome): boolean;
  publish(): void;
}

/** Takes each of a user's writes from the call to its end: settled, failed or dead. */
export class Outbox {
  readonly queue: Queue;
  readonly #writer: Writer;
  readonly #schema: Schema;
  readonly #link: Link;
  readonly #store: Store;
  readonly #replica: Replica;
  readonly #owner: OutboxOwner;
  /** After an outage or a reload, the stream says what has applied before anything is sent. */
  #held: boolean;
  #resigned = false;
  #listed: { readonly version: number; readonly list: WriteList } | undefined;

  constructor(schema: Schema, link: Link, store: Store, replica: Replica, owner: OutboxOwner) {
    this.#schema = schema;
    this.#link = link;
    this.#store = store;
    this.#replica = replica;
    this.#owner = owner;
    this.queue = new Queue(store, this.#newName(), {
      revive: (saved) => planned(schema, link.user, saved),
      changed: owner.changed,
      stored: () => {
        if (!this.#resigned) this.#abandon(this.queue.takeGivenUp(), OFFLINE);
        this.#writer.send();
        if (store.durable) owner.publish();
      },
      unstorable: (writes, message) => this.#resigned || this.#abandon(writes, { code: "storage", message }),
    });
    this.#writer = new Writer(link, this.queue, {
      isConnected: owner.isConnected,
      isHeld: () => this.#held,
      rejected: (write, failure) => this.#abandon([write], failure),
      diverged: (settled) => this.restart(settled),
    });
    this.#held = this.queue.queued.length > 0;
  }

  /** Shows the stored writes, and from now on those of queues that have lost their tabs. */
  restore(inRows: () => Numbering | undefined): void {
    const replica = this.#replica;
    this.show(inRows());
    this.#store.onOrphan((orphan) => {
      const { client, settled } = inRows() ?? orphan;
      // Unless the stream reports on these writes from now on, their effects may come unannounced.
      const mayBeFolded = this.queue.queued.length > 0 || client !== orphan.client || settled > orphan.settled;
      const records = orphan.records.map((it) => (mayBeFolded && !it.failure ? { ...it, mayBeFolded } : it));
      for (const write of this.queue.adopt({ ...orphan, records })) replica.add(write);
      this.turn();
      this.#owner.publish();
    });
  }

  /** Predicts anew every write whose effects are not in the rows. */
  show(inRows?: Numbering): void {
    const replica = this.#replica;
    replica.clearPredictions();
    for (const write of this.queue.parked.values()) if (write.kind !== "lost") replica.add(write);
    for (const write of this.queue.queued.slice(countFolded(inRows, this.queue))) replica.add(write);
  }

  add(draft: Draft, ops?: QueuedWrite["ops"]): void {
    this.#replica.add(this.queue.push(ops ? { ...draft, ops } : planned(this.#schema, this.#link.user, draft)));
  }

  /** Whether the server's count of this client's writes is one that this client cannot have caused. */
  diverges({ settled }: CommitEvent): boolean {
    const { queue } = this;
    return settled !== undefined && settled !== queue.settled && !queue.numbered(settled);
  }

  /** Takes out the writes that `commit` decides. The caller drops their predictions as it folds the rows. */
  settle({
    settled = this.queue.settled,
    refusals = [],
    results = [],
  }: CommitEvent): [applied: QueuedWrite[], refused: QueuedWrite[]] {
    const first = this.queue.settled + 1;
    const writes = this.queue.settle(settled);
    for (const { n, sqlstate, message, constraint } of refusals) {
      const write = writes[n - first];
      if (!write || write.failure) continue;
      const cause = sqlstate === CONTRACT_CHANGED ? "contract_changed" : "refused";
      const code = this.#schema.isUndone?.(write.ref, writes, this.queue.queued) ? "undone" : cause;
      this.#fail(write, { code, message, sqlstate, ...(constraint && { constraint }) });
    }
    for (const [at, write] of writes.entries()) {
      if (write.failure) continue;
      const rows = results.find(({ n }) => n === first + at)?.rows ?? [];
      this.#owner.ended(write, rows);
      write.waiter?.(rows);
    }
    return [writes.filter((write) => !write.failure), writes.filter((write) => write.failure)];
  }

  /** Writes numbered above the server's count have not applied, so they are safe to send under a new name. */
  restart(serverSettled: number): void {
    const { queue } = this;
    const ahead = serverSettled - queue.settled;
    const uncertain = queue.queued.filter((_, at) => at < ahead && queue.numbered(queue.settled + at + 1));
    if (ahead < 0) this.#owner.deadLetter(queue.recordLoss(-ahead));
    queue.restart(this.#newName());
    this.#renamed();
    const message = "another write was sent under this one's number, so it may not have applied";
    this.#abandon(uncertain, { code: "number_reused", message });
    this.#owner.publish();
  }

  /** Goes on to the writes of another tab, once none is left before them. */
  turn(): void {
    if (!this.queue.turn()) return;
    this.#held = true;
    this.#renamed();
  }

  /** The stream has said what has applied, or it cannot although the server can be reached. */
  release(): void {
    if (!this.#held) return;
    this.#held = false;
    this.#writer.send();
  }

  /** Sends nothing more until `release`. */
  hold(): void {
    this.#held = true;
  }

  /** Sends what the server may not have. */
  resume(): void {
    this.#writer.rewind();
  }

  /** Ends the writes that may not wait for a connection. */
  disconnected(): void {
    const writes = this.queue.queued.filter((write) => write.perishable);
    // Another tab may have taken over, and sent them.
    if (this.#store.tabs) this.queue.giveUp(writes);
    else this.#abandon(writes, OFFLINE);
    this.#writer.send();
  }

  dismiss(id: number): QueuedWrite | undefined {
    const write = this.queue.parked.get(id);
    if (write) this.queue.forget(id);
    if (!write || write.kind === "lost") return undefined;
    this.#replica.revise([write]);
    return write;
  }

  list(): WriteList {
    const { version, views, parked, stored } = this.queue;
    if (this.#listed?.version !== version || this.#listed.list.stored !== stored) {
      const list = {
        queued: views.slice(),
        ...(stored !== undefined && { stored }),
        ...endedLists([...parked.values()]),
      };
      this.#listed = { version, list };
    }
    return this.#listed.list;
  }

  /** Sends nothing more, and leaves the writes that it cannot store to the caller. */
  resign(): void {
    this.#resigned = true;
    this.#writer.close();
  }

  close(): void {
    this.#writer.close();
    for (const write of this.queue.queued) write.waiter?.(CLOSED);
  }

  #renamed(): void {
    this.#writer.reset();
    this.#owner.renamed();
  }

  #newName(): string {
    return hex(this.#link.host.randomBytes(16));
  }

  #fail(write: QueuedWrite, failure: Failure): void {
    const isToldElsewhere = this.#owner.ended(write, failure);
    if (write.waiter || (write.awaited && isToldElsewhere) || failure.code === "undone") {
      // The promise tells of it, or the user no longer wants it, so there is nothing to retry or dismiss.
      write.failure = failure;
      this.#replica.revise([write]);
      write.waiter?.(failure);
      return;
    }
    this.queue.park(write, failure);
    if (!isFailed(write) && !isToldElsewhere) this.#owner.deadLetter(letter(write));
  }

  #abandon(writes: readonly QueuedWrite[], failure: Failure): void {
    if (!writes.length) return;
    this.queue.withdraw(writes);
    for (const write of writes) this.#fail(write, failure);
    this.#replica.revise([], writes);
    this.turn();
    this.#owner.publish();
  }
}

/** A write that cannot be predicted is still sent, so that the server decides it visibly. */
export function planned<T extends Draft>(schema: Schema, user: string | null, write: T): T & Pick<QueuedWrite, "ops"> {
  if (write.mayBeFolded) {
    const whole = planned(schema, user, { ...write, mayBeFolded: false });
    const once = <C extends Change>(change: C) => ({ ...change, add: undefined, subtract: undefined });
    const ops = whole.ops.map((op) => ({ ...once(op), conflict: op.conflict && once(op.conflict) }));
    return { ...whole, mayBeFolded: true, ops };
  }
  const { name, args, now, steps = [] } = write;
  const more = schema.opsOf?.(steps) ?? [];
  const mutation = schema.mutations[name] ?? Object.values(schema.patches).find((it) => it.name === name);
  const contract = typeof mutation?.contract === "function" ? mutation.contract(args) : mutation?.contract;
  const isKnown = contract === write.contract || mutation?.supports?.includes(write.contract as string);
  if (!mutation || !isKnown) return { ...write, ops: mutation ? [] : more };
  const kind = "kind" in mutation && !write.failure ? mutation.kind : write.kind;
  try {
    // The parameters of a supported contract may have other types, or be fewer.
    const bound = contract !== write.contract && "params" in mutation ? bind(name, mutation.params, args).args : args;
    return { ...write, kind, ops: [...plan(name, mutation, { args: bound, now, user }), ...more] };
  } catch {
    return { ...write, kind, ops: [] };
  }
}

/** Rows are saved apart from the queue, and may already hold the effects of this many of its writes. A server's may hold any. */
export function countFolded(inRows: Numbering | undefined, { client, settled }: Numbering): number {
  return inRows?.client === client || inRows?.client === "" ? Math.max(0, inRows.settled - settled) : 0;
}

export function endedLists(ended: readonly (QueuedWrite | SavedLoss)[]): Pick<WriteList, "failed" | "dead"> {
  return {
    failed: ended.filter(isFailed).map(letter) as FailedWrite[],
    dead: ended.filter((write) => !isFailed(write)).map(letter),
  };
}

export function letter(write: QueuedWrite | SavedLoss): DeadLetter {
  return write.kind === "lost" ? write : { ...describe(write), failure: write.failure as Failure };
}

/** A request is expected to be refused now and then. Any other bad end is a dead letter. */
export function isFailed({ kind, failure }: QueuedWrite | SavedLoss): boolean {
  return kind === "request" && failure?.code === "refused";
}
