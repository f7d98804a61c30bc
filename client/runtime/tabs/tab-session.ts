// The tabs of a group share one stream and one queue. Start here to change how they do.
//
// One tab is the `Leader`. It has the stream, numbers and sends the writes, and its `Relay` reports every change.
// Each other tab is a `Follower`. It folds those reports into its rows and its `QueueCopy`, and stores its own writes
// in the group's inbox (`Submissions`), where the leader collects them. `messages.ts` has what they say to each other.
//
//   follower -> leader   It gets the lock, or takes it from a silent leader, and claims the next term.
//   leader -> follower   It loses the lock, finds its term fenced, or hears of a later term.
//
// A browser can freeze a tab at any `await`, and wake it after another has taken over. So the lock only says whose
// turn it is. The term is what keeps writes safe: claiming one fences the last on disk, and a fenced save fails.

import { Session } from "../session/session.js";
import type { SavedReplica } from "../storage/records.js";
import type { Lead } from "../storage/tab-group.js";
import { countFolded, type Draft } from "../writes/outbox.js";
import type { QueuedWrite } from "../writes/queue.js";
import { Follower } from "./follower.js";
import type { Resignation, Succession } from "./handover.js";
import { Leader } from "./leader.js";
import type { GroupTabs } from "./messages.js";
import { keyMaker } from "./write-keys.js";

/** Tabs whose tokens are all refused must not pass the lead around without a pause. */
const TOKEN_TURN_MS = 60_000;

/** A session that leads or follows, if its store has other tabs. */
export class TabSession extends Session {
  #newKey: (() => string) | undefined;
  #lastLed = -Infinity;
  #isFlushed = false;

  override start(): this {
    const { queue } = this.store;
    const tabs = this.store.tabs as GroupTabs | undefined;
    if (!tabs) return super.start();
    this.#newKey = keyMaker(tabs.id, this.context.link.host.now);
    tabs.listen((message) => {
      const role = this.role as Leader | Follower;
      if (this.closed) return;
      role.receive(message);
      // The message that deposes a leader is the first that it has to follow.
      if (role !== this.role) (this.role as Follower).receive(message);
    });
    // A tab that was frozen as it opened has rows that hold writes which its queue never had.
    const { head } = this.context.cache;
    const isOvertaken = queue && head?.client === queue.client && countFolded(head, queue) > queue.records.length;
    if (isOvertaken) tabs.lead?.resign();
    if (tabs.lead && !isOvertaken) this.#lead(tabs, tabs.lead);
    else this.#follow(tabs, { term: 0, queue, own: [], unstored: () => new Set(), flushed: Promise.resolve() });
    return this;
  }

  override write(draft: Draft, ops?: QueuedWrite["ops"]): void {
    super.write(this.#newKey ? { ...draft, key: this.#newKey(), awaited: !!draft.waiter } : draft, ops);
  }

  protected override async flush(): Promise<void> {
    const { role } = this;
    await role.close();
    // A leader may learn from its last save that it is deposed, and then submits what that held.
    this.#isFlushed = true;
    if (role !== this.role) await this.role.close();
  }

  #lead(tabs: GroupTabs, lead: Lead, succession?: Succession): void {
    const { link, owner } = this.context;
    // Until it has all of this tab's writes, the app must not look. Each caller publishes afterwards.
    let hasStarted = false;
    const context = { ...this.context, owner: { ...owner, publish: () => hasStarted && owner.publish() } };
    const leader: Leader = new Leader(context, tabs, lead, () => {
      if (this.role !== leader || this.#isFlushed) return;
      this.#lastLed = link.host.now();
      this.#follow(tabs, leader.resign());
      owner.publish();
    });
    this.role = leader;
    leader.start(succession);
    hasStarted = true;
  }

  #follow(tabs: GroupTabs, resignation: Resignation): void {
    const { host } = this.context.link;
    const follower: Follower = new Follower(this.context, tabs, resignation, {
      leaderSilent: () => void this.#runForLeader(tabs, follower, true),
      leaderUnauthorised: () => {
        if (host.now() - this.#lastLed < TOKEN_TURN_MS) return;
        this.#lastLed = host.now();
        void this.#runForLeader(tabs, follower, true);
      },
    });
    this.role = follower;
    void this.#runForLeader(tabs, follower, false);
  }

  async #runForLeader(tabs: GroupTabs, follower: Follower, force: boolean): Promise<void> {
    const { cache, owner } = this.context;
    let lead: Lead | undefined;
    let rows: SavedReplica | undefined;
    try {
      if (this.closed || !(await tabs.acquire(force)) || this.closed) return;
      tabs.post({ type: "claiming" });
      await follower.pause();
      lead = await tabs.claim(follower.term);
      // A tab that was frozen has older rows than the disk, and the queue lacks the writes that are in those.
      rows = lead && (await this.store.rowsAfter?.(cache.head?.cursor));
      // And if it was frozen just now, it has an older queue than those rows.
      if (rows && !(await lead?.isCurrent())) lead = void lead?.resign();
    } catch (error) {
      if (!this.closed) follower.resume({ code: "storage", message: String(error) });
      return owner.publish();
    }
    if (this.closed) return;
    if (!lead || lead.term < follower.term) {
      lead?.resign();
      follower.resume();
      return this.#runForLeader(tabs, follower, false);
    }
    if (rows) cache.take(rows);
    cache.refused.clear();
    for (const call of owner.wanted()) cache.want(call);
    this.#lead(tabs, lead, follower.succeed());
    // The other tabs' queries linger until those tabs have asked for them.
    for (const { call } of cache.views()) owner.retain(call)();
    owner.publish();
  }
}
