import { Backoff } from "./backoff.js";
import { bind, checkSize, plan } from "./call.js";
import { Credentials, tokenFailure } from "./credentials.js";
import { CLOSED, OFFLINE } from "./outbox.js";
import { Publisher } from "./publisher.js";
import { describe } from "./queue.js";
import { Session } from "./session.js";
import { CallFailed } from "./states.js";
import { Watches } from "./watches.js";
/** The object that the app holds. It outlives sessions, which come and go with the token's user. */
export function createClient(schema, options, host) {
    const credentials = new Credentials(options);
    const { share } = options;
    const publisher = new Publisher(host.report);
    const backoff = new Backoff(host);
    let session;
    let closed = false;
    /** The last user that a token named. */
    let lastUser;
    /** Resolves when no store is being opened, and every session that has ended has let go of its own. */
    let idle = Promise.resolve();
    /** Why there is no session. */
    let failure;
    /** Writes made before the token said whose they are. */
    const drafts = [];
    let draftList;
    const core = { host, credentials, closers: new Set(), assertSignedIn, write };
    const watches = new Watches(host, {
        want: (call) => session?.role.want(call),
        release(call) {
            session?.role.release(call);
            publish();
        },
        result: (call) => session?.result(call) ?? (failure ? { state: "failure", failure } : { state: "loading" }),
        isIrreplaceable: () => session?.durable === true && session.role.connection.state !== "live",
    });
    function publish() {
        publisher.publish();
    }
    function deadLetter(letter) {
        publisher.later(() => (options.onDeadLetter ?? host.report)(letter));
    }
    async function signIn() {
        const identity = credentials.get();
        let problem = tokenFailure;
        try {
            const { user, claims } = await identity;
            if (closed)
                return;
            lastUser = user;
            problem = (error) => ({ code: "storage", message: String(error) });
            const opening = host.storage.open(user, share, claims);
            awaitAtClose(opening.then((store) => (closed ? store.close() : undefined)));
            const store = await opening;
            if (closed)
                return;
            const owner = {
                deadLetter,
                publish,
                wanted: () => watches.calls(),
                retain: (call) => watches.retain(call),
            };
            start(new Session(schema, { host, credentials, user, share, onOtherUser }, store, owner));
        }
        catch (error) {
            if (closed)
                return;
            credentials.forget(identity);
            const found = problem(error);
            if (backoff.retry(found, signIn))
                failure = found;
            if (failure?.code === "storage")
                abandonDrafts(failure, () => true);
            else if (failure)
                abandonDrafts(OFFLINE, (draft) => draft.perishable);
        }
        publish();
    }
    function start(next) {
        session = next;
        failure = undefined;
        backoff.succeeded();
        for (const call of watches.calls())
            next.role.want(call);
        // A stored scope that nobody asks for lingers, then goes.
        for (const { call } of next.holdings.views())
            watches.retain(call)();
        for (const draft of drafts)
            next.write(draft);
        drafts.length = 0;
        draftList = undefined;
    }
    function awaitAtClose(work) {
        idle = Promise.allSettled([idle, work]);
    }
    function onOtherUser() {
        awaitAtClose(session?.close());
        session = undefined;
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
        return publisher.readable(() => watches.get(call), retain);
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
        const { kind, contract, onlineOnly: perishable } = mutation;
        const draft = { ...call, kind, contract, now: now(), perishable, waiter };
        const ops = plan(call.name, mutation, { args: call.args, now: draft.now, user: session?.user ?? null });
        checkSize(call, ops);
        if (draft.perishable && isOffline())
            throw new CallFailed(OFFLINE);
        if (session)
            session.write(draft, ops);
        else
            drafts.push(draft);
        draftList = undefined;
        publisher.publishWrite();
    }
    function isOffline() {
        return session ? session.role.connection.state === "lost" : failure !== undefined;
    }
    /** Ends the drafts that `ends` picks. */
    function abandonDrafts(failure, ends) {
        for (const [at, draft] of drafts.splice(0).entries()) {
            if (!ends(draft))
                drafts.push(draft);
            else if (draft.waiter)
                draft.waiter(failure);
            else
                deadLetter({ ...describe({ ...draft, id: at + 1 }), failure });
        }
        draftList = undefined;
    }
    function writeList() {
        if (session)
            return session.role.list();
        draftList ??= {
            queued: drafts.map((draft, at) => describe({ ...draft, id: at + 1 })),
            failed: [],
            dead: [],
        };
        return draftList;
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
        abandonDrafts(CLOSED, () => true);
        for (const write of session?.role.queued() ?? []) {
            if (!write.waiter && (wipe || !session?.durable))
                deadLetter({ ...describe(write), failure: CLOSED });
        }
        awaitAtClose(session?.close());
        for (const part of [watches, publisher])
            part.close();
        for (const closer of core.closers)
            closer();
        backoff.cancel();
        session = undefined;
        publish();
    }
    void signIn();
    return {
        query: mapValues(schema.queries, (definition, name) => (args) => query(name, definition, args)),
        mutate: mapValues(schema.mutations, (mutation, name) => (args) => mutate(name, mutation, args)),
        fetch: mapValues(schema.fetches, (fetch, name) => (args) => fetch(core, name, args)),
        table: mapValues(schema.patches, (patch) => patch.open(core)),
        writes: {
            ...publisher.readable(writeList),
            retry(id) {
                session?.retry(id, now());
                publisher.publishWrite();
            },
            dismiss(id) {
                session?.role.dismiss(id);
                publish();
            },
        },
        close,
    };
}
function mapValues(from, make) {
    return Object.fromEntries(Object.entries(from).map(([name, value]) => [name, make(value, name)]));
}
