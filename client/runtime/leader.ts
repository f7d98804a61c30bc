import type { WriteList } from "./api.js";
import type { Call } from "./call.js";
import { type Draft, Outbox } from "./outbox.js";
import type { CommitEvent } from "./protocol.js";
import type { QueuedWrite } from "./queue.js";
import { type Connection, Reader } from "./reader.js";
import { Relay } from "./relay.js";
import type { Changes } from "./replica.js";
import type { Context, Resignation, Role, Succession } from "./role.js";
import type { Failure } from "./states.js";
import { type Ask, authorOf, type Lead, type Message, nameOf } from "./tabs.js";

const UNHEARD: Failure = {
  code: "closed",
  message: "the tab that heard this call's answer has closed, so it may have applied",
};

/** Has the stream and sends the queue: for itself alone, or with a `lead`, for the user's other tabs too. */
export class Leader implements Role {
  readonly #context: Context;
  readonly #lead: Lead | undefined;
  readonly #deposed: () => void;
  readonly #outbox: Outbox;
  readonly #reader: Reader;
  readonly #relay: Relay | undefined;
  /** The store has said, since the last commit, that this tab still leads. */
  #isSure = false;

  constructor(context: Context, lead: Lead | undefined, deposed: () => void) {
    const { schema, link, store, holdings, owner } = context;
    this.#context = context;
    this.#lead = lead;
    this.#deposed = deposed;
    this.#outbox = new Outbox(schema, link, store, holdings.replica, {
      isConnected: () => this.connection.state === "live",
      renamed: () => this.#reader.reopen(),
      changed: (id, record) => this.#relay?.changed(id, record),
      ended: (write, outcome) => this.#relay?.ended(write, outcome) ?? false,
      deadLetter: owner.deadLetter,
      publish: () => {
        this.#relay?.touch();
        owner.publish();
      },
    });
    this.#reader = new Reader(link, {
      subscription: () => ({
        client: link.user === null ? undefined : this.#outbox.queue.client,
        cursor: holdings.head?.cursor,
        scopes: holdings.scopes(),
      }),
      commit: (changes, commit) => this.#commit(changes, commit),
      refuse: (scope, failure) => {
        holdings.refuse(scope, failure);
        this.#refresh();
      },
      recovered: () => this.#outbox.resume(),
      lost: (failure) => this.#lost(failure),
      publish: () => {
        this.#relay?.connected(this.connection);
        owner.publish();
      },
    });
    this.#relay = lead && store.tabs && new Relay(context, store.tabs, lead, this.#outbox.queue);
  }

  get connection(): Connection {
    return this.#reader.connection;
  }

  start(succession: Succession | undefined): void {
    const { holdings } = this.#context;
    const outbox = this.#outbox;
    holdings.replica.clearPredictions();
    outbox.restore(holdings.head);
    this.#lead?.onSubmitted((writes) => {
      for (const write of writes) this.add({ ...write, adopted: true });
      if (this.connection.state === "lost") outbox.disconnected();
      this.#context.owner.publish();
    });
    if (succession) this.#inherit(succession);
    if (succession || outbox.queue.queued.length) this.#refresh();
    this.#lead?.onDeposed(this.#deposed);
  }

  want(call: Call): void {
    this.#context.holdings.want(call);
    this.#refresh();
  }

  release(call: Call): void {
    if (this.#context.holdings.release(call)) this.#refresh();
    else this.#relay?.touch();
  }

  add(draft: Draft, ops?: QueuedWrite["ops"]): void {
    this.#outbox.add(draft, ops);
    if (draft.perishable && !draft.adopted && this.connection.state === "lost") this.#outbox.disconnected();
    // Only the stream settles a write, so one must be open even if no query is.
    this.#reader.refresh();
  }

  dismiss(id: number): QueuedWrite | undefined {
    return this.#outbox.dismiss(id);
  }

  queued(): readonly QueuedWrite[] {
    return this.#outbox.queue.queued;
  }

  list(): WriteList {
    return this.#outbox.list();
  }

  receive(message: Message): void {
    if (message.type === "ask") this.#serve(message);
    else if (message.type === "report" && message.term > (this.#lead as Lead).term) this.#deposed();
  }

  resign(): Resignation {
    const { queue } = this.#outbox;
    const lead = this.#lead as Lead;
    const own = queue.queued.filter((write) => authorOf(write) === this.#context.store.tabs?.id);
    const unstored = () => new Set(queue.unstored().map(({ key }) => key));
    const { client, settled } = queue;
    const unsure = new Set<unknown>(queue.unstored().map(({ id }) => id));
    const records = queue.records().filter(({ id }) => !unsure.has(id));
    this.#stop();
    this.#outbox.resign();
    lead.resign();
    return { term: lead.term, queue: { client, settled, records }, own, unstored, flushed: queue.flushed() };
  }

  close(): Promise<void> {
    this.#stop();
    this.#outbox.close();
    return this.#outbox.queue.flushed();
  }

  #stop(): void {
    this.#reader.close();
    this.#relay?.close();
  }

  #refresh(): void {
    this.#reader.refresh();
    this.#relay?.touch();
  }

  #inherit({ stored, unstored, dismissed }: Succession): void {
    const { queued, parked } = this.#outbox.queue;
    const byName = new Map([...queued, ...parked.values()].map((write) => [nameOf(write), write]));
    for (const own of stored) {
      const write = byName.get(nameOf(own));
      if (write && write.kind !== "lost" && !write.failure) write.waiter = own.waiter;
      else own.waiter?.(write?.failure ?? UNHEARD);
    }
    for (const write of unstored) this.add(write);
    this.#dismissAll(dismissed);
  }

  #serve(ask: Ask): void {
    if (ask.dismissed.length) this.#dismissAll(ask.dismissed);
    if (ask.hasSubmitted) this.#lead?.collect();
    if (ask.isAhead && this.connection.state === "live") this.#reader.reopen();
    this.#relay?.answer(ask);
    this.#context.owner.publish();
  }

  #dismissAll(names: readonly string[]): void {
    const dismissed = new Set(names);
    for (const write of this.#outbox.queue.parked.values()) if (dismissed.has(nameOf(write))) this.dismiss(write.id);
  }

  /** A node that answers can still apply writes, although it cannot stream. */
  #lost({ code }: Failure): void {
    if (code === "network") this.#outbox.hold();
    this.#outbox.disconnected();
    if (code !== "network") this.#outbox.release();
  }

  #commit(changes: Changes, commit: CommitEvent): void {
    const { holdings, link } = this.#context;
    const outbox = this.#outbox;
    if (this.#doubts(commit)) return;
    // What leaves the queue in the commit's own report is what the commit settled.
    this.#relay?.flush();
    const diverged = outbox.diverges(commit);
    const [applied, refused] = diverged ? [] : outbox.settle(commit);
    const { client, settled } = outbox.queue;
    const head = { cursor: commit.cursor, asOf: link.host.now(), client, settled };
    const refusedBefore = holdings.refused.size;
    const folded = holdings.fold(changes, head, applied, refused);
    if (holdings.refused.size !== refusedBefore) this.#reader.refresh();
    this.#relay?.committed(head, folded, this.connection);
    // This reopens the stream, so it waits until the cursor is that of the rows.
    if (diverged) outbox.restart(commit.settled as number);
    outbox.release();
    outbox.turn();
  }

  /** A tab that thaws may hear its successor's writes settle before it hears that it has one. */
  #doubts({ settled }: CommitEvent): boolean {
    const { queue } = this.#outbox;
    const wasSure = this.#isSure;
    this.#isSure = false;
    if (!this.#lead || wasSure || settled === undefined || settled === queue.settled || queue.sendable(settled)) {
      return false;
    }
    void this.#lead.isCurrent().then((isCurrent) => {
      this.#isSure = isCurrent;
      if (!isCurrent) this.#deposed();
    });
    this.#reader.reopen();
    return true;
  }
}
