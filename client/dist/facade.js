import { Backoff } from "./backoff.js";
import { bind, checkSize, plan } from "./call.js";
import { Credentials, tokenFailure } from "./credentials.js";
import { Drafts } from "./drafts.js";
import { Holdings } from "./holdings.js";
import { CLOSED, OFFLINE } from "./outbox.js";
import { isOutdated } from "./protocol.js";
import { Publisher } from "./publisher.js";
import { describe } from "./queue.js";
import { CATCHING_UP } from "./reader.js";
import { CallFailed } from "./states.js";
import { hex } from "./text.js";
import { identical } from "./type.js";
import { Watches } from "./watches.js";
/** By the object that the app holds. */
export const insides = new WeakMap();
/** The object that the app holds. It outlives sessions, which come and go with the token's user. */
export function facade(schema, options, host, posture) {
    const credentials = new Credentials(options);
    const { share, retry, onDeadLetter } = options;
    if (options.token && typeof onDeadLetter !== "function") {
        throw new TypeError("connect: onDeadLetter must be a function, which tells the user of a write that did not apply");
    }
    const publisher = new Publisher(host.report);
    const backoff = new Backoff({ host, retry });
    const observers = new Set();
    const calls = new WeakMap();
    /** Begins the `ref` of each write made here. */
    const author = hex(host.randomBytes(10));
    let made = 0;
    let session;
    let closed = false;
    /** The last user that a token named. */
    let lastUser;
    /** Resolves when no store is being opened, and every session that has ended has let go of its own. */
    let idle = Promise.resolve();
    /** Why there is no session. */
    let failure;
    let status;
    /** The server has refused something because this code is older than the database. */
    let reload = false;
    const snapshot = options.snapshot;
    /** The rows to show until there is a session. */
    let early = new Holdings(schema, snapshot?.user ?? null, snapshot);
    const drafts = new Drafts(() => early.replica, deadLetter);
    const watches = new Watches(host, {
        want: (call) => (session ? session.role.want(call) : early.want(call)),
        release(call) {
            (session?.role ?? early).release(call);
            publish();
        },
        result: (call) => holdings().result(call, connection()),
        prepare: (call) => holdings().prepare(call),
        isIrreplaceable: () => session?.store.durable === true && session.role.connection.state !== "live",
    });
    const inside = {
        ...{ host, credentials, retry, publisher, watches, observers, calls, assertOpen, assertSignedIn, write },
        closers: new Set(),
        session: () => session,
        predicted: (table, id) => holdings().replica.predicted(table, id),
        scopes: (table) => holdings().replica.scopesOf(table),
    };
    function holdings() {
        return session?.holdings ?? early;
    }
    function publish() {
        publisher.publish();
    }
    function deadLetter(letter) {
        publisher.later(() => onDeadLetter?.(letter));
    }
    function ended(write, outcome) {
        if (!write.ref.startsWith(author))
            return;
        reload ||= "code" in outcome && isOutdated(outcome);
        for (const observer of observers)
            observer.ended?.(write, outcome);
    }
    function lostAccess() {
        for (const observer of observers)
            observer.lostAccess?.();
    }
    const heard = (event, scopes) => {
        for (const observer of observers)
            observer.heard?.(event, scopes);
    };
    function connection() {
        return session?.role.connection ?? (failure ? { state: "lost", failure } : CATCHING_UP);
    }
    function currentStatus() {
        const now = connection();
        const lost = now.state === "lost" ? now.failure : undefined;
        reload ||= [...holdings().refused.values()].some(isOutdated);
        const next = {
            connection: now.state === "catching_up" ? "connecting" : now.state,
            ...(lost && { failure: lost }),
            reload: reload || (!!lost && isOutdated(lost)),
        };
        if (!identical(status, next))
            status = next;
        return status;
    }
    async function signIn() {
        const identity = credentials.get();
        let problem = tokenFailure;
        try {
            const { user, claims } = await identity;
            if (closed)
                return;
            lastUser = user;
            if (early.user !== user)
                early = new Holdings(schema, user);
            problem = (error) => ({ code: "storage", message: String(error) });
            const opening = host.storage.open(user, share, claims);
            awaitAtClose(opening.then((store) => (closed ? store.close() : undefined)));
            const store = await opening;
            if (closed)
                return;
            early.attach(store, { report: host.report, lostAccess });
            const link = { host, credentials, retry, user, share, onOtherUser };
            const retain = (call) => watches.retain(call);
            const owner = { deadLetter, ended, heard, publish, retain, wanted: () => watches.calls() };
            start(posture.session({ schema, link, store, holdings: early, owner }));
        }
        catch (error) {
            if (closed)
                return;
            credentials.forget(identity);
            const found = problem(error);
            if (backoff.retry(found, signIn))
                failure = found;
            if (failure?.code === "storage")
                drafts.abandon(failure, () => true);
            else if (failure)
                drafts.abandon(OFFLINE, (draft) => draft.perishable);
        }
        publish();
    }
    function start(next) {
        session = next;
        early = new Holdings(schema, null);
        failure = undefined;
        backoff.succeeded();
        for (const call of watches.calls())
            next.role.want(call);
        for (const observer of observers)
            observer.started?.(next);
        // A stored scope that nobody asks for lingers, then goes.
        for (const { call } of next.holdings.views())
            watches.retain(call)();
        for (const draft of drafts.take())
            next.write(draft);
    }
    function awaitAtClose(work) {
        idle = Promise.allSettled([idle, work]);
    }
    function onOtherUser() {
        awaitAtClose(session?.close());
        session = undefined;
        for (const observer of observers)
            observer.stopped?.();
        void signIn();
        publish();
    }
    function now() {
        return new Date(host.now()).toISOString().replace("Z", "000Z");
    }
    function assertOpen() {
        if (closed)
            throw new CallFailed({ code: "closed", message: "the client is closed" });
    }
    function query(name, definition, args) {
        const call = bind(name, definition.params, args);
        const retain = () => {
            assertOpen();
            return watches.retain(call);
        };
        const readable = publisher.readable(() => watches.get(call), retain);
        calls.set(readable, call);
        // A framework reads what the server rendered before it subscribes.
        if (!closed && holdings().isPainted(call))
            retain()();
        return readable;
    }
    function assertSignedIn() {
        assertOpen();
        if (!options.token)
            throw new CallFailed({ code: "guest", message: "a guest can only read live queries" });
    }
    function mutate(name, mutation, args) {
        const start = (waiter) => write(bind(name, mutation.params, args), mutation, waiter);
        return mutation.promise ? mutation.promise(start) : start();
    }
    function write(call, mutation, waiter) {
        assertSignedIn();
        if (failure?.code === "storage")
            throw new CallFailed(failure);
        const { contract, onlineOnly: perishable = posture.onlineOnly } = mutation;
        const inputs = { args: call.args, now: now(), user: holdings().user };
        const ops = plan(call.name, mutation, inputs);
        checkSize(call, ops);
        let { kind } = mutation;
        for (const { advise } of new Set(ops.map(({ table }) => table))) {
            kind = advise?.(inside, call.name, ops, mutation) ?? kind;
        }
        if (perishable && connection().state === "lost")
            throw new CallFailed(OFFLINE);
        const draft = { ...call, ref: author + ++made, kind, contract, now: inputs.now, perishable, waiter };
        for (const observer of observers)
            observer.made?.(draft, ops, mutation);
        if (session)
            session.write(draft, ops);
        else
            drafts.add(draft, ops);
        publisher.publishWrite();
    }
    function again(id) {
        const write = session?.role.dismiss(id);
        if (write) {
            const { name, args, json, ref, kind, contract, steps } = write;
            const perishable = schema.mutations[name]?.onlineOnly ?? posture.onlineOnly;
            session?.write({ name, args, json, ref, kind, contract, steps, now: now(), perishable });
        }
        publisher.publishWrite();
    }
    async function close({ wipe = false } = {}) {
        if (!closed)
            stop(wipe);
        await idle;
        if (wipe)
            await host.storage.wipe(lastUser === undefined ? (await credentials.get()).user : lastUser);
    }
    function stop(wipe) {
        closed = true;
        drafts.abandon(CLOSED, () => true);
        for (const write of session?.role.queued() ?? []) {
            if (!write.waiter && (wipe || !session?.store.durable))
                deadLetter({ ...describe(write), failure: CLOSED });
        }
        awaitAtClose(session?.close());
        for (const part of [watches, publisher])
            part.close();
        for (const closer of inside.closers)
            awaitAtClose(closer());
        backoff.cancel();
        session = undefined;
        publish();
    }
    const api = {
        query: mapValues(schema.queries, (definition, name) => (args) => query(name, definition, args)),
        mutate: mapValues(schema.mutations, (mutation, name) => (args) => mutate(name, mutation, args)),
        fetch: mapValues(schema.fetches, (fetch, name) => (args) => fetch(inside, name, args)),
        table: mapValues(schema.patches, (patch) => patch.open(inside)),
        writes: {
            ...publisher.readable(() => (session?.role ?? drafts).list()),
            retry: again,
            dismiss(id) {
                session?.role.dismiss(id);
                publish();
            },
        },
        status: publisher.readable(currentStatus),
        close,
    };
    Object.assign(api, mapValues(schema.parts ?? {}, (part) => part(inside, api)));
    insides.set(api, inside);
    void signIn();
    return { api, inside };
}
function mapValues(from, make) {
    return Object.fromEntries(Object.entries(from).map(([name, value]) => [name, make(value, name)]));
}
