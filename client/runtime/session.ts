import type { DeadLetter } from "./api.js";
import type { Call } from "./call.js";
import type { Link } from "./exchange.js";
import { Outbox } from "./outbox.js";
import type { CommitEvent } from "./protocol.js";
import { Reader } from "./reader.js";
import { type Changes, Replica } from "./replica.js";
import type { Query, Row, Schema } from "./schema.js";
import { Scope } from "./scope.js";
import type { Entry, Failure, Synced } from "./states.js";
import { confirmedCells, type SavedReplica, type Store } from "./storage.js";

export type Result = Synced<readonly Entry<Row>[]>;

export interface SessionOwner {
  deadLetter(letter: DeadLetter): void;
  publish(): void;
}

/** Everything that belongs to one user: their scopes, their writes and their stream. */
export class Session {
  readonly user: string;
  readonly outbox: Outbox;
  readonly reader: Reader;
  readonly #link: Link;
  readonly #store: Store;
  readonly #replica = new Replica();
  /** Both by the JSON of the call. */
  readonly #scopes = new Map<string, Scope>();
  readonly #refused = new Map<string, Failure>();
  #cursor: string | undefined;
  #asOf = 0;

  constructor(schema: Schema, link: Link, store: Store, owner: SessionOwner) {
    this.user = link.user;
    this.#link = link;
    this.#store = store;
    if (store.replica) this.#restore(schema, store.replica);
    this.outbox = new Outbox(schema, link, store, this.#replica, { ...owner, renamed: () => this.reader.reopen() });
    this.reader = new Reader(link, {
      subscription: () => ({ client: this.outbox.queue.client, cursor: this.#cursor, scopes: this.scopes() }),
      commit: (changes, commit) => this.#commit(changes, commit),
      refuse: (scope, failure) => this.#refuse(scope, failure),
      recovered: () => this.outbox.resume(),
      publish: owner.publish,
    });
    if (this.outbox.queue.queued.length) this.reader.refresh();
  }

  scopes(): Scope[] {
    return [...this.#scopes.values()];
  }

  want(call: Call, query: Query): void {
    if (!this.#scopes.has(call.json)) this.#scopes.set(call.json, new Scope(call, query, this.user));
    this.reader.refresh();
  }

  release({ json }: Call): void {
    const scope = this.#scopes.get(json);
    this.#refused.delete(json);
    if (!scope) return;
    this.#scopes.delete(json);
    this.#replica.drop(scope);
    this.#save(new Map());
    this.reader.refresh();
  }

  result({ json }: Call): Result {
    const scope = this.#scopes.get(json);
    const { connection } = this.reader;
    if (!scope?.layout) {
      const failure = this.#refused.get(json) ?? (connection.state === "lost" && connection.failure);
      return failure ? { state: "failure", failure } : { state: "loading" };
    }
    const data = scope.list();
    switch (connection.state) {
      case "live":
        return { state: "success", data, as_of: this.#asOf };
      case "catching_up":
        return { state: "refreshing", data };
      case "lost":
        return { state: "stale", data, as_of: this.#asOf, failure: connection.failure };
    }
  }

  close(): void {
    this.reader.close();
    this.outbox.close();
  }

  #commit(changes: Changes, commit: CommitEvent): void {
    const wanted = new Map([...changes].filter(([scope]) => this.#holds(scope)));
    const diverged = this.outbox.diverges(commit);
    const [applied, refused] = diverged ? [] : this.outbox.settle(commit);
    const { changed, unreadable } = this.#replica.fold(wanted, applied, refused);
    this.#cursor = commit.cursor;
    this.#asOf = this.#link.host.now();
    this.#save(changed);
    for (const [scope, message] of unreadable) this.#refuse(scope, { code: "schema_changed", message });
    // This reopens the stream, so it waits until the cursor is that of the rows.
    if (diverged) this.outbox.restart(commit.settled as number);
  }

  #holds(scope: Scope): boolean {
    return this.#scopes.get(scope.call.json) === scope;
  }

  #refuse(scope: Scope, failure: Failure): void {
    if (!this.#holds(scope)) return;
    this.release(scope.call);
    this.#refused.set(scope.call.json, failure);
  }

  #save(changed: Parameters<Store["saveReplica"]>[1]): void {
    if (this.#cursor === undefined) return;
    const { client, settled } = this.outbox.queue;
    const replica = { cursor: this.#cursor, asOf: this.#asOf, client, settled, scopes: this.scopes() };
    this.#store.saveReplica(replica, changed).catch(this.#link.host.report);
  }

  #restore({ queries }: Schema, saved: SavedReplica): void {
    for (const stored of saved.scopes) {
      const { call, layout } = stored;
      const query = Object.hasOwn(queries, call.name) && queries[call.name];
      if (!query || !layout) continue;
      const scope = new Scope(call, query, this.user);
      const put = confirmedCells(stored);
      const events = [
        { ...layout, query: 0, buckets: 1, clear: [] },
        { query: 0, put },
      ];
      if (this.#replica.fold(new Map([[scope, events]])).changed.size) this.#scopes.set(call.json, scope);
    }
    this.#cursor = saved.cursor;
    this.#asOf = saved.asOf;
  }
}
