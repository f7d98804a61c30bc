import { Database, within } from "./database.js";
/** `lanes` has each lane's numbering under its name, and `records` its writes under `[lane, id]`. */
const FORMAT = { version: 1, stores: ["lanes", "records"], durability: "strict" };
/**
 * A user's queue in IndexedDB. Each tab writes to a lane of its own, whose lock it holds, so no two tabs number the
 * same writes. A lane whose lock is free has lost its tab, and goes to the first tab that notices.
 */
export class DiskQueue {
    #name;
    #database;
    #locks;
    /** Tabs tell each other of new lanes here. */
    #channel;
    #report;
    #lane = `${Date.now()} ${crypto.randomUUID()}`;
    /** What the lane holds, to be written again if the browser clears it. */
    #numbering;
    #records = new Map();
    #onDisk = false;
    #watched = new Set();
    /** The lanes that the next save replaces, with the release of each one's lock. */
    #adopted = new Map();
    #saving = Promise.resolve();
    constructor(name, locks, report) {
        this.#name = name;
        this.#locks = locks;
        this.#report = report;
        this.#channel = new BroadcastChannel(name);
        this.#database = new Database(name, FORMAT, () => {
            this.#onDisk = false;
            if (this.#records.size)
                this.#inTurn(() => this.#write(this.#numbering, [], [], [])).catch(report);
        });
    }
    /** Takes over the oldest lane that has no tab, or else starts one. */
    async load() {
        for (const lane of await this.#lanes()) {
            const saved = (await this.#locks.take(this.#name + lane)) && (await this.#read(lane));
            if (!saved)
                continue;
            this.#lane = lane;
            this.#numbering = { client: saved.client, settled: saved.settled };
            for (const record of saved.records)
                this.#records.set(record.id, record);
            this.#onDisk = true;
            return saved;
        }
        if (!(await this.#locks.take(this.#name + this.#lane)))
            throw new Error("the browser refused a Web Lock");
        return undefined;
    }
    onOrphan(adopt) {
        const watch = async (lane) => {
            if (lane === this.#lane || this.#watched.has(lane))
                return;
            this.#watched.add(lane);
            const release = await this.#locks.waitFor(this.#name + lane);
            const saved = release && !this.#database.closed && (await this.#read(lane));
            if (!saved)
                return release?.();
            this.#adopted.set(lane, release);
            adopt(saved);
        };
        const failed = (error) => this.#database.closed || this.#report(error);
        this.#channel.onmessage = ({ data }) => watch(data).catch(failed);
        this.#lanes()
            .then((lanes) => Promise.all(lanes.map(watch)))
            .catch(failed);
    }
    save({ records, ...numbering }, removed) {
        const adopted = [...this.#adopted.keys()];
        return this.#inTurn(() => this.#write(numbering, records, removed, adopted));
    }
    async close() {
        await this.#saving;
        this.#database.close();
        this.#channel.close();
    }
    #inTurn(write) {
        const written = this.#saving.then(write);
        this.#saving = written.catch(() => { });
        return written;
    }
    async #write(numbering, changed, removed, adopted) {
        const lane = this.#lane;
        const isNew = await this.#database.transact("readwrite", (...[lanes, records]) => {
            lanes.put(numbering, lane);
            for (const record of this.#onDisk ? changed : [...this.#records.values(), ...changed]) {
                records.put(record, [lane, record.id]);
            }
            for (const id of removed)
                records.delete([lane, id]);
            for (const orphan of adopted) {
                lanes.delete(orphan);
                records.delete(within(orphan));
            }
            return !this.#onDisk;
        });
        this.#onDisk = true;
        this.#numbering = numbering;
        for (const record of changed)
            this.#records.set(record.id, record);
        for (const id of removed)
            this.#records.delete(id);
        for (const orphan of adopted) {
            this.#adopted.get(orphan)?.();
            this.#adopted.delete(orphan);
        }
        if (isNew)
            this.#channel.postMessage(lane);
    }
    async #lanes() {
        return (await this.#database.transact("readonly", (...[lanes]) => lanes.getAllKeys())).result;
    }
    async #read(lane) {
        const { numbering, records } = await this.#database.transact("readonly", (...[lanes, records]) => ({
            numbering: lanes.get(lane),
            records: records.getAll(within(lane)),
        }));
        return numbering.result && { ...numbering.result, records: records.result };
    }
}
