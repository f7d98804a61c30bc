/** One user's writes, and how much of that is stored. A write's number is its place after the last settled one. */
export class Queue {
    client;
    /** The last write that the stream has settled. */
    settled;
    queued = [];
    /** `queued` as the app sees it, kept in step so that a long queue is cheap to publish. */
    views = [];
    /** What failed, until it is retried or dismissed. */
    parked = new Map();
    /** Rises with every change. */
    version = 0;
    #store;
    #owner;
    #unsaved = new Map();
    #lastId = 0;
    #saved;
    /** The version in which writes last changed numbers. */
    #renumbered = 0;
    #saving = false;
    constructor(store, newClient, revive, owner) {
        const { client = newClient, settled = 0, records = [] } = store.queue ?? {};
        this.#store = store;
        this.#owner = owner;
        this.client = client;
        this.settled = settled;
        for (const record of [...records].sort((a, b) => a.id - b.id)) {
            if (record.failure)
                this.parked.set(record.id, record.kind === "lost" ? record : revive(record));
            else
                this.queued.push(revive(record));
            this.#lastId = record.id;
        }
        this.views = this.queued.map(describe);
        this.#saved = { version: 0, lastId: this.#lastId, settled };
    }
    /** The server forgets refusals up to this number, so it may not run ahead of storage. */
    get acknowledged() {
        return this.#saved.settled;
    }
    /** The write with this number, if it is safe to send. */
    sendable(number) {
        const write = this.queued[number - this.settled - 1];
        return write && write.id <= this.#saved.lastId && this.#renumbered <= this.#saved.version ? write : undefined;
    }
    push(draft) {
        const write = { ...draft, id: ++this.#lastId };
        this.queued.push(write);
        this.views.push(describe(write));
        this.#put(write);
        return write;
    }
    /** Takes out the writes up to this number. */
    settle(number) {
        const writes = this.queued.splice(0, number - this.settled);
        this.views.splice(0, writes.length);
        this.settled += writes.length;
        for (const { id } of writes)
            this.#change(id);
        return writes;
    }
    /** Takes out writes that the server has not applied. Those behind them move up. */
    withdraw(writes) {
        const gone = new Set(writes);
        this.queued = this.queued.filter((write) => !gone.has(write));
        this.views = this.queued.map(describe);
        for (const { id } of writes)
            this.#change(id);
        this.#renumbered = this.#changed();
    }
    /** Numbers the queue from one again, under a name that the server has never seen. */
    restart(client) {
        this.client = client;
        this.settled = 0;
        this.#renumbered = this.#changed();
    }
    park(write, failure) {
        write.failure = { ...failure, write: write.id };
        this.parked.set(write.id, write);
        this.#put(write);
    }
    recordLoss(count) {
        const id = ++this.#lastId;
        const message = `the database no longer has the last ${count} of the writes that it had confirmed`;
        const loss = { id, kind: "lost", count, failure: { code: "writes_lost", message, write: id } };
        this.parked.set(id, loss);
        this.#change(id, loss);
        return loss;
    }
    forget(id) {
        this.parked.delete(id);
        this.#change(id);
    }
    #put({ ops: _, perishable: _p, waiter: _w, ...saved }) {
        this.#change(saved.id, saved);
    }
    #change(id, record) {
        this.#unsaved.set(id, record);
        this.#changed();
    }
    #changed() {
        if (!this.#saving)
            void this.#save();
        return ++this.version;
    }
    async #save() {
        this.#saving = true;
        // The writes of one tick share one save, and so one request.
        await undefined;
        while (this.#saved.version < this.version) {
            const { client, settled, version } = this;
            const lastId = this.#lastId;
            const changes = [...this.#unsaved];
            const records = changes.flatMap(([, record]) => record ?? []);
            const removed = changes.flatMap(([id, record]) => (record ? [] : id));
            this.#unsaved.clear();
            try {
                await this.#store.saveQueue({ client, settled, records }, removed);
            }
            catch (error) {
                // The next change tries these again.
                for (const [id, record] of changes)
                    if (!this.#unsaved.has(id))
                        this.#unsaved.set(id, record);
                this.#owner.unstorable(this.queued.filter(({ id }) => id > this.#saved.lastId), String(error));
                break;
            }
            this.#saved = { version, lastId, settled };
            this.#owner.stored();
        }
        this.#saving = false;
    }
}
export function describe({ id, name, kind, args }) {
    return { id, name, kind, args };
}
