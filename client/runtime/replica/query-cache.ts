import type { Eviction, RecentBudget } from "../api/client.js";
import type { Failure, Synced } from "../api/states.js";
import type { Connection } from "../protocol/connection.js";
import { isLater } from "../protocol/wire.js";
import type { Call } from "../schema/call.js";
import type { Schema } from "../schema/schema.js";
import {
  asEvents,
  confirmedCells,
  type Head,
  isIncluded,
  type Owner,
  type SavedReplica,
  type SavedSnapshot,
  type Seed,
} from "../storage/records.js";
import type { ChangedRows, Store } from "../storage/store.js";
import type { Intent } from "./prediction.js";
import { type Changes, Replica } from "./replica.js";
import type { Scope } from "./scope.js";
import { type IncludingQuery, View } from "./view.js";

export type Result = Synced<ReturnType<View["data"]>>;

export interface QueryCacheOwner {
  report(error: unknown): void;
  lostAccess(): void;
  /** The queries that the app is looking at. */
  wanted(): Call[];
}

/** The queries that a user's client holds, all at one cursor, and their copy in the store. */
export class QueryCache {
  readonly replica = new Replica();
  /** By the JSON of the call. */
  refused = new Map<string, Failure>();
  head: Head | undefined;
  readonly user: string | null;
  readonly claims: string;
  readonly #schema: Schema;
  readonly #now: () => string;
  /** By the JSON of the view's own call, which may stand for several of the app's. */
  readonly #views = new Map<string, View>();
  readonly #scopes = new Map<Scope, View>();
  /** Rows from a server's snapshot or from the store, until a query takes them. */
  readonly #seeds: Map<string, Seed>;
  #store: Store | undefined;
  #owner: QueryCacheOwner | undefined;

  constructor(schema: Schema, { user, claims }: Owner, now: () => string, snapshot?: SavedSnapshot) {
    this.user = user;
    this.claims = claims;
    this.head = snapshot?.head;
    this.#schema = schema;
    this.#now = now;
    this.#seeds = new Map(snapshot?.seeds);
  }

  /** Whether the rows are still those that a server rendered. */
  get isFirstPaint(): boolean {
    return this.head?.client === "";
  }

  /** Whether the query has rows that the app did not ask for: those of a server's snapshot, or of another limit. */
  isAtHand(call: Call): boolean {
    const shared = this.#shared(call);
    return (this.isFirstPaint && this.#seeds.has(shared.json)) || (shared !== call && this.#views.has(shared.json));
  }

  attach(store: Store, owner: QueryCacheOwner): void {
    this.#store = store;
    this.#owner = owner;
    this.take(store.takeReplica());
  }

  /** Of the stored rows and those that are held, the later are shown, and the others save fetching. */
  take(stored: SavedReplica | undefined): void {
    const { scopes = [], ...head } = stored ?? {};
    const calls = this.views().map(({ call }) => call);
    const isShown = "cursor" in head && !(this.head && isLater(this.head.cursor, head.cursor as string));
    const { cursor } = head as Head;
    if (isShown) {
      for (const { call, layout, rows } of this.scopes()) {
        if (layout) this.#seeds.set(call.json, { layout, rows, cursor: (this.head as Head).cursor });
      }
      for (const view of this.views()) this.drop(view);
      this.head = head as Head;
    }
    for (const scope of scopes) {
      const { call, layout, rows } = scope;
      if (!layout) continue;
      if (isShown || !this.#seeds.has(call.json)) this.#seeds.set(call.json, { layout, rows, cursor });
      if (isIncluded(scope)) continue;
      if (Object.hasOwn(this.#schema.queries, call.name)) calls.push(call);
      else this.#store?.evicted?.(call, "schema_changed", rows.size);
    }
    for (const call of calls) this.want(call);
    for (const scope of this.scopes()) this.#takeHint(scope);
  }

  view(call: Call): View | undefined {
    return this.#views.get(this.#shared(call).json);
  }

  views(): View[] {
    return [...this.#views.values()];
  }

  scopes(): Scope[] {
    return this.views().flatMap(({ scopes }) => scopes);
  }

  /** How many confirmed rows of its own a query has. */
  count(call: Call): number {
    const view = this.view(call);
    return view ? confirmedCells(view.scopes[0]).length : 0;
  }

  prepare(call: Call): void {
    this.view(call)?.prepare();
  }

  /** With `isLast`, a view that is held already goes to the end of `views`. */
  want(given: Call, isLast?: boolean): void {
    const call = this.#shared(given);
    const held = this.#views.get(call.json);
    const view = held ?? this.#sow(call) ?? this.#newView(call);
    if (isLast) this.#views.delete(call.json);
    this.#views.set(call.json, view);
    if (held) return void held.fit?.([held.call, given]);
    for (const scope of view.scopes) {
      this.#scopes.set(scope, view);
      this.#takeHint(scope);
    }
  }

  /** The app has let go of a query. Returns whether the stream may have to change. */
  unwant(call: Call, others: readonly Call[]): boolean {
    return this.release(call, others);
  }

  /** Releases the queries that nothing wants, and that do not fit in the budget. Returns whether there were any. */
  trim?(budget: RecentBudget | undefined): boolean;

  /** Returns whether the query was held. Its view stays if it also serves some of `others`. */
  release(call: Call, others: readonly Call[], failure?: Failure): boolean {
    const view = this.view(call);
    this.refused.delete(call.json);
    if (!view) return false;
    if (view.fit?.(others.filter(({ json }) => !this.refused.has(json)))) return true;
    const reason = !failure ? "unused" : failure.code === "schema_changed" ? failure.code : "refused";
    if (view.isLoaded) this.#evicted(call, reason, this.count(call));
    this.drop(view);
    this.#save(new Map());
    return true;
  }

  refuse(scope: Scope, failure: Failure): void {
    const view = this.#scopes.get(scope);
    if (!view) return;
    const wanted = this.#owner?.wanted() ?? [];
    const calls = view.culprits?.(wanted) ?? [view.call];
    const others = wanted.filter((call) => !calls.includes(call));
    this.release(view.call, others, failure);
    for (const { json } of calls) this.refused.set(json, failure);
  }

  result(call: Call, connection: Connection): Result {
    const view = this.view(call);
    const refusal = this.refused.get(call.json);
    const failure = refusal ?? (connection.state === "lost" && connection.failure);
    const answer = !refusal && view?.answer(call);
    if (!answer) return failure ? { state: "failure", failure } : { state: "loading" };
    const { data, partial, isCurrent } = answer;
    const as_of = this.head?.asOf ?? 0;
    if (failure) return { state: "stale", data, partial, as_of, failure };
    const isLive = isCurrent && (connection.state === "live" || this.isFirstPaint);
    return isLive ? { state: "success", data, as_of } : { state: "refreshing", data, partial };
  }

  /** Folds one commit, and returns the changes that were to scopes still held. */
  fold(changes: Changes, head: Head, applied?: readonly Intent[], refused?: readonly Intent[]): Changes {
    const wanted = new Map([...changes].filter(([scope]) => this.#scopes.has(scope)));
    // A query's own scope gets another tag when the user's access to it changes.
    const isRetagged = ({ scopes: [own] }: View) =>
      own.layout &&
      own.layout.asked === own.asked &&
      wanted.get(own)?.some((event) => ("tag" in event ? event.tag !== own.layout?.tag : event.state === "withdrawn"));
    const retagged = [...new Set(Array.from(wanted.keys(), (scope) => this.#scopes.get(scope) as View))].filter(
      isRetagged,
    );
    const before = retagged.map(({ call }) => [call, this.count(call)] as const);
    if (applied?.length) for (const view of this.#views.values()) view.settle?.(applied);
    const { changed, unreadable } = this.replica.fold(wanted, applied, refused);
    for (const [call, rows] of before) {
      const lost = rows - this.count(call);
      this.#evicted(call, "access", lost);
      if (lost > 0) this.#owner?.lostAccess();
    }
    this.head = head;
    this.#save(changed);
    for (const [scope, message] of unreadable) this.refuse(scope, { code: "schema_changed", message });
    return wanted;
  }

  #shared(call: Call): Call {
    return (this.#schema.queries[call.name] as IncludingQuery | undefined)?.shared?.(call) ?? call;
  }

  #newView(call: Call): View {
    const query = this.#schema.queries[call.name] as IncludingQuery;
    const now = this.#now;
    const inputs = {
      args: call.args,
      user: this.user,
      get now() {
        return now();
      },
    };
    return new (query.View ?? View)(call, query, inputs, this.replica);
  }

  /** A query with its rows, if all of them are at hand as of the cursor, and this code can read them. */
  #sow(call: Call): View | undefined {
    const own = this.#seeds.get(call.json);
    if (!own || own.cursor !== this.head?.cursor) return undefined;
    const view = this.#newView(call);
    const changes = view.scopes.flatMap((scope) => {
      const seed = this.#seeds.get(scope.call.json);
      return seed?.cursor === own.cursor ? [[scope, asEvents(seed)] as const] : [];
    });
    if (this.replica.fold(new Map(changes)).changed.size === view.scopes.length) return view;
    this.drop(view);
    this.#seeds.delete(call.json);
    this.#evicted(call, "schema_changed", own.rows.size);
    return undefined;
  }

  #takeHint(scope: Scope): void {
    if (!scope.layout) scope.hint ??= this.#seeds.get(scope.call.json);
    this.#seeds.delete(scope.call.json);
  }

  #evicted(call: Call, reason: Eviction["reason"], rows: number): void {
    if (rows > 0 && !this.isFirstPaint) this.#store?.evicted?.(call, reason, rows);
  }

  protected drop({ call, scopes }: View): void {
    this.#views.delete(call.json);
    for (const scope of scopes) {
      this.#scopes.delete(scope);
      this.replica.drop(scope);
    }
  }

  #save(changed: ChangedRows): void {
    if (!this.head || this.isFirstPaint) return;
    this.#store?.saveReplica({ ...this.head, scopes: this.scopes() }, changed).catch(this.#owner?.report);
  }
}
