import { Database } from "./database.js";
import { DiskQueue } from "./disk-queue.js";
import { FORMAT, readLane } from "./lanes.js";
import { Locks } from "./locks.js";
/**
 * The tabs of one lane, over Web Locks, a BroadcastChannel and IndexedDB. Each holds a lock in its own name and a
 * share of the lane's. A third lock says whose turn it is to lead, but only the fences on disk keep a write safe.
 */
export class DiskTabs {
    id = crypto.randomUUID();
    lead;
    /** As it was last read. */
    queue;
    #name;
    #lane;
    #report;
    #database;
    #locks = new Locks();
    #channel;
    #turn;
    constructor(name, lane, report) {
        this.#name = name;
        this.#lane = lane;
        this.#report = report;
        this.#channel = new BroadcastChannel(this.#lockName("lane"));
        this.#database = new Database(name, FORMAT, {
            cleared: () => this.lead?.cleared(),
            // This tab can no longer store anything, so the tabs that open next must not depend on it.
            superseded: () => void this.#leave(),
        });
    }
    /** Leads if no tab does. */
    async open() {
        const [own, shared, leads] = await Promise.all([
            this.#locks.take(this.#lockName("tab", this.id)),
            this.#locks.request(this.#lockName("lane"), { mode: "shared" }),
            this.#request({ ifAvailable: true }),
        ]);
        if (!own || !shared)
            throw new Error("the browser refused a Web Lock");
        if (!leads || !(await this.claim(0)))
            this.queue = (await readLane(this.#database, this.#lane)).queue;
    }
    post(message) {
        this.#channel?.postMessage(message);
    }
    listen(receive) {
        this.#channel?.addEventListener("message", ({ data }) => receive(data));
    }
    onGone(tab, run) {
        void this.#locks.waitFor(this.#lockName("tab", tab)).then((release) => {
            release?.();
            if (release)
                run();
        });
    }
    submit(writes) {
        return this.#database.transact("readwrite", (...[, , inbox]) => {
            for (const write of writes)
                inbox.put(write, [this.#lane, write.key]);
        });
    }
    async acquire(force) {
        this.#database.assertOpen();
        return this.#request(force ? { steal: true } : undefined);
    }
    async claim(lastTerm) {
        const turn = this.#turn;
        try {
            const lane = await this.#fence(turn, lastTerm);
            const lead = new DiskQueue(this.#database, this.#lane, lane, {
                takeLane: (other) => this.#locks.take(this.#lockName("lane", other)),
                resigned: () => turn.release?.(),
                report: this.#report,
            });
            await lead.findOrphans().catch(this.#report);
            if (turn.isLost)
                return void lead.resign();
            this.queue = lane.queue;
            this.lead = lead;
            return lead;
        }
        catch (error) {
            turn.release?.();
            if (turn.isLost)
                return undefined;
            throw error;
        }
    }
    async close() {
        await this.lead?.close();
        this.#database.close();
        await this.#leave();
    }
    #lockName(kind, which = this.#lane) {
        return `${this.#name} ${kind} ${which}`;
    }
    async #request(options) {
        const turn = { cancel: new AbortController() };
        this.#turn?.cancel.abort();
        this.#turn = turn;
        turn.release = await this.#locks.request(this.#lockName("lead"), options ?? { signal: turn.cancel.signal }, () => {
            turn.isLost = true;
            if (this.#turn === turn)
                this.lead?.depose();
        });
        if (this.#turn !== turn)
            turn.release?.();
        return this.#turn === turn && turn.release !== undefined;
    }
    /** Reads the lane for a new term. A tab that is alone has nobody to fence, and does not wait for a write. */
    async #fence(turn, lastTerm) {
        const name = this.#lane;
        const lane = await readLane(this.#database, name);
        const holders = await this.#locks.holders(this.#lockName("lane"));
        if (turn.isLost)
            return lane;
        if (holders > 1)
            return readLane(this.#database, name, Math.max(lane.term, lastTerm));
        if (lane.fences > 1) {
            const spent = IDBKeyRange.bound([name, 0], [name, lane.term - 2]);
            this.#database.transact("readwrite", (...[, , , fences]) => fences.delete(spent)).catch(this.#report);
        }
        return lane;
    }
    #leave() {
        this.#channel?.close();
        this.#channel = undefined;
        return this.#locks.close();
    }
}
