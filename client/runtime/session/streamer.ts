import type { WriteList } from "../api/client.js";
import type { Failure } from "../api/states.js";
import type { Connection } from "../protocol/connection.js";
import type { CommitEvent } from "../protocol/messages.js";
import type { Changes } from "../replica/replica.js";
import type { Call } from "../schema/call.js";
import type { Outcome } from "../schema/schema.js";
import type { Head, SavedRecord, SavedWrite } from "../storage/records.js";
import { Reader } from "../transport/reader.js";
import { type Draft, Outbox } from "../writes/outbox.js";
import type { QueuedWrite } from "../writes/queue.js";
import type { Context, Role } from "./role.js";

/** Hears what a streamer does, to pass it on to other tabs. */
export interface StreamerListener {
  /** Something has changed that has no call of its own here. */
  touch(): void;
  /** Passes on at once what has changed so far. */
  flush(): void;
  changed(id: number, record: SavedRecord | undefined): void;
  /** Returns whether the write is that of another open tab, which will tell its app. */
  ended(write: SavedWrite, outcome: Outcome): boolean;
  connected(connection: Connection): void;
  committed(head: Head, changes: Changes, connection: Connection): void;
  close(): void;
}

/** Has the stream and sends the queue. */
export class Streamer implements Role {
  protected readonly context: Context;
  protected readonly outbox: Outbox;
  protected readonly reader: Reader;
  /** Set if that is for other tabs too. */
  protected relay: StreamerListener | undefined;

  constructor(context: Context) {
    const { schema, link, store, cache, owner } = context;
    this.context = context;
    this.outbox = new Outbox(schema, link, store, cache.replica, {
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
        cursor: cache.head?.cursor,
        scopes: cache.scopes(),
        demotions: cache.replica.demotions,
      }),
      commit: (changes, commit) => this.commit(changes, commit),
      refuse: (scope, failure) => {
        cache.refuse(scope, failure);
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
    const { cache } = this.context;
    this.outbox.restore(() => cache.head);
    if (this.outbox.queue.queued.length) this.refresh();
  }

  want(call: Call): void {
    this.context.cache.want(call);
    this.refresh();
  }

  release(call: Call, others: readonly Call[]): void {
    const { cache, recent } = this.context;
    if (cache.unwant(call, others)) this.refresh();
    else this.relay?.touch();
    // Rows that are let go offline could not be fetched again.
    if (this.connection.state === "live") cache.trim?.(recent);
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
    const { cache, link, recent } = this.context;
    const { isFirstPaint } = cache;
    // What leaves the queue in the commit's own report is what the commit settled.
    this.relay?.flush();
    const diverged = outbox.diverges(commit);
    const [applied, refused] = diverged ? [] : outbox.settle(commit);
    const { client, settled } = outbox.queue;
    const head = { cursor: commit.cursor, asOf: link.host.now(), frame: (cache.head?.frame ?? 0) + 1, client, settled };
    const refusedBefore = cache.refused.size;
    const folded = cache.fold(changes, head, applied, refused);
    if (isFirstPaint) outbox.show();
    if (cache.trim?.(recent) || cache.refused.size !== refusedBefore) this.reader.refresh();
    this.relay?.committed(head, folded, this.connection);
    // This reopens the stream, so it waits until the cursor is that of the rows.
    if (diverged) outbox.restart(commit.settled as number);
    outbox.release();
    outbox.turn();
  }

  /** A node that answers can still apply writes, although it cannot stream. */
  #lost({ code }: Failure): void {
    if (this.context.cache.isFirstPaint) this.outbox.show();
    if (code === "network") this.outbox.hold();
    this.outbox.disconnected();
    if (code !== "network") this.outbox.release();
  }
}
