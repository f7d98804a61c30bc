import type { DeadLetter, Options, RetryPolicy } from "../api/client.js";
import type { Failure } from "../api/states.js";
import type { Host } from "../host/host.js";
import { CATCHING_UP, type Connection } from "../protocol/connection.js";
import type { QueryCache } from "../replica/query-cache.js";
import type { Outcome, Schema } from "../schema/schema.js";
import type { Context, SessionOwner } from "../session/role.js";
import type { Session } from "../session/session.js";
import type { SavedSnapshot, SavedWrite } from "../storage/records.js";
import type { Store } from "../storage/store.js";
import { Backoff } from "../transport/backoff.js";
import { Credentials, GUEST, type Identity, isSameOwner, tokenFailure } from "../transport/credentials.js";
import { Drafts } from "../writes/drafts.js";
import { CLOSED, OFFLINE } from "../writes/outbox.js";
import { describe } from "../writes/queue.js";
import { ActiveQueries } from "./active-queries.js";
import type { Observer } from "./internals.js";
import { Publisher } from "./publisher.js";

/** What differs between the full client and the thin one. */
export interface ClientMode {
  session(context: Context): Session;
  readonly Cache: typeof QueryCache;
  /** No write may wait for a connection. */
  readonly onlineOnly?: true;
}

/** Opens a session for the user that the token names, replaces it when the user or their claims change, and closes it. */
export abstract class SessionManager {
  readonly credentials: Credentials;
  readonly retry: RetryPolicy | undefined;
  readonly publisher: Publisher;
  readonly activeQueries: ActiveQueries;
  readonly observers = new Set<Observer>();
  readonly closers = new Set<() => unknown>();
  session: Session | undefined;
  closed = false;
  /** Why there is no session. */
  protected failure: Failure | undefined;
  /** Writes made while there is no session. */
  readonly drafts = new Drafts(
    () => this.#early.replica,
    (letter) => this.#deadLetter(letter),
    (draft, failure) => this.ended(draft, failure),
  );
  /** What `now()` is predicted to be. */
  protected readonly now = () => new Date(this.host.now()).toISOString().replace("Z", "000Z");
  readonly #backoff: Backoff;
  /** The rows to show until there is a session. */
  #early: QueryCache;
  /** The last user that a token named. */
  #lastUser: string | null | undefined;
  /** Resolves when no store is being opened, and every session that has ended has let go of its own. */
  #idle: Promise<unknown> | undefined;

  constructor(
    readonly schema: Schema,
    readonly options: Options,
    readonly host: Host,
    protected readonly mode: ClientMode,
  ) {
    this.credentials = new Credentials(options, schema.claims);
    if (options.token && typeof options.onDeadLetter !== "function") {
      throw new TypeError(
        "connect: onDeadLetter must be a function, which tells the user of a write that did not apply",
      );
    }
    const snapshot = options.snapshot as SavedSnapshot | undefined;
    this.retry = options.retry;
    this.publisher = new Publisher(host.report);
    this.#backoff = new Backoff(this);
    this.#early = new mode.Cache(schema, snapshot ?? GUEST, this.now, snapshot);
    this.activeQueries = new ActiveQueries(host, {
      want: (call) => (this.session?.role ?? this.#early).want(call),
      release: (call) => {
        (this.session?.role ?? this.#early).release(call, this.activeQueries.calls());
        this.publisher.publish();
      },
      result: (call) => this.cache.result(call, this.connection),
      prepare: (call) => this.cache.prepare(call),
    });
  }

  get cache(): QueryCache {
    return this.session?.cache ?? this.#early;
  }

  get connection(): Connection {
    return this.session?.role.connection ?? (this.failure ? { state: "lost", failure: this.failure } : CATCHING_UP);
  }

  async start(): Promise<void> {
    const last = this.credentials.recall(this.options.lastToken);
    await this.#signIn(last);
    // A tab that follows makes no request, which would tell.
    const given = last && (await this.credentials.get().catch(() => {}));
    if (given && this.session && !isSameOwner(given, this.cache)) this.#switchUser();
  }

  /** Asks for a token and opens its user's store. It tries again until there is a session. */
  async #signIn(known?: Identity): Promise<void> {
    const identity = known ? Promise.resolve(known) : this.credentials.get();
    let problem: (error: unknown) => Failure = tokenFailure;
    try {
      const given = await identity;
      if (this.closed) return;
      const { user, claims, accepts } = given;
      this.#lastUser = user;
      if (!isSameOwner(this.#early, given)) this.#early = new this.mode.Cache(this.schema, given, this.now);
      problem = (error) => ({ code: "storage", message: String(error) });
      const opening = this.host.storage.open(user, this.options.share, claims, accepts);
      this.#awaitAtClose(opening.then((store) => (this.closed ? store.close() : undefined)));
      const store = await opening;
      if (this.closed) return;
      this.#start(store);
    } catch (error) {
      if (this.closed) return;
      this.credentials.forget(identity);
      const found = problem(error);
      if (this.#backoff.retry(found, () => this.#signIn())) this.failure = found;
      if (this.failure?.code === "storage") this.drafts.abandon(this.failure, () => true);
      else if (this.failure) this.drafts.abandon(OFFLINE, (draft) => draft.perishable);
    }
    this.publisher.publish();
  }

  async close({ wipe = false } = {}): Promise<void> {
    if (!this.closed) this.#stop(wipe);
    await this.#idle;
    if (!wipe) return;
    await this.host.storage.wipe(this.#lastUser === undefined ? (await this.credentials.get()).user : this.#lastUser);
  }

  /** A write of any of the user's tabs has settled or failed. */
  protected abstract ended(write: SavedWrite, outcome: Outcome): void;

  #start(store: Store): void {
    const { schema, host, credentials, retry, observers, activeQueries } = this;
    const cache = this.#early;
    const wanted = () => activeQueries.calls();
    cache.attach(store, {
      report: host.report,
      wanted,
      lostAccess() {
        for (const observer of observers) observer.lostAccess?.();
      },
    });
    const [{ user, claims }, { share, recent }] = [cache, this.options];
    const link = { host, credentials, retry, user, claims, share, onOtherUser: () => this.#switchUser() };
    const owner: SessionOwner = {
      deadLetter: (letter) => this.#deadLetter(letter),
      ended: (write, outcome) => this.ended(write, outcome),
      heard(event, scopes) {
        for (const observer of observers) observer.heard?.(event, scopes);
      },
      publish: () => this.publisher.publish(),
      retain: (call) => activeQueries.retain(call),
      wanted,
    };
    const session = this.mode.session({ schema, link, store, cache, recent, owner });
    this.session = session;
    this.#early = new this.mode.Cache(schema, GUEST, this.now);
    this.failure = undefined;
    this.#backoff.succeeded();
    for (const call of activeQueries.calls()) session.role.want(call);
    for (const observer of observers) observer.started?.(session);
    // A stored query that nobody asks for lingers, and is then one of the recent ones.
    for (const { call } of cache.views()) activeQueries.retain(call)();
    for (const draft of this.drafts.take()) session.write(draft);
  }

  #switchUser(): void {
    this.#awaitAtClose(this.session?.close());
    this.session = undefined;
    for (const observer of this.observers) observer.stopped?.();
    void this.#signIn();
    this.publisher.publish();
  }

  #stop(wipe: boolean): void {
    this.closed = true;
    this.drafts.abandon(CLOSED, () => true);
    for (const write of this.session?.role.queued() ?? []) {
      const isLost = !write.waiter && (wipe || !this.session?.store.durable);
      if (isLost) this.#deadLetter({ ...describe(write), failure: CLOSED });
    }
    this.#awaitAtClose(this.session?.close());
    this.activeQueries.close();
    this.publisher.close();
    for (const closer of this.closers) this.#awaitAtClose(closer());
    this.#backoff.cancel();
    this.session = undefined;
    this.publisher.publish();
  }

  #deadLetter(letter: DeadLetter): void {
    const { onDeadLetter } = this.options;
    this.publisher.later(() => onDeadLetter?.(letter));
  }

  #awaitAtClose(work: unknown): void {
    this.#idle = Promise.allSettled([this.#idle, work]);
  }
}
