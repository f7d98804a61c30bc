import type { Failure } from "../api/states.js";
import type { Cancel } from "../host/host.js";
import { CATCHING_UP } from "../protocol/connection.js";
import { digest } from "../protocol/digest.js";
import type {
  Cell,
  CommitEvent,
  PresenceEvent,
  QueriesRequest,
  QueryRequest,
  StreamRequest,
} from "../protocol/messages.js";
import { eventParser } from "../protocol/sse.js";
import { isRejection, parseError, parseObject, type QueryEvent, type ServerError, splice } from "../protocol/wire.js";
import type { Changes } from "../replica/replica.js";
import type { Scope } from "../replica/scope.js";
import { asEvents, confirmedCells } from "../storage/records.js";
import { identical } from "../values/type.js";
import { Backoff } from "./backoff.js";
import { type Exchange, exchange, type Link } from "./exchange.js";

const FEW_ROWS = 2000;
/** Behind a balancer that spreads requests, a change of queries mostly reaches another node. It is tried this often in a row. */
const MAX_MISSES = 2;
/** A node keeps no stream for a share link that matches nothing. The link is tried again this often. */
const UNMATCHED_PAUSE_MS = 15_000;

export interface Subscription {
  /** A guest has no writes to hear of. */
  readonly client: string | undefined;
  readonly cursor: string | undefined;
  readonly scopes: readonly Scope[];
  /** The count of all of this client's demotions. */
  readonly demotions: number;
}

/** A stream's scopes, by the numbers that its events call them. */
export type Numbered = ReadonlyMap<number, Scope>;

export interface ReaderOwner {
  subscription(): Subscription;
  commit(changes: Changes, commit: CommitEvent): void;
  refuse(scope: Scope, failure: Failure): void;
  /** A `presence` event, which is no part of a commit. */
  heard(event: PresenceEvent, scopes: Numbered): void;
  /** The stream is back after an outage. */
  recovered(): void;
  lost(failure: Failure): void;
  publish(): void;
}

interface Stream extends Exchange {
  readonly scopes: Map<number, Scope>;
  /** What each number so far has asked for. A scope whose limit has changed has several numbers. */
  readonly asked: Scope["asked"][];
  /** Its first commit gives it. */
  name?: string;
  /** A change of its queries that has not been answered. */
  change?: Exchange;
  readonly hashed: boolean;
  /** What has come since the last commit. */
  staged: Map<Scope, QueryEvent[]>;
  current: boolean;
}

/** Keeps one stream open for all of a user's queries, and hands over whole commits. */
export class Reader {
  connection = CATCHING_UP;
  readonly #link: Link;
  readonly #owner: ReaderOwner;
  readonly #backoff: Backoff;
  #stream: Stream | undefined;
  #cancelPause: Cancel | undefined;
  /** The demotions that the server has been told of. */
  #reported = 0;
  #misses = 0;
  #checking = false;
  #closed = false;

  constructor(link: Link, owner: ReaderOwner) {
    this.#link = link;
    this.#owner = owner;
    this.#backoff = new Backoff(link);
  }

  /** Makes the stream match the subscription, once for all the changes of this tick. */
  refresh(): void {
    if (this.#checking) return;
    this.#checking = true;
    void Promise.resolve().then(() => {
      this.#checking = false;
      const stream = this.#stream;
      // A stream gets to its first commit before it is replaced, or a busy page would never load.
      if (this.#backoff.waiting || (stream && (!stream.current || stream.change))) return;
      if (stream) this.#change(stream);
      else this.reopen();
    });
  }

  reopen(withHashes = false): void {
    this.#stop();
    if (this.#closed) return;
    const subscription = this.#owner.subscription();
    const { client, cursor, scopes } = subscription;
    const after = scopes.some((scope) => scope.layout) ? cursor : undefined;
    const hashed = withHashes || scopes.some(({ layout, query }) => layout && (layout.state || query.stateful));
    // Hashes would bring most rows again for a greater limit. So that comes after, if a change can reach the node.
    const asked = scopes.map(({ layout, asked }) => (!this.#misses && layout?.asked) || asked);
    const parse = eventParser((name, data) => {
      if (this.#stream === stream) this.#receive(stream, name, data);
    });
    const stream: Stream = {
      scopes: new Map(scopes.entries()),
      asked,
      hashed,
      // The result of a rerun is not current again until the stream says so.
      staged: new Map(scopes.flatMap((it) => (it.layout?.state ? [[it, [{ query: 0, state: "refreshing" }]]] : []))),
      current: false,
      ...exchange(this.#link, {
        path: "v1/stream",
        body: this.#body(
          { client, after },
          subscription,
          "queries",
          scopes.map((scope, at) => wanted(scope, asked[at], hashed)),
        ),
        share: this.#link.share,
        // A stream that is still loading would start over, so it is left to run until its token expires.
        renewed: () => stream.current && this.reopen(),
        accepted: () => {
          this.#reported = subscription.demotions;
          if (this.connection.state !== "lost") return;
          this.connection = CATCHING_UP;
          this.#owner.publish();
        },
        text: (chunk) => {
          parse(chunk);
          this.#owner.publish();
        },
        end: (error) => {
          this.#ended(stream, error ?? { code: "network", message: "the stream ended" });
          this.#owner.publish();
        },
      }),
    };
    this.#stream = stream;
  }

  close(): void {
    this.#closed = true;
    this.#stop();
  }

  /** Adds and drops queries where the stream is, so that the others are not checked again. */
  #change(stream: Stream): void {
    const subscription = this.#owner.subscription();
    const { scopes, asked } = stream;
    const numbers = new Map(Array.from(scopes, ([number, scope]) => [scope, number]));
    const kept = new Set(subscription.scopes);
    const drop = [...numbers].flatMap(([scope, number]) => (kept.has(scope) ? [] : number));
    const add = [...kept].filter((scope) => !numbers.has(scope) || asked[numbers.get(scope) as number] !== scope.asked);
    if (!add.length && !drop.length) return;
    // Rows from the disk are at the client's cursor, which the stream may have passed.
    if (!stream.name || this.#misses >= MAX_MISSES || add.some((scope) => scope.layout && !numbers.has(scope))) {
      this.reopen();
      return;
    }

    const queries = add.map((scope) =>
      numbers.has(scope)
        ? splice(scope.asked as string, `{"replaces":${numbers.get(scope)}}`)
        : wanted(scope, scope.asked),
    );
    stream.change = exchange(this.#link, {
      path: "v1/queries",
      body: this.#body({ stream: stream.name, first: asked.length, drop }, subscription, "add", queries),
      share: this.#link.share,
      text: () => {},
      end: (error) => {
        stream.change = undefined;
        if (this.#stream !== stream) return;
        this.#misses = error ? this.#misses + 1 : 0;
        if (error) return this.reopen();
        this.#reported = subscription.demotions;
        this.refresh();
      },
    });
    for (const [number, scope] of scopes) if (!kept.has(scope)) scopes.delete(number);
    for (const scope of add) scopes.set(asked.push(scope.asked) - 1, scope);
  }

  /** A request with these `fields`, and with `queries` under the name `list`. */
  #body(
    fields: Partial<StreamRequest & QueriesRequest>,
    { demotions }: Subscription,
    list: "queries" | "add",
    queries: readonly string[],
  ): string {
    const start = JSON.stringify({ ...fields, corrections: demotions - this.#reported || undefined, [list]: [] });
    return `${start.slice(0, -2)}${queries}]}`;
  }

  /** A node that has restarted asks for hashes. Those of a few rows cost less than that round trip. */
  #holdsLittle(): boolean {
    return this.#owner.subscription().scopes.reduce((sum, { rows }) => sum + rows.size, 0) <= FEW_ROWS;
  }

  #stop(): void {
    this.#backoff.cancel();
    this.#cancelPause?.();
    this.#stream?.cancel();
    this.#stream?.change?.cancel();
    this.#stream = undefined;
  }

  #receive(stream: Stream, name: string, data: string): void {
    if (name === "error") stream.fail(parseError(data, 503));
    if (!["commit", "scope", "rows", "state", "presence"].includes(name)) return;
    const event = parseObject(data);
    if (!event) stream.fail({ code: "network", message: "the stream is not well formed" });
    else if (name === "commit") this.#commit(stream, event as CommitEvent);
    else if (name === "presence") this.#owner.heard(event, stream.scopes);
    else stage(stream, event as QueryEvent);
  }

  #commit(stream: Stream, commit: CommitEvent): void {
    const { staged, current } = stream;
    const recovered = this.connection.state !== "live" || (stream.hashed && !current);
    stream.staged = new Map();
    stream.current = true;
    stream.name ??= commit.stream;
    if (recovered) this.connection = { state: "live" };
    this.#backoff.succeeded();
    this.#owner.commit(staged, commit);
    if (recovered) this.#owner.recovered();
    if (!current) this.refresh();
  }

  #ended(stream: Stream, error: ServerError): void {
    this.#stop();
    const { query, settled: _, ...failure } = error;
    // When the request as a whole is too much, the newest query is the one that made it so.
    const culprit =
      query === undefined
        ? [...stream.scopes.values()].findLast(({ layout, asked }) => !layout || layout.asked !== asked)
        : stream.scopes.get(query);
    if (error.code === "cursor_expired" && !stream.hashed) {
      this.reopen(true);
    } else if (error.code === "not_found" && stream.current) {
      this.#cancelPause = this.#link.host.after(UNMATCHED_PAUSE_MS, () => this.reopen());
    } else if ((culprit || (query as number) < stream.asked.length) && isRejection(error)) {
      // A query that has been dropped since is no loss.
      if (culprit) this.#owner.refuse(culprit, failure);
      this.reopen();
    } else if (this.#backoff.retry(error, () => this.reopen(this.#holdsLittle()))) {
      const lost = { state: "lost", failure } as const;
      // A retry that fails in the same way is no news to subscribers.
      if (!identical(this.connection, lost)) this.connection = lost;
      this.#owner.lost(failure);
    }
  }
}

function stage({ scopes, asked, staged }: Stream, event: QueryEvent): void {
  const scope = scopes.get(event.query);
  if (!scope) return;
  if ("put" in event && event.put) shareRepeats(event.put as Cell[][]);
  const events = staged.get(scope) ?? (scope.hint ? asEvents(scope.hint) : []);
  events.push("tag" in event && scope.asked ? { ...event, asked: asked[event.query] } : event);
  staged.set(scope, events);
}

/** A scope's rows tend to repeat a value, such as their parent's key. One copy of it costs less to keep. */
function shareRepeats(rows: Cell[][]): void {
  for (let row = 1; row < rows.length; row++) {
    const above = rows[row - 1] as Cell[];
    const cells = rows[row] as Cell[];
    for (let at = 0; at < cells.length; at++) if (cells[at] === above[at]) cells[at] = above[at] as Cell;
  }
}

function wanted(scope: Scope, asked: Scope["asked"], hashed?: boolean): string {
  const { layout, hint, call } = scope;
  const held = hint ?? scope;
  if (!held.layout) return asked ?? call.json;
  // Without a tag the server reads the rows, and sends those that the hashes lack.
  const tag = layout?.asked === asked ? layout?.tag : undefined;
  const hashes = hashed || !tag ? digest(confirmedCells(held), held.layout.key) : undefined;
  return splice(asked ?? call.json, JSON.stringify({ tag, hashes } satisfies Partial<QueryRequest>));
}
