import type { CommitEvent } from "../protocol/messages.js";
import type { Changes } from "../replica/replica.js";
import type { Context } from "../session/role.js";
import { Streamer } from "../session/streamer.js";
import type { Lead } from "../storage/tab-group.js";
import { isFailed, letter } from "../writes/outbox.js";
import { type Resignation, type Succession, UNHEARD } from "./handover.js";
import type { FollowerRequest, GroupTabs, Message } from "./messages.js";
import { Relay } from "./relay.js";
import { authorOf, nameOf } from "./write-keys.js";

/** Has the stream and sends the queue for all of the user's tabs, for one term. */
export class Leader extends Streamer {
  declare protected relay: Relay;
  readonly #lead: Lead;
  readonly #deposed: () => void;
  /** The store has said, since the last commit, that this tab still leads. */
  #isSure = false;
  /** A commit has come in this term. */
  #hasRows = false;

  constructor(context: Context, tabs: GroupTabs, lead: Lead, deposed: () => void) {
    super(context);
    this.#lead = lead;
    this.#deposed = deposed;
    this.relay = new Relay(context, tabs, lead, this.outbox.queue);
  }

  override start(succession?: Succession): void {
    super.start();
    this.#lead.onSubmitted((writes) => {
      for (const write of writes) this.add({ ...write, adopted: true });
      if (this.connection.state === "lost") this.outbox.disconnected();
      this.context.owner.publish();
    });
    if (succession) this.#inherit(succession);
    this.#lead.onDeposed(this.#deposed);
    // Until now, this tab did not hear of submissions.
    void this.#lead.collect();
  }

  receive(message: Message): void {
    if (message.type === "request") this.#serve(message);
    else if (message.type !== "report") return;
    else if (message.term > this.#lead.term) this.#deposed();
    // A tab that was frozen as it opened has not heard that it is deposed.
    else if (message.term < this.#lead.term) this.relay.announce();
  }

  resign(): Resignation {
    const { queue } = this.outbox;
    const own = queue.queued.filter((write) => authorOf(write) === this.context.store.tabs?.id);
    const unstored = () => new Set(queue.unstored().map(({ key }) => key));
    const { client, settled } = queue;
    const unsure = new Set<unknown>(queue.unstored().map(({ id }) => id));
    const records = queue.records().filter(({ id }) => !unsure.has(id));
    this.stop();
    this.outbox.resign();
    this.#lead.resign();
    return { term: this.#lead.term, queue: { client, settled, records }, own, unstored, flushed: queue.flushed() };
  }

  protected override commit(changes: Changes, commit: CommitEvent): void {
    if (this.#mayBeDeposed(commit)) return;
    super.commit(changes, commit);
    if (!this.#hasRows) this.context.store.takeOverRows?.();
    this.#hasRows = true;
  }

  #inherit({ stored, unstored, dismissed }: Succession): void {
    const { queued, parked } = this.outbox.queue;
    const byName = new Map([...queued, ...parked.values()].map((write) => [nameOf(write), write]));
    for (const own of stored) {
      const write = byName.get(nameOf(own));
      if (write && write.kind !== "lost" && !write.failure) {
        write.waiter = own.waiter;
        continue;
      }
      // It ended under a leader that this tab never heard.
      this.context.owner.ended(own, write?.failure ?? UNHEARD);
      if (own.waiter) own.waiter(write?.failure ?? UNHEARD);
      else if (write && !isFailed(write)) this.context.owner.deadLetter(letter(write));
    }
    for (const write of unstored) this.add(write);
    this.#dismissAll(dismissed);
    this.refresh();
  }

  #serve(request: FollowerRequest): void {
    if (request.dismissed.length) this.#dismissAll(request.dismissed);
    if (request.resync) void this.relay.resync(request.tab, request.resync);
    else if (request.hasSubmitted) void this.#lead.collect();
    if (request.isAhead && this.connection.state === "live") this.reader.reopen();
    this.relay.answer(request);
    this.context.owner.publish();
  }

  #dismissAll(names: readonly string[]): void {
    const dismissed = new Set(names);
    for (const write of this.outbox.queue.parked.values()) if (dismissed.has(nameOf(write))) this.dismiss(write.id);
  }

  /** A tab that thaws may hear its successor's writes settle before it hears that it has one. */
  #mayBeDeposed({ settled }: CommitEvent): boolean {
    const { queue } = this.outbox;
    const wasSure = this.#isSure;
    this.#isSure = false;
    if (wasSure || settled === undefined || settled === queue.settled || queue.sendable(settled)) return false;
    void this.#lead.isCurrent().then((isCurrent) => {
      this.#isSure = isCurrent;
      if (!isCurrent) this.#deposed();
    });
    this.reader.reopen();
    return true;
  }
}
