import type { Client, DeadLetter, LiveQuery, Options, WriteList } from "./api.js";
import { Backoff } from "./backoff.js";
import { bind, checkSize, plan } from "./call.js";
import { Credentials, tokenFailure } from "./credentials.js";
import type { Host } from "./host.js";
import type { Draft } from "./outbox.js";
import { Publisher } from "./publisher.js";
import { describe } from "./queue.js";
import type { Mutation, Query, Row, Schema } from "./schema.js";
import { Session } from "./session.js";
import type { Failure } from "./states.js";
import { Watches } from "./watches.js";

type Functions<Result> = Readonly<Record<string, (args?: unknown) => Result>>;

/** The object that the app holds. It outlives sessions, which come and go with the token's user. */
export function createClient(
  schema: Schema,
  options: Options,
  host: Host,
): Client<Functions<LiveQuery<Row>>, Functions<void>> {
  const credentials = new Credentials(options.token);
  const publisher = new Publisher(host.report);
  const backoff = new Backoff(host);
  let session: Session | undefined;
  let closed = false;
  /** Why there is no session. */
  let failure: Failure | undefined;
  /** Writes made before the token said whose they are. */
  const drafts: Draft[] = [];
  let draftList: WriteList | undefined;

  const watches = new Watches(host, {
    want: (call, query) => session?.want(call, query),
    release(call) {
      session?.release(call);
      publish();
    },
    result: (call) => session?.result(call) ?? (failure ? { state: "failure", failure } : { state: "loading" }),
  });

  function publish(): void {
    publisher.publish();
  }

  function deadLetter(letter: DeadLetter): void {
    publisher.later(() => (options.onDeadLetter ?? host.report)(letter));
  }

  async function signIn(): Promise<void> {
    const identity = credentials.get();
    let problem: (error: unknown) => Failure = tokenFailure;
    try {
      const { user } = await identity;
      problem = (error) => ({ code: "storage", message: String(error) });
      const store = await host.storage.open(user);
      if (closed) return;
      start(new Session(schema, { host, credentials, user, onOtherUser }, store, { deadLetter, publish }));
    } catch (error) {
      if (closed) return;
      credentials.forget(identity);
      const found = problem(error);
      if (backoff.retry(found, signIn)) failure = found;
    }
    publish();
  }

  function start(next: Session): void {
    session = next;
    failure = undefined;
    backoff.succeeded();
    for (const { call, query } of watches.all()) next.want(call, query);
    // A stored scope that nobody asks for lingers, then goes.
    for (const { call, query } of next.scopes()) watches.retain(call, query)();
    for (const draft of drafts) next.outbox.add(draft);
    if (drafts.length) next.reader.refresh();
    clearDrafts();
  }

  function onOtherUser(): void {
    session?.close();
    session = undefined;
    void signIn();
    publish();
  }

  function clearDrafts(): void {
    drafts.length = 0;
    draftList = undefined;
  }

  function now(): string {
    return new Date(host.now()).toISOString().replace("Z", "000Z");
  }

  function assertOpen(): void {
    if (closed) throw new Error("the client is closed");
  }

  function query(name: string, definition: Query, args: unknown): LiveQuery<Row> {
    const call = bind(name, definition.params, args);
    const retain = () => {
      assertOpen();
      return watches.retain(call, definition);
    };
    return publisher.readable(() => watches.get(call), retain);
  }

  function mutate(name: string, mutation: Mutation, args: unknown): void {
    assertOpen();
    const draft = { ...bind(name, mutation.params, args), kind: mutation.kind, now: now() };
    const ops = plan(name, mutation, { args: draft.args, now: draft.now, user: session?.user ?? null });
    checkSize(draft, ops);
    if (session) session.outbox.add(draft, ops);
    else drafts.push(draft);
    draftList = undefined;
    wrote();
  }

  /** Only the stream settles a write, so one must be open even if no query is. */
  function wrote(): void {
    session?.reader.refresh();
    publish();
  }

  function writeList(): WriteList {
    if (session) return session.outbox.list();
    draftList ??= { queued: drafts.map((draft, at) => describe({ ...draft, id: at + 1 })), failed: [], dead: [] };
    return draftList;
  }

  function close(): void {
    if (closed) return;
    closed = true;
    const message = "the client was closed before this write was confirmed, so it may not have applied";
    for (const write of writeList().queued) deadLetter({ ...write, failure: { code: "closed", message } });
    for (const part of [session, watches, publisher]) part?.close();
    backoff.cancel();
    session = undefined;
    clearDrafts();
    publish();
  }

  void signIn();
  return {
    query: functions(schema.queries, query),
    mutate: functions(schema.mutations, mutate),
    writes: {
      ...publisher.readable(writeList),
      retry(id) {
        session?.outbox.retry(id, now());
        wrote();
      },
      dismiss(id) {
        session?.outbox.dismiss(id);
        publish();
      },
    },
    close,
  };
}

function functions<Definition, Result>(
  definitions: Readonly<Record<string, Definition>>,
  run: (name: string, definition: Definition, args: unknown) => Result,
): Functions<Result> {
  return Object.fromEntries(
    Object.entries(definitions).map(([name, definition]) => [name, (args?: unknown) => run(name, definition, args)]),
  );
}
