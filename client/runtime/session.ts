import type { DeadLetter } from "./api.js";
import type { Call } from "./call.js";
import type { Link } from "./exchange.js";
import { Outbox } from "./outbox.js";
import type { CommitEvent, RowsEvent, ScopeEvent } from "./protocol.js";
import { Reader } from "./reader.js";
import { type Changes, Replica } from "./replica.js";
import type { Query, Schema } from "./schema.js";
import type { Scope } from "./scope.js";
import type { Failure, Synced } from "./states.js";
import { type ChangedRows, confirmedCells, type SavedReplica, type Store } from "./storage.js";
import { View } from "./view.js";

export type Result = Synced<ReturnType<View["data"]>>;

export interface SessionOwner {
  deadLetter(letter: DeadLetter): void;
  publish(): void;
}

/** Everything that belongs to one user: their scopes, their writes and their stream. */
export class Session {
  readonly user: string | null;
  readonly outbox: Outbox;
  readonly reader: Reader;
  readonly #link: Link;
  readonly #store: Store;
  readonly #replica = new Replica();
  /** Both by the JSON of the call. */
  readonly #views = new Map<string, View>();
  readonly #refused = new Map<string, Failure>();
  readonly #scopes = new Map<Scope, View>();
  #cursor: string | undefined;
  #asOf = 0;

  constructor(schema: Schema, link: Link, store: Store, owner: SessionOwner) {
    this.user = link.user;
    this.#link = link;
    this.#store = store;
    const saved = store.takeReplica();
    if (saved) this.#restore(schema, saved);
    this.outbox = new Outbox(schema, link, store, this.#replica, {
      ...owner,
      isConnected: () => this.reader.connection.state === "live",
      renamed: () => this.reader.reopen(),
    });
    this.outbox.restore(saved);
    this.reader = new Reader(link, {
      subscription: () => ({
        client: link.user === null ? undefined : this.outbox.queue.client,
        cursor: this.#cursor,
        scopes: [...this.#scopes.keys()],
      }),
      commit: (changes, commit) => this.#commit(changes, commit),
      refuse: (scope, failure) => this.#refuse(scope, failure),
      recovered: () => this.outbox.resume(),
      lost: (failure) => this.#lost(failure),
      publish: owner.publish,
    });
    if (this.outbox.queue.queued.length) this.reader.refresh();
  }

  get durable(): boolean {
    return this.#store.durable;
  }

  views(): View[] {
    return [...this.#views.values()];
  }

  want(call: Call, query: Query): void {
    if (!this.#views.has(call.json)) this.#hold(new View(call, query, this.user, this.#replica));
    this.reader.refresh();
  }

  release({ json }: Call): void {
    const view = this.#views.get(json);
    this.#refused.delete(json);
    if (!view) return;
    this.#views.delete(json);
    this.#drop(view);
    this.#save(new Map());
    this.reader.refresh();
  }

  result({ json }: Call): Result {
    const view = this.#views.get(json);
    const { connection } = this.reader;
    if (!view?.isLoaded) {
      const failure = this.#refused.get(json) ?? (connection.state === "lost" && connection.failure);
      return failure ? { state: "failure", failure } : { state: "loading" };
    }
    const data = view.data();
    switch (connection.state) {
      case "live":
        return { state: "success", data, as_of: this.#asOf };
      case "catching_up":
        return { state: "refreshing", data };
      case "lost":
        return { state: "stale", data, as_of: this.#asOf, failure: connection.failure };
    }
  }

  /** Stops at once, and resolves when all is stored. */
  async close(): Promise<void> {
    this.reader.close();
    this.outbox.close();
    await this.outbox.queue.flushed();
    await this.#store.close();
  }

  /** A node that answers can still apply writes, although it cannot stream. */
  #lost({ code }: Failure): void {
    if (code === "network") this.outbox.hold();
    this.outbox.disconnected();
    if (code !== "network") this.outbox.release();
  }

  #commit(changes: Changes, commit: CommitEvent): void {
    const wanted = new Map([...changes].filter(([scope]) => this.#scopes.has(scope)));
    const diverged = this.outbox.diverges(commit);
    const [applied, refused] = diverged ? [] : this.outbox.settle(commit);
    const { changed, unreadable } = this.#replica.fold(wanted, applied, refused);
    this.#cursor = commit.cursor;
    this.#asOf = this.#link.host.now();
    this.#save(changed);
    for (const [scope, message] of unreadable) this.#refuse(scope, { code: "schema_changed", message });
    // This reopens the stream, so it waits until the cursor is that of the rows.
    if (diverged) this.outbox.restart(commit.settled as number);
    this.outbox.release();
    this.outbox.turn();
  }

  #hold(view: View): void {
    this.#views.set(view.call.json, view);
    for (const scope of view.scopes) this.#scopes.set(scope, view);
  }

  #drop({ scopes }: View): void {
    for (const scope of scopes) {
      this.#scopes.delete(scope);
      this.#replica.drop(scope);
    }
  }

  #refuse(scope: Scope, failure: Failure): void {
    const view = this.#scopes.get(scope);
    if (!view) return;
    this.release(view.call);
    this.#refused.set(view.call.json, failure);
  }

  #save(changed: ChangedRows): void {
    if (this.#cursor === undefined) return;
    const { client, settled } = this.outbox.queue;
    const replica = { cursor: this.#cursor, asOf: this.#asOf, client, settled, scopes: [...this.#scopes.keys()] };
    this.#store.saveReplica(replica, changed).catch(this.#link.host.report);
  }

  #restore({ queries }: Schema, saved: SavedReplica): void {
    const left = new Map(saved.scopes.map((stored) => [stored.call.json, stored]));
    // A query's own scope is saved before those of its includes, which it takes from `left`.
    for (const { call } of left.values()) {
      const query = Object.hasOwn(queries, call.name) && queries[call.name];
      if (!query) continue;
      const view = new View(call, query, this.user, this.#replica);
      const changes = new Map<Scope, (ScopeEvent | RowsEvent)[]>();
      for (const scope of view.scopes) {
        const stored = left.get(scope.call.json);
        left.delete(scope.call.json);
        if (!stored?.layout) continue;
        const put = confirmedCells(stored);
        changes.set(scope, [
          { ...stored.layout, query: 0, buckets: 1, clear: [] },
          { query: 0, put },
        ]);
      }
      if (this.#replica.fold(changes).changed.size === view.scopes.length) this.#hold(view);
      else this.#drop(view);
    }
    this.#cursor = saved.cursor;
    this.#asOf = saved.asOf;
  }
}
