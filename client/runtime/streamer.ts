import type { WriteList } from "./api.js";
import type { Call } from "./call.js";
import { type Draft, Outbox } from "./outbox.js";
import type { CommitEvent } from "./protocol.js";
import type { QueuedWrite } from "./queue.js";
import { type Connection, Reader } from "./reader.js";
import type { Relay } from "./relay.js";
import type { Changes } from "./replica.js";
import type { Context, Role } from "./role.js";
import type { Failure } from "./states.js";

/** Has the stream and sends the queue. */
export class Streamer implements Role {
  protected readonly context: Context;
  protected readonly outbox: Outbox;
  protected readonly reader: Reader;
  /** Set if that is for other tabs too. */
  protected relay: Relay | undefined;

  constructor(context: Context) {
    const { schema, link, store, holdings, owner } = context;
    this.context = context;
    this.outbox = new Outbox(schema, link, store, holdings.replica, {
      isConnected: () => this.connection.state === "live",
      renamed: () => this.reader.reopen(),
      changed: (id, record) => this.relay?.changed(id, record),
      ended: (write, outcome) => {
        owner.ended(write, outcome);
        return this.relay?.ended(write, outcome) ?? false;
      },
      deadLetter: owner.deadLetter,
      publish: () => {
        this.relay?.touch();
        owner.publish();
      },
    });
    this.reader = new Reader(link, {
      subscription: () => ({
        client: link.user === null ? undefined : this.outbox.queue.client,
        cursor: holdings.head?.cursor,
        scopes: holdings.scopes(),
        demotions: holdings.replica.demotions,
      }),
      commit: (changes, commit) => this.commit(changes, commit),
      refuse: (scope, failure) => {
        holdings.refuse(scope, failure);
        this.refresh();
      },
      heard: owner.heard,
      recovered: () => this.outbox.resume(),
      lost: (failure) => this.#lost(failure),
      publish: () => {
        this.relay?.connected(this.connection);
        owner.publish();
      },
    });
  }

  get connection(): Connection {
    return this.reader.connection;
  }

  start(): void {
    const { holdings } = this.context;
    this.outbox.restore(holdings.head);
    if (this.outbox.queue.queued.length) this.refresh();
  }

  want(call: Call): void {
    this.context.holdings.want(call);
    this.refresh();
  }

  release(call: Call): void {
    if (this.context.holdings.release(call)) this.refresh();
    else this.relay?.touch();
  }

  add(draft: Draft, ops?: QueuedWrite["ops"]): void {
    this.outbox.add(draft, ops);
    if (draft.perishable && !draft.adopted && this.connection.state === "lost") this.outbox.disconnected();
    // Only the stream settles a write, so one must be open even if no query is.
    this.reader.refresh();
  }

  dismiss(id: number): QueuedWrite | undefined {
    return this.outbox.dismiss(id);
  }

  queued(): readonly QueuedWrite[] {
    return this.outbox.queue.queued;
  }

  list(): WriteList {
    return this.outbox.list();
  }

  close(): Promise<void> {
    this.stop();
    this.outbox.close();
    return this.outbox.queue.flushed();
  }

  protected stop(): void {
    this.reader.close();
    this.relay?.close();
  }

  protected refresh(): void {
    this.reader.refresh();
    this.relay?.touch();
  }

  protected commit(changes: Changes, commit: CommitEvent): void {
    const { outbox } = this;
    const { holdings, link } = this.context;
    const { isFirstPaint } = holdings;
    // What leaves the queue in the commit's own report is what the commit settled.
    this.relay?.flush();
    const diverged = outbox.diverges(commit);
    const [applied, refused] = diverged ? [] : outbox.settle(commit);
    const { client, settled } = outbox.queue;
    const head = { cursor: commit.cursor, asOf: link.host.now(), client, settled };
    const refusedBefore = holdings.refused.size;
    const folded = holdings.fold(changes, head, applied, refused);
    if (isFirstPaint) outbox.show();
    if (holdings.refused.size !== refusedBefore) this.reader.refresh();
    this.relay?.committed(head, folded, this.connection);
    // This reopens the stream, so it waits until the cursor is that of the rows.
    if (diverged) outbox.restart(commit.settled as number);
    outbox.release();
    outbox.turn();
  }

  /** A node that answers can still apply writes, although it cannot stream. */
  #lost({ code }: Failure): void {
    if (this.context.holdings.isFirstPaint) this.outbox.show();
    if (code === "network") this.outbox.hold();
    this.outbox.disconnected();
    if (code !== "network") this.outbox.release();
  }
}
