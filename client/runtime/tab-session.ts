import { Follower } from "./follower.js";
import { Leader } from "./leader.js";
import { countFolded, type Draft } from "./outbox.js";
import type { QueuedWrite } from "./queue.js";
import type { Resignation, Succession } from "./role.js";
import { Session } from "./session.js";
import type { SavedReplica } from "./storage.js";
import { keyMaker, type Lead, type Tabs } from "./tabs.js";

/** Tabs whose tokens are all refused must not pass the lead around without a pause. */
const TOKEN_TURN_MS = 60_000;

/** A session that leads or follows, if its store has other tabs. */
export class TabSession extends Session {
  #newKey: (() => string) | undefined;
  #lastLed = -Infinity;
  #isFlushed = false;

  override start(): this {
    const { tabs, queue } = this.store;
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
    const { head } = this.context.holdings;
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

  #lead(tabs: Tabs, lead: Lead, succession?: Succession): void {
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

  #follow(tabs: Tabs, resignation: Resignation): void {
    const { host } = this.context.link;
    const follower: Follower = new Follower(this.context, tabs, resignation, {
      leaderSilent: () => void this.#campaign(tabs, follower, true),
      leaderUnauthorised: () => {
        if (host.now() - this.#lastLed < TOKEN_TURN_MS) return;
        this.#lastLed = host.now();
        void this.#campaign(tabs, follower, true);
      },
    });
    this.role = follower;
    void this.#campaign(tabs, follower, false);
  }

  async #campaign(tabs: Tabs, follower: Follower, force: boolean): Promise<void> {
    const { holdings, owner } = this.context;
    let lead: Lead | undefined;
    let rows: SavedReplica | undefined;
    try {
      if (this.closed || !(await tabs.acquire(force)) || this.closed) return;
      tabs.post({ type: "claiming" });
      await follower.pause();
      lead = await tabs.claim(follower.term);
      // A tab that was frozen has older rows than the disk, and the queue lacks the writes that are in those.
      rows = lead && (await this.store.rowsAfter?.(holdings.head?.cursor));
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
      return this.#campaign(tabs, follower, false);
    }
    if (rows) holdings.take(rows);
    holdings.refused.clear();
    for (const call of owner.wanted()) holdings.want(call);
    this.#lead(tabs, lead, follower.succeed());
    // The other tabs' queries linger until those tabs have asked for them.
    for (const { call } of holdings.views()) owner.retain(call)();
    owner.publish();
  }
}
