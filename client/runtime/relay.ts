import type { Cancel } from "./host.js";
import type { Queue } from "./queue.js";
import { CATCHING_UP, type Connection } from "./reader.js";
import type { Changes } from "./replica.js";
import type { Context } from "./role.js";
import { asEvents, type Head, type SavedRecord, type SavedWrite } from "./storage.js";
import { type Ask, authorOf, type Lead, type Outcome, type Report, type Tabs } from "./tabs.js";

/** Tells the following tabs what the leader does, and keeps their queries on its stream. */
export class Relay {
  readonly #context: Context;
  readonly #tabs: Tabs;
  readonly #lead: Lead;
  readonly #queue: Queue;
  /** For each tab, its queries by the JSON of the call. */
  readonly #followers = new Map<string | undefined, Map<string, Cancel>>();
  readonly #records = new Map<number, SavedRecord | undefined>();
  readonly #ended: [string, Outcome][] = [];
  #connection: Connection = CATCHING_UP;
  #isOwed = false;
  #closed = false;

  constructor(context: Context, tabs: Tabs, lead: Lead, queue: Queue) {
    this.#context = context;
    this.#tabs = tabs;
    this.#lead = lead;
    this.#queue = queue;
    this.announce();
  }

  /** Tabs that hear of a new term ask to join. */
  announce(): void {
    this.#report();
  }

  /** Reports soon, once for all the changes of this tick. */
  touch(): void {
    if (this.#isOwed || !this.#hasAudience()) return;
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
    if (!this.#hasAudience()) return;
    this.#report({ head, changes: Array.from(changes, ([scope, events]) => [scope.call.json, events]) });
  }

  answer({ tab, wants, join }: Ask): void {
    const { holdings, owner } = this.#context;
    const before = this.#followers.get(tab);
    if (!before) this.#tabs.onGone(tab, () => this.#forget(tab));
    const now = new Map(wants.map((call) => [call.json, before?.get(call.json) ?? owner.retain(call)]));
    this.#followers.set(tab, now);
    for (const [json, release] of before ?? []) if (!now.has(json)) release();
    this.#report();
    if (!join) return;
    const { head } = holdings;
    const held = new Set(join.cursor === head?.cursor ? join.scopes : []);
    const lacking = holdings.scopes().filter(({ call, layout }) => layout && !held.has(call.json));
    this.#post({
      to: tab,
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
  #hasAudience(): boolean {
    return this.#followers.size + this.#ended.length > 0;
  }

  #forget(tab: string | undefined): void {
    for (const release of this.#followers.get(tab)?.values() ?? []) release();
    this.#followers.delete(tab);
    // It may have gone between submitting a write and saying so.
    if (!this.#closed) this.#lead.collect();
  }

  #report(rows?: Report["rows"]): void {
    this.#isOwed = false;
    this.#post({ rows, records: [...this.#records], ended: this.#ended.splice(0) });
    this.#records.clear();
  }

  #post(parts: Partial<Report>): void {
    if (this.#closed) return;
    const { holdings } = this.#context;
    const { client, settled, storedUpTo } = this.#queue;
    this.#tabs.post({
      type: "report",
      term: this.#lead.term,
      connection: this.#connection,
      views: holdings.views().map(({ call, isLoaded }) => [call, isLoaded]),
      refused: [...holdings.refused],
      client,
      settled,
      storedUpTo,
      records: [],
      ended: [],
      ...parts,
    });
  }
}
