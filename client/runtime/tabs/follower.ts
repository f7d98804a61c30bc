import type { WriteList } from "../api/client.js";
import type { Failure } from "../api/states.js";
import type { Cancel } from "../host/host.js";
import { CATCHING_UP, type Connection } from "../protocol/connection.js";
import { isLater, isTokenError } from "../protocol/wire.js";
import type { Scope } from "../replica/scope.js";
import type { Call } from "../schema/call.js";
import type { Outcome } from "../schema/schema.js";
import type { Context, Role } from "../session/role.js";
import { CLOSED, type Draft, isFailed, letter, planned } from "../writes/outbox.js";
import type { QueuedWrite } from "../writes/queue.js";
import { type Resignation, type Succession, UNHEARD } from "./handover.js";
import type { GroupTabs, Message, Report, Rows } from "./messages.js";
import { QueueCopy } from "./queue-copy.js";
import { type OwnWrite, Submissions } from "./submissions.js";
import { nameOf } from "./write-keys.js";

const TICK_MS = 1000;
/** Ticks are counted, not time, so a tab that was itself frozen does not blame the leader. */
const SILENT_TICKS = 5;

type Ended = readonly [OwnWrite, Outcome, cursor?: string];

export interface FollowerOwner {
  leaderSilent(): void;
  /** The leader has no token that the server takes, and this tab may. */
  leaderUnauthorised(): void;
}

/** Never calls the server. It folds what the leading tab reports, and watches that it goes on reporting. */
export class Follower implements Role {
  connection: Connection = CATCHING_UP;
  /** The latest that it has heard of. Reports from earlier ones are ignored. */
  term: number;
  /** One that is `ahead` has newer rows than the leader, and keeps them until the leader's next commit. */
  #state: "resyncing" | "ahead" | "following" = "resyncing";
  readonly #context: Context;
  readonly #tabs: GroupTabs;
  readonly #owner: FollowerOwner;
  readonly #copy: QueueCopy;
  readonly #own: Submissions;
  /** Own writes that have ended, each with its commit if it has one. The app is told once the rows show it. */
  #ended: Ended[] = [];
  /** That of the last report. */
  #serial = 0;
  #silentTicks = 0;
  /** Unset while this tab is taking over, and once it has stopped. */
  #stopTicking: Cancel | undefined;
  #isRequestDue = false;

  constructor(context: Context, tabs: GroupTabs, resignation: Resignation, owner: FollowerOwner) {
    this.#context = context;
    this.#tabs = tabs;
    this.#owner = owner;
    this.term = resignation.term;
    this.#copy = new QueueCopy(context);
    this.#own = new Submissions(tabs, resignation, {
      stored: () => {
        this.#copy.outdate();
        void this.#request();
        context.owner.publish();
      },
      unstorable: (writes, message) => this.#abandon(writes, { code: "storage", message }),
    });
    this.#copy.reset(resignation.queue, this.#own.open.values());
    this.#tick();
    this.#requestSoon();
  }

  /** Its view answers from the held rows until the leader has reported it. */
  want(call: Call): void {
    this.#context.cache.want(call);
    this.#requestSoon();
  }

  /** Said at once, since letting go of a refused query and wanting it again is how it is retried. */
  release({ json }: { readonly json: string }): void {
    if (this.#context.cache.refused.delete(json)) void this.#request();
    else this.#requestSoon();
  }

  add(draft: Draft, ops?: QueuedWrite["ops"]): void {
    const { schema, link } = this.#context;
    this.#copy.add(this.#own.add(ops ? { ...draft, ops } : planned(schema, link.user, draft)));
  }

  dismiss(id: number): QueuedWrite | undefined {
    const write = this.#copy.dismiss(id);
    void this.#request();
    return write;
  }

  queued(): readonly QueuedWrite[] {
    const { open } = this.#own;
    return this.#copy.queued().map((write) => open.get(nameOf(write)) ?? write);
  }

  list(): WriteList {
    const { open, unstored } = this.#own;
    return this.#copy.list((write) => open.has(nameOf(write)) && !unstored.has(write.key));
  }

  receive(message: Message): void {
    if (message.type === "claiming") this.#silentTicks = 0;
    if (message.type !== "report" || message.term < this.term) return;
    this.#silentTicks = 0;
    for (const [key, outcome] of message.ended) {
      const write = this.#own.open.get(key);
      if (write) this.#ended.push([write, outcome, message.rows?.head.cursor]);
      this.#own.open.delete(key);
    }
    const hasGap = message.term > this.term || message.serial !== this.#serial + 1;
    this.term = message.term;
    this.#serial = message.serial;
    // A commit cannot be folded into rows that are ahead, and those of a first paint do not show the queue.
    const isApart = this.#state === "ahead" || this.#context.cache.isFirstPaint;
    if (message.to === this.#tabs.id) {
      this.#resync(message);
    } else if (hasGap || (isApart && message.rows && !message.to)) {
      this.#state = "resyncing";
      if (this.connection.state === "live") this.connection = CATCHING_UP;
      void this.#request();
      this.#context.owner.publish();
    } else if (this.#state !== "resyncing" && !message.to) {
      this.#follow(message);
    }
    if (this.#state !== "resyncing") this.#finishReport(message);
  }

  /** Goes on following, but submits nothing more, so that the store can say what has been. */
  pause(): Promise<void> {
    this.#stop();
    return this.#own.pause();
  }

  resume(failure?: Failure): void {
    if (failure) this.connection = { state: "lost", failure };
    this.#stop();
    this.#silentTicks = 0;
    this.#tick();
    void this.#request();
    void this.#own.resume();
  }

  succeed(): Succession {
    const { open, unstored } = this.#own;
    this.#notifyEnded();
    return {
      stored: [...open.values()].filter(({ key }) => !unstored.has(key)),
      unstored: [...unstored.values()],
      dismissed: [...this.#copy.dismissed.values()],
    };
  }

  close(): Promise<void> {
    this.#stop();
    this.#notifyEnded();
    for (const write of this.#own.open.values()) write.waiter?.(CLOSED);
    return this.#own.resume();
  }

  #resync(report: Report): void {
    const { cache } = this.#context;
    const [mine, theirs] = [cache.head, report.rows?.head];
    const isAhead = mine && isLater(mine.cursor, theirs?.cursor);
    this.#state = isAhead ? "ahead" : "following";
    if (!isAhead) mirror(this.#context, report);
    const records = report.records.flatMap(([, record]) => record ?? []);
    const byName = new Map(records.map((record) => [nameOf(record), record]));
    for (const [key, write] of this.#own.open) {
      const outcome = byName.has(key) ? byName.get(key)?.failure : UNHEARD;
      if (!outcome || key > (report.lastKey ?? "")) continue;
      this.#ended.push([write, outcome]);
      this.#own.open.delete(key);
    }
    if (!isAhead && report.rows) {
      // The writes that have left the leader's queue meanwhile are in these rows, which may correct them.
      const isApplied = (write: QueuedWrite) => write.id > 0 && !byName.has(nameOf(write));
      this.#fold(report.rows, mine?.cursor === theirs?.cursor ? [] : this.#copy.queued().filter(isApplied));
    }
    const unseen = this.#ended.filter((ended) => this.#isUnseen(ended)).map(([write]) => write);
    this.#copy.reset({ ...report, records }, [...unseen, ...this.#own.open.values()]);
    if (isAhead) void this.#request(true);
  }

  #follow(report: Report): void {
    const { cache } = this.#context;
    if (this.#state === "following") mirror(this.#context, report);
    const [gone, failed] = this.#copy.apply(report);
    if (report.rows) this.#fold(report.rows, gone, failed);
    else cache.replica.revise(gone, failed);
  }

  #fold({ head, changes }: Rows, applied?: QueuedWrite[], refused?: QueuedWrite[]): void {
    const { cache } = this.#context;
    const scopes = new Map(cache.scopes().map((scope) => [scope.call.json, scope]));
    const held = changes.filter(([json]) => scopes.has(json));
    cache.fold(new Map(held.map(([json, events]) => [scopes.get(json) as Scope, events])), head, applied, refused);
  }

  #finishReport({ connection, storedUpTo }: Report): void {
    const next = this.#state === "ahead" && connection.state === "live" ? CATCHING_UP : connection;
    // Each report has its own copy, and an unchanged result has to stay the same object.
    if (JSON.stringify(next) !== JSON.stringify(this.connection)) this.connection = next;
    this.#copy.storedUpTo(storedUpTo);
    this.#notifyEnded((ended) => !this.#isUnseen(ended));
    this.#context.owner.publish();
    if (this.#stopTicking && next.state === "lost" && isTokenError(next.failure)) this.#owner.leaderUnauthorised();
  }

  /** The leader that heard its commit may be gone, and the next may have older rows. */
  #isUnseen([, outcome, cursor]: Ended): boolean {
    return !("code" in outcome) && cursor !== undefined && isLater(cursor, this.#context.cache.head?.cursor);
  }

  #notifyEnded(isDue: (ended: Ended) => boolean = () => true): void {
    const due = this.#ended.filter(isDue);
    if (!due.length) return;
    this.#ended = this.#ended.filter((ended) => !isDue(ended));
    const parked = new Map(this.#copy.parked().map((write) => [nameOf(write), write]));
    for (const [own, outcome] of due) {
      const { key, waiter } = own;
      this.#context.owner.ended(own, outcome);
      // A tab that takes the lead while it is resyncing has no copy of the queue.
      const write = parked.get(key) ?? ("code" in outcome && outcome !== UNHEARD && { ...own, failure: outcome });
      this.#copy.withdraw(key);
      if (waiter) waiter(outcome);
      else if (write && !isFailed(write) && write.failure?.code !== "undone")
        this.#context.owner.deadLetter(letter(write));
    }
  }

  #abandon(writes: readonly OwnWrite[], failure: Failure): void {
    for (const write of writes) {
      if (write.waiter) this.#copy.withdraw(write.key);
      else this.#copy.parkUnstorable(write, failure);
      this.#ended.push([write, failure]);
    }
    this.#notifyEnded();
    this.#context.owner.publish();
  }

  #tick(): void {
    this.#stopTicking = this.#context.link.host.after(TICK_MS, () => {
      this.#tick();
      // Leaders answer from their message handler, which a browser does not throttle as it does timers.
      void this.#request();
      if (++this.#silentTicks < SILENT_TICKS) return;
      this.#silentTicks = 0;
      this.#owner.leaderSilent();
    });
  }

  #stop(): void {
    this.#stopTicking?.();
    this.#stopTicking = undefined;
  }

  #requestSoon(): void {
    if (this.#isRequestDue) return;
    this.#isRequestDue = true;
    void Promise.resolve().then(() => {
      this.#isRequestDue = false;
      void this.#request();
    });
  }

  async #request(isAhead = false): Promise<void> {
    const lastKey = this.#state === "resyncing" ? await this.#own.lastKey() : undefined;
    if (!this.#stopTicking) return;
    const { cache, owner } = this.#context;
    const scopes = () => cache.scopes().flatMap(({ call, layout }) => (layout ? call.json : []));
    this.#tabs.post({
      type: "request",
      tab: this.#tabs.id,
      wants: owner.wanted(),
      dismissed: [...this.#copy.dismissed.values()],
      hasSubmitted: this.#copy.waiting.size > 0,
      resync: this.#state === "resyncing" ? { head: cache.head, scopes: scopes(), lastKey } : undefined,
      isAhead,
    });
  }
}

/** Holds the queries that the leading tab does, and those that it has yet to hear of. */
function mirror({ cache, owner }: Context, { views, refused }: Report): void {
  const loaded = new Map(views.map(([{ json }, isLoaded]) => [json, isLoaded]));
  const failures = new Map(refused);
  const wanted = owner.wanted().filter(({ json }) => !failures.has(json));
  const own = new Set(wanted.map((call) => cache.view(call)));
  for (const view of cache.views()) {
    const { call, isLoaded } = view;
    const isKept = isLoaded ? loaded.get(call.json) : loaded.has(call.json) || own.has(view);
    if (!isKept) cache.release(call, [], failures.get(call.json));
  }
  for (const [call] of views) cache.want(call, true);
  for (const call of wanted) if (!cache.view(call)) cache.want(call);
  cache.refused = failures;
}
