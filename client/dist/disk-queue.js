import { within } from "./database.js";
import { asOrphan, deleteLane, listLanes, readLane } from "./lanes.js";
/** Waiting for another lane's lock would keep that lane's new tabs from getting it, so it is tried now and then. */
const ORPHAN_POLL_MS = 5000;
/** A lane in IndexedDB, as its leader has it for one term. */
export class DiskQueue {
    term;
    #database;
    #lane;
    #owner;
    /** What the lane holds, to be written again if the browser clears it. */
    #numbering;
    #records = new Map();
    #onDisk = true;
    /** What has been read, and waits for `onSubmitted` and `onOrphan`. */
    #submitted;
    #orphans = [];
    #take;
    /** The submitted writes and the lanes that the next save replaces. */
    #taken = new Set();
    #adopted = new Set();
    #laneLocks = new Map();
    #saving = Promise.resolve();
    #poll;
    #onDeposed;
    #isDeposed = false;
    #stopped = false;
    constructor(database, name, { queue, submitted, term }, owner) {
        this.term = term;
        this.#database = database;
        this.#lane = name;
        this.#owner = owner;
        this.#submitted = submitted;
        this.#numbering = queue && { client: queue.client, settled: queue.settled };
        for (const record of queue?.records ?? [])
            this.#records.set(record.id, record);
    }
    /** Reads the lanes that no tab is using. */
    async findOrphans() {
        for (const lane of await listLanes(this.#database)) {
            const release = lane !== this.#lane && !this.#stopped && (await this.#owner.takeLane(lane));
            if (!release)
                continue;
            try {
                this.#orphans.push([lane, asOrphan(await readLane(this.#database, lane))]);
                if (!this.#stopped)
                    this.#laneLocks.set(lane, release);
            }
            finally {
                if (!this.#laneLocks.has(lane))
                    release();
            }
        }
    }
    onOrphan(adopt) {
        for (const [lane, queue] of this.#orphans.splice(0)) {
            if (this.#stopped)
                return;
            this.#adopted.add(lane);
            adopt(queue);
        }
        if (this.#stopped || this.#database.closed)
            return;
        this.#poll = setTimeout(async () => {
            await this.findOrphans().catch(this.#failed);
            this.onOrphan(adopt);
        }, ORPHAN_POLL_MS);
    }
    onSubmitted(take) {
        this.#take = take;
        this.#handOver(this.#submitted);
        this.#submitted = [];
    }
    collect() {
        this.#inTurn(async () => {
            const read = (...[, , inbox]) => inbox.getAll(within(this.#lane));
            this.#handOver((await this.#database.transact("readonly", read)).result);
        }).catch(this.#failed);
    }
    onDeposed(run) {
        this.#onDeposed = run;
        if (this.#isDeposed)
            run();
    }
    depose() {
        this.#isDeposed = true;
        this.#onDeposed?.();
    }
    /** No tab can take over from a database that cannot be read. */
    isCurrent() {
        const fenced = this.#database.transact("readonly", (...[, , , fences]) => fences.count(this.#fence));
        return fenced.then(({ result }) => !result, () => true);
    }
    save({ records, ...numbering }, removed) {
        const replaced = { keys: [...this.#taken], lanes: [...this.#adopted] };
        return this.#inTurn(() => this.#write(numbering, records, removed, replaced));
    }
    /** The browser has thrown the database away. */
    cleared() {
        this.#onDisk = false;
        if (this.#stopped || !this.#records.size)
            return;
        this.#inTurn(() => this.#write(this.#numbering, [], [], { keys: [], lanes: [] })).catch(this.#failed);
    }
    resign() {
        void this.close();
        this.#owner.resigned();
    }
    async close() {
        this.#stopped = true;
        clearTimeout(this.#poll);
        await this.#saving;
        // Without their locks, those lanes may get new tabs and new writes. Their records must not be saved here too.
        this.#isDeposed ||= this.#adopted.size > 0;
        for (const release of this.#laneLocks.values())
            release();
    }
    get #fence() {
        return [this.#lane, this.term];
    }
    #failed = (error) => this.#database.closed || this.#owner.report(error);
    #handOver(submitted) {
        const writes = submitted.filter(({ key }) => !this.#taken.has(key));
        if (this.#stopped || !writes.length)
            return;
        for (const { key } of writes)
            this.#taken.add(key);
        this.#take?.(writes);
    }
    #inTurn(work) {
        const done = this.#saving.then(work);
        this.#saving = done.catch(() => { });
        return done;
    }
    async #write(numbering, changed, removed, replaced) {
        const lane = this.#lane;
        if (this.#isDeposed)
            throw new Error("another tab has taken over");
        try {
            await this.#database.transact("readwrite", (...stores) => {
                const [lanes, records, inbox, fences] = stores;
                // Adding fails if the term is fenced. Reading would need this tab to run again before the transaction ends.
                fences.add(this.term, this.#fence);
                fences.delete(this.#fence);
                lanes.put(numbering, lane);
                for (const record of this.#onDisk ? changed : [...this.#records.values(), ...changed]) {
                    records.put(record, [lane, record.id]);
                }
                for (const id of removed)
                    records.delete([lane, id]);
                for (const key of replaced.keys)
                    inbox.delete([lane, key]);
                for (const orphan of replaced.lanes)
                    deleteLane(orphan, ...stores);
            });
        }
        catch (error) {
            if (!(await this.isCurrent()))
                this.depose();
            throw error;
        }
        this.#onDisk = true;
        this.#numbering = numbering;
        for (const record of changed)
            this.#records.set(record.id, record);
        for (const id of removed)
            this.#records.delete(id);
        for (const key of replaced.keys)
            this.#taken.delete(key);
        for (const orphan of replaced.lanes) {
            this.#adopted.delete(orphan);
            this.#laneLocks.get(orphan)?.();
            this.#laneLocks.delete(orphan);
        }
    }
}
