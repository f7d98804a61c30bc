import type { Call } from "./call.js";
import type { Link } from "./exchange.js";
import type { Intent } from "./prediction.js";
import type { RowsEvent, ScopeEvent } from "./protocol.js";
import type { Connection } from "./reader.js";
import { type Changes, Replica } from "./replica.js";
import type { Query, Schema } from "./schema.js";
import type { Scope } from "./scope.js";
import type { Failure, Synced } from "./states.js";
import {
  type ChangedRows,
  confirmedCells,
  type Head,
  type SavedReplica,
  type SavedScope,
  type Store,
} from "./storage.js";
import type { Report } from "./tabs.js";
import { View } from "./view.js";

export type Result = Synced<ReturnType<View["data"]>>;

/** The queries that a user's client holds, all at one cursor, and their copy in the store. */
export class Holdings {
  readonly replica = new Replica();
  /** By the JSON of the call, as the views are. */
  refused = new Map<string, Failure>();
  head: Head | undefined;
  readonly #schema: Schema;
  readonly #link: Link;
  readonly #store: Store;
  readonly #views = new Map<string, View>();
  readonly #scopes = new Map<Scope, View>();

  constructor(schema: Schema, link: Link, store: Store) {
    this.#schema = schema;
    this.#link = link;
    this.#store = store;
    const saved = store.takeReplica();
    if (saved) this.#restore(saved);
  }

  views(): View[] {
    return [...this.#views.values()];
  }

  scopes(): Scope[] {
    return [...this.#scopes.keys()];
  }

  want(call: Call): void {
    if (!this.#views.has(call.json)) this.#hold(this.#newView(call));
  }

  /** Returns whether the query was held. */
  release({ json }: Call): boolean {
    const view = this.#views.get(json);
    this.refused.delete(json);
    if (!view) return false;
    this.#drop(view);
    this.#save(new Map());
    return true;
  }

  refuse(scope: Scope, failure: Failure): void {
    const view = this.#scopes.get(scope);
    if (!view) return;
    this.release(view.call);
    this.refused.set(view.call.json, failure);
  }

  /** Holds the queries that the leading tab does. */
  mirror({ views, refused }: Report): void {
    const loaded = new Map(views.map(([{ json }, isLoaded]) => [json, isLoaded]));
    for (const { call, isLoaded } of this.views()) {
      if (!loaded.has(call.json) || (isLoaded && !loaded.get(call.json))) this.release(call);
    }
    for (const [call] of views) this.want(call);
    this.refused = new Map(refused);
  }

  result({ json }: Call, connection: Connection): Result {
    const view = this.#views.get(json);
    if (!view?.isLoaded) {
      const failure = this.refused.get(json) ?? (connection.state === "lost" && connection.failure);
      return failure ? { state: "failure", failure } : { state: "loading" };
    }
    const data = view.data();
    const as_of = this.head?.asOf ?? 0;
    switch (connection.state) {
      case "live":
        return { state: "success", data, as_of };
      case "catching_up":
        return { state: "refreshing", data };
      case "lost":
        return { state: "stale", data, as_of, failure: connection.failure };
    }
  }

  /** Folds one commit, and returns the changes that were to scopes still held. */
  fold(changes: Changes, head: Head, applied?: readonly Intent[], refused?: readonly Intent[]): Changes {
    const wanted = new Map([...changes].filter(([scope]) => this.#scopes.has(scope)));
    const { changed, unreadable } = this.replica.fold(wanted, applied, refused);
    this.head = head;
    this.#save(changed);
    for (const [scope, message] of unreadable) this.refuse(scope, { code: "schema_changed", message });
    return wanted;
  }

  #newView(call: Call): View {
    return new View(call, this.#schema.queries[call.name] as Query, this.#link.user, this.replica);
  }

  #hold(view: View): void {
    this.#views.set(view.call.json, view);
    for (const scope of view.scopes) this.#scopes.set(scope, view);
  }

  #drop({ call, scopes }: View): void {
    this.#views.delete(call.json);
    for (const scope of scopes) {
      this.#scopes.delete(scope);
      this.replica.drop(scope);
    }
  }

  #save(changed: ChangedRows): void {
    if (!this.head) return;
    this.#store.saveReplica({ ...this.head, scopes: this.scopes() }, changed).catch(this.#link.host.report);
  }

  #restore({ scopes, ...head }: SavedReplica): void {
    const left = new Map(scopes.map((stored) => [stored.call.json, stored]));
    // A query's own scope is saved before those of its includes, which it takes from `left`.
    for (const { call } of left.values()) {
      if (!Object.hasOwn(this.#schema.queries, call.name)) continue;
      const view = this.#newView(call);
      const changes = new Map<Scope, (ScopeEvent | RowsEvent)[]>();
      for (const scope of view.scopes) {
        const stored = left.get(scope.call.json);
        left.delete(scope.call.json);
        if (stored?.layout) changes.set(scope, asEvents(stored));
      }
      if (this.replica.fold(changes).changed.size === view.scopes.length) this.#hold(view);
      else this.#drop(view);
    }
    this.head = head;
  }
}

/** The events that replace a scope's rows with these. */
export function asEvents(scope: SavedScope): (ScopeEvent | RowsEvent)[] {
  if (!scope.layout) return [];
  return [
    { ...scope.layout, query: 0, buckets: 1, clear: [0] },
    { query: 0, put: confirmedCells(scope) },
  ];
}
