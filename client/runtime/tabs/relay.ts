import type { Cancel } from "../host/host.js";
import { CATCHING_UP, type Connection } from "../protocol/connection.js";
import type { Changes } from "../replica/replica.js";
import type { Outcome } from "../schema/schema.js";
import type { Context } from "../session/role.js";
import type { StreamerListener } from "../session/streamer.js";
import { asEvents, type Head, type SavedRecord, type SavedWrite } from "../storage/records.js";
import type { Lead } from "../storage/tab-group.js";
import { identical } from "../values/type.js";
import type { Queue } from "../writes/queue.js";
import type { FollowerRequest, GroupTabs, Report } from "./messages.js";
import { authorOf } from "./write-keys.js";

/** Tells the following tabs what the leader does, and keeps their queries on its stream. */
export class Relay implements StreamerListener {
  readonly #context: Context;
  readonly #tabs: GroupTabs;
  readonly #lead: Lead;
  readonly #queue: Queue;
  /** For each tab, its queries by the JSON of the call. */
  readonly #followers = new Map<string | undefined, Map<string, Cancel>>();
  readonly #records = new Map<number, SavedRecord | undefined>();
  readonly #ended: [string, Outcome][] = [];
  #connection: Connection = CATCHING_UP;
  #serial = 0;
  #isOwed = false;
  #closed = false;

  constructor(context: Context, tabs: GroupTabs, lead: Lead, queue: Queue) {
    this.#context = context;
    this.#tabs = tabs;
    this.#lead = lead;
    this.#queue = queue;
    this.announce();
  }

  /** Tabs that hear of a new term ask to resync. */
  announce(): void {
    this.#report();
  }

  /** Reports soon, once for all the changes of this tick. */
  touch(): void {
    if (this.#isOwed || !this.#hasListeners()) return;
    this.#isOwed = true;
    void Promise.resolve().then(() => this.flush());
  }

  flush(): void {
    if (this.#isOwed) this.#report();
  }

  changed(id: number, record: SavedRecord | undefined): void {
    if (this.#followers.size) this.#records.set(id, record);
    this.touch();
  }

  /** Returns whether the write is that of a follower, which will tell its app. */
  ended(write: SavedWrite, outcome: Outcome): boolean {
    const author = authorOf(write);
    if (write.key && author !== this.#tabs.id) this.#ended.push([write.key, outcome]);
    this.touch();
    return this.#followers.has(author);
  }

  connected(connection: Connection): void {
    if (connection !== this.#connection) this.touch();
    this.#connection = connection;
  }

  committed(head: Head, changes: Changes, connection: Connection): void {
    this.#connection = connection;
    if (!this.#hasListeners()) return;
    this.#report({ head, changes: Array.from(changes, ([scope, events]) => [scope.call.json, events]) });
  }

  answer({ tab, wants }: FollowerRequest): void {
    const { owner } = this.#context;
    const before = this.#followers.get(tab);
    if (!before) this.#tabs.onGone(tab, () => this.#forget(tab));
    const now = new Map(wants.map((call) => [call.json, before?.get(call.json) ?? owner.retain(call)]));
    this.#followers.set(tab, now);
    for (const [json, release] of before ?? []) if (!now.has(json)) release();
    this.#report();
  }

  /** Sends a follower the whole state, once the queue has all that it submitted. */
  async resync(tab: string, resync: NonNullable<FollowerRequest["resync"]>): Promise<void> {
    const isCollected = await this.#lead.collect();
    this.flush();
    const { cache } = this.#context;
    const { head } = cache;
    const held = new Set(identical(resync.head, head) ? resync.scopes : []);
    const lacking = cache.scopes().filter(({ call, layout }) => layout && !held.has(call.json));
    this.#post({
      to: tab,
      lastKey: isCollected ? resync.lastKey : undefined,
      rows: head && { head, changes: lacking.map((scope) => [scope.call.json, asEvents(scope)]) },
      records: this.#queue.records().map((record) => [record.id, record]),
    });
  }

  close(): void {
    this.flush();
    this.#closed = true;
    // A query that is let go may call the app back, which has to find the tab in its next role.
    void Promise.resolve().then(() => {
      for (const tab of this.#followers.keys()) this.#forget(tab);
    });
  }

  /** A tab that was frozen when this one took over has not asked yet, and still has to hear how its writes end. */
  #hasListeners(): boolean {
    return this.#followers.size + this.#ended.length > 0;
  }

  #forget(tab: string | undefined): void {
    for (const release of this.#followers.get(tab)?.values() ?? []) release();
    this.#followers.delete(tab);
    // It may have gone between submitting a write and saying so.
    if (!this.#closed) void this.#lead.collect();
  }

  #report(rows?: Report["rows"]): void {
    this.#isOwed = false;
    this.#post({ rows, records: [...this.#records], ended: this.#ended.splice(0) });
    this.#records.clear();
  }

  #post(parts: Partial<Report>): void {
    if (this.#closed) return;
    const { cache } = this.#context;
    const { client, settled, storedUpTo } = this.#queue;
    this.#tabs.post({
      type: "report",
      term: this.#lead.term,
      serial: ++this.#serial,
      connection: this.#connection,
      views: cache.views().map(({ call, isLoaded }) => [call, isLoaded]),
      refused: [...cache.refused],
      client,
      settled,
      storedUpTo,
      records: [],
      ended: [],
      ...parts,
    });
  }
}
