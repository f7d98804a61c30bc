// A model of what a browser gives the tabs of one user: a disk, a lock and a channel.
import { isLater } from "../protocol.js";
export class Lane {
    /** The first stores the rows. */
    seats = [];
    numbering;
    records = new Map();
    inbox = new Map();
    replica;
    term = 1;
    /** The turns to lead. The first has the lock. */
    line = [];
    get queue() {
        return this.numbering && { ...this.numbering, records: [...this.records.values()] };
    }
    get submitted() {
        return [...this.inbox.values()].sort((a, b) => (a.key < b.key ? -1 : 1));
    }
    release(leaves) {
        const [holder] = this.line;
        this.line = this.line.filter((turn) => !leaves(turn));
        if (this.line[0] !== holder)
            this.line[0]?.grant();
    }
}
/** One tab's store. */
export class Seat {
    durable = true;
    tabs = this;
    id;
    pace;
    lead;
    queue;
    /** How often rows have been saved, which is at least once for each commit. */
    saves = 0;
    #lane;
    #watchers = [];
    #listeners = [];
    #turn;
    #save;
    #loaded;
    #latest;
    #copies = new Map();
    constructor(lane, id, pace) {
        this.#lane = lane;
        this.id = id;
        this.pace = pace;
        lane.seats.push(this);
    }
    async open() {
        const lane = this.#lane;
        if (!lane.line.length && (await this.acquire(false)))
            await this.claim();
        if (!this.lead)
            this.queue = await this.#transact(() => this.pace.copy(lane.queue));
        this.#loaded = await this.#transact(() => lane.replica);
        return this;
    }
    takeReplica() {
        return this.#loaded;
    }
    /** As in a browser, only the rows that are said to have changed are read, and only one tab's are stored. */
    async saveReplica(replica, changed) {
        const copy = (scope) => {
            const before = this.#copies.get(scope);
            if (before && !changed.has(scope))
                return before;
            const ids = before && changed.get(scope);
            const rows = new Map(ids && before.rows);
            for (const id of ids ?? scope.rows.keys())
                rows.set(id, { cells: scope.rows.get(id)?.cells });
            return { call: scope.call, layout: scope.layout, rows };
        };
        this.saves++;
        this.#copies = new Map(replica.scopes.map((scope) => [scope, copy(scope)]));
        this.#latest = { ...replica, scopes: [...this.#copies.values()] };
        this.#storeRows();
    }
    rowsAfter(cursor) {
        const lane = this.#lane;
        return this.#transact(() => (lane.replica && isLater(lane.replica.cursor, cursor) ? lane.replica : undefined));
    }
    takeOverRows() {
        const lane = this.#lane;
        if (lane.seats[0] === this)
            return;
        lane.seats = [this, ...lane.seats.slice(1).filter((seat) => seat !== this), ...lane.seats.slice(0, 1)];
        this.#storeRows();
    }
    saveQueue(queue, removed) {
        return this.#save?.(this.pace.copy(queue), removed) ?? Promise.reject(new Error("another tab leads"));
    }
    onOrphan() { }
    async close() {
        await this.#transact(() => { });
        this.leave();
    }
    /** The browser lets go of the tab's locks. */
    leave() {
        const lane = this.#lane;
        const [oldest] = lane.seats;
        lane.seats = lane.seats.filter((seat) => seat !== this);
        lane.release(({ seat }) => seat === this);
        this.#listeners = [];
        for (const tell of this.#watchers.splice(0))
            tell();
        const [heir] = lane.seats;
        if (heir && heir !== oldest)
            heir.pace.later(() => heir.#storeRows());
    }
    post(message) {
        for (const seat of this.#lane.seats) {
            if (seat === this)
                continue;
            const copy = this.pace.copy(message);
            seat.pace.later(() => {
                for (const receive of seat.#listeners)
                    receive(copy);
            });
        }
    }
    listen(receive) {
        this.#listeners.push(receive);
    }
    onGone(id, run) {
        const tell = () => this.pace.later(() => this.#listeners.length && run());
        const other = this.#lane.seats.find((seat) => seat.id === id);
        if (other)
            other.#watchers.push(tell);
        else
            tell();
    }
    submit(writes) {
        const copies = this.pace.copy(writes);
        return this.#transact(() => {
            for (const write of copies)
                this.#lane.inbox.set(write.key, write);
        });
    }
    acquire(force) {
        const lane = this.#lane;
        lane.release(({ seat }) => seat === this);
        return new Promise((resolve) => {
            const turn = { seat: this, grant: () => this.pace.later(() => resolve(this.#turn === turn)) };
            this.#turn = turn;
            const loser = force ? lane.line.shift() : undefined;
            if (force)
                lane.line.unshift(turn);
            else
                lane.line.push(turn);
            if (lane.line[0] === turn)
                turn.grant();
            if (!loser)
                return;
            loser.isLost = true;
            if (loser.seat.pace.hearsOfTheft())
                loser.seat.pace.later(() => Object.assign(loser, { hasHeard: true }).depose?.());
        });
    }
    async claim() {
        const [lane, turn, { copy }] = [this.#lane, this.#turn, this.pace];
        if (turn.isLost)
            return this.#transact(() => undefined);
        const [term, queue, first] = await this.#transact(() => [++lane.term, copy(lane.queue), copy(lane.submitted)]);
        const taken = new Set();
        let take;
        const handOver = (writes) => {
            const fresh = writes.filter(({ key }) => !taken.has(key));
            if (!take || !fresh.length)
                return;
            for (const { key } of fresh)
                taken.add(key);
            take(fresh);
        };
        this.queue = queue;
        this.#save = async ({ records, ...numbering }, removed) => {
            const keys = [...taken];
            const isFenced = await this.#transact(() => {
                if (term !== lane.term)
                    return true;
                lane.numbering = numbering;
                for (const record of records)
                    lane.records.set(record.id, record);
                for (const id of removed)
                    lane.records.delete(id);
                for (const key of keys)
                    lane.inbox.delete(key);
                this.pace.saved?.(lane.queue);
                return false;
            });
            if (!isFenced)
                return;
            turn.depose?.();
            throw new Error("another tab has taken over");
        };
        this.lead = {
            term,
            onDeposed(depose) {
                turn.depose = depose;
                if (turn.hasHeard)
                    depose();
            },
            isCurrent: () => this.#transact(() => term === lane.term),
            onSubmitted(given) {
                take = given;
                handOver(first);
            },
            collect: () => void this.#transact(() => copy(lane.submitted)).then(handOver),
            resign() {
                take = undefined;
                lane.release((other) => other === turn);
            },
        };
        return this.lead;
    }
    #storeRows() {
        const [lane, replica] = [this.#lane, this.#latest];
        if (replica && lane.seats[0] === this) {
            this.pace.disk(() => (lane.replica && isLater(lane.replica.cursor, replica.cursor)) || Object.assign(lane, { replica }));
        }
    }
    #transact(work) {
        return new Promise((resolve) => {
            this.pace.disk(() => {
                const result = work();
                this.pace.later(() => resolve(result));
            });
        });
    }
}
