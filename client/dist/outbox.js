import { bind, plan } from "./call.js";
import { CONTRACT_CHANGED } from "./protocol.js";
import { describe, Queue } from "./queue.js";
import { hex } from "./text.js";
import { Writer } from "./writer.js";
export const CLOSED = {
    code: "closed",
    message: "the client was closed before this write was confirmed, so it may not have applied",
};
export const OFFLINE = { code: "offline", message: "this write needs a connection, and there is none" };
/** Takes each of a user's writes from the call to its end: settled, failed or dead. */
export class Outbox {
    queue;
    #writer;
    #schema;
    #link;
    #store;
    #replica;
    #owner;
    /** After an outage or a reload, the stream says what has applied before anything is sent. */
    #held;
    #resigned = false;
    #listed;
    constructor(schema, link, store, replica, owner) {
        this.#schema = schema;
        this.#link = link;
        this.#store = store;
        this.#replica = replica;
        this.#owner = owner;
        this.queue = new Queue(store, this.#newName(), {
            revive: (saved) => planned(schema, link.user, saved),
            changed: owner.changed,
            stored: () => {
                if (!this.#resigned)
                    this.#abandon(this.queue.takeGivenUp(), OFFLINE);
                this.#writer.send();
                if (store.durable)
                    owner.publish();
            },
            unstorable: (writes, message) => this.#resigned || this.#abandon(writes, { code: "storage", message }),
        });
        this.#writer = new Writer(link, this.queue, {
            isConnected: owner.isConnected,
            isHeld: () => this.#held,
            rejected: (write, failure) => this.#abandon([write], failure),
            diverged: (settled) => this.restart(settled),
        });
        this.#held = this.queue.queued.length > 0;
    }
    /** Shows the stored writes, and from now on those of queues that have lost their tabs. */
    restore(inRows) {
        const replica = this.#replica;
        this.show(inRows);
        this.#store.onOrphan((orphan) => {
            for (const write of this.queue.adopt(orphan))
                replica.add(write);
            this.turn();
            this.#owner.publish();
        });
    }
    /** Predicts anew every write whose effects are not in the rows. */
    show(inRows) {
        const replica = this.#replica;
        replica.clearPredictions();
        for (const write of this.queue.parked.values())
            if (write.kind !== "lost")
                replica.add(write);
        for (const write of this.queue.queued.slice(countFolded(inRows, this.queue)))
            replica.add(write);
    }
    add(draft, ops) {
        this.#replica.add(this.queue.push(ops ? { ...draft, ops } : planned(this.#schema, this.#link.user, draft)));
    }
    /** Whether the server's count of this client's writes is one that this client cannot have caused. */
    diverges({ settled }) {
        const { queue } = this;
        return settled !== undefined && settled !== queue.settled && !queue.numbered(settled);
    }
    /** Takes out the writes that `commit` decides. The caller drops their predictions as it folds the rows. */
    settle({ settled = this.queue.settled, refusals = [], results = [], }) {
        const first = this.queue.settled + 1;
        const writes = this.queue.settle(settled);
        for (const { n, sqlstate, message, constraint } of refusals) {
            const write = writes[n - first];
            const code = sqlstate === CONTRACT_CHANGED ? "contract_changed" : "refused";
            if (write && !write.failure)
                this.#fail(write, { code, message, sqlstate, ...(constraint && { constraint }) });
        }
        for (const [at, write] of writes.entries()) {
            if (write.failure)
                continue;
            const rows = (write.kind === "server" && results.find(({ n }) => n === first + at)?.rows) || [];
            this.#owner.ended(write, rows);
            write.waiter?.(rows);
        }
        return [writes.filter((write) => !write.failure), writes.filter((write) => write.failure)];
    }
    /** Writes numbered above the server's count have not applied, so they are safe to send under a new name. */
    restart(serverSettled) {
        const { queue } = this;
        const ahead = serverSettled - queue.settled;
        const inDoubt = queue.queued.filter((_, at) => at < ahead && queue.numbered(queue.settled + at + 1));
        if (ahead < 0)
            this.#owner.deadLetter(queue.recordLoss(-ahead));
        queue.restart(this.#newName());
        this.#renamed();
        const message = "another write was sent under this one's number, so it may not have applied";
        this.#abandon(inDoubt, { code: "number_reused", message });
        this.#owner.publish();
    }
    /** Goes on to the writes of another tab, once none is left before them. */
    turn() {
        if (!this.queue.turn())
            return;
        this.#held = true;
        this.#renamed();
    }
    /** The stream has said what has applied, or it cannot although the server can be reached. */
    release() {
        if (!this.#held)
            return;
        this.#held = false;
        this.#writer.send();
    }
    /** Sends nothing more until `release`. */
    hold() {
        this.#held = true;
    }
    /** Sends what the server may not have. */
    resume() {
        this.#writer.rewind();
    }
    /** Ends the writes that may not wait for a connection. */
    disconnected() {
        const writes = this.queue.queued.filter((write) => write.perishable);
        // Another tab may have taken over, and sent them.
        if (this.#store.tabs)
            this.queue.giveUp(writes);
        else
            this.#abandon(writes, OFFLINE);
        this.#writer.send();
    }
    dismiss(id) {
        const write = this.queue.parked.get(id);
        if (write)
            this.queue.forget(id);
        if (!write || write.kind === "lost")
            return undefined;
        this.#replica.revise([write]);
        return write;
    }
    list() {
        const { version, views, parked, stored } = this.queue;
        if (this.#listed?.version !== version || this.#listed.list.stored !== stored) {
            const list = {
                queued: views.slice(),
                ...(stored !== undefined && { stored }),
                ...endedLists([...parked.values()]),
            };
            this.#listed = { version, list };
        }
        return this.#listed.list;
    }
    /** Sends nothing more, and leaves the writes that it cannot store to the caller. */
    resign() {
        this.#resigned = true;
        this.#writer.close();
    }
    close() {
        this.#writer.close();
        for (const write of this.queue.queued)
            write.waiter?.(CLOSED);
    }
    #renamed() {
        this.#writer.reset();
        this.#owner.renamed();
    }
    #newName() {
        return hex(this.#link.host.randomBytes(16));
    }
    #fail(write, failure) {
        const isToldElsewhere = this.#owner.ended(write, failure);
        if (write.waiter || (write.awaited && isToldElsewhere)) {
            // The promise tells of it, so there is nothing to retry or dismiss.
            write.failure = failure;
            write.waiter?.(failure);
            return;
        }
        this.queue.park(write, failure);
        if (!isFailed(write) && !isToldElsewhere)
            this.#owner.deadLetter(letter(write));
    }
    #abandon(writes, failure) {
        if (!writes.length)
            return;
        this.queue.withdraw(writes);
        for (const write of writes)
            this.#fail(write, failure);
        this.#replica.revise([], writes);
        this.turn();
        this.#owner.publish();
    }
}
/** A write that cannot be predicted is still sent, so that the server decides it visibly. */
export function planned(schema, user, write) {
    const { name, args, now, steps } = write;
    if (steps)
        return { ...write, ops: schema.opsOf?.(steps) ?? [] };
    const mutation = schema.mutations[name] ?? Object.values(schema.patches).find((it) => it.name === name);
    const contract = typeof mutation?.contract === "function" ? mutation.contract(args) : mutation?.contract;
    const isKnown = contract === write.contract || mutation?.supports?.includes(write.contract);
    if (!mutation || !isKnown)
        return { ...write, ops: [] };
    const kind = "kind" in mutation && !write.failure ? mutation.kind : write.kind;
    try {
        // The parameters of a supported contract may have other types, or be fewer.
        const bound = contract !== write.contract && "params" in mutation ? bind(name, mutation.params, args).args : args;
        return { ...write, kind, ops: plan(name, mutation, { args: bound, now, user }) };
    }
    catch {
        return { ...write, kind, ops: [] };
    }
}
/** Rows are saved apart from the queue, and may already hold the effects of this many of its writes. A server's may hold any. */
export function countFolded(inRows, { client, settled }) {
    return inRows?.client === client || inRows?.client === "" ? Math.max(0, inRows.settled - settled) : 0;
}
export function endedLists(ended) {
    return {
        failed: ended.filter(isFailed).map(letter),
        dead: ended.filter((write) => !isFailed(write)).map(letter),
    };
}
export function letter(write) {
    return write.kind === "lost" ? write : { ...describe(write), failure: write.failure };
}
/** A request is expected to be refused now and then. Any other bad end is a dead letter. */
export function isFailed({ kind, failure }) {
    return kind === "request" && failure?.code === "refused";
}
