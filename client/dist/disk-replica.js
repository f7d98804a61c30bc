import { Database, within } from "./database.js";
import { confirmedCells, isIncluded } from "./storage.js";
/** `head` has the cursor and the list of scopes, and `pages` has rows as JSON under `[scope, number]`. */
const FORMAT = { version: 1, stores: ["head", "pages"], durability: "relaxed" };
const HEAD = 0;
/** IndexedDB charges by the record far more than by the byte. */
const ROWS_PER_PAGE = 256;
/** A user's rows in IndexedDB. Every tab reads them when it starts, and only the one with the lock writes them. */
export class DiskReplica {
    #database;
    #shelf;
    #report;
    #isWriter = false;
    #latest;
    #written;
    /** Unset while the disk holds something that this tab did not write. */
    #pagings;
    #flushing = Promise.resolve();
    constructor(name, locks, shelf, report) {
        this.#shelf = shelf;
        // Both databases go together, and until the shelf has heard of that it can store nothing.
        shelf.onCleared = () => this.#evictedAll("cleared");
        this.#report = report;
        this.#database = new Database(name, FORMAT, {
            cleared: () => {
                this.#pagings = undefined;
            },
        });
        void locks.waitFor(name).then((release) => {
            this.#isWriter = release !== undefined;
            this.#flush();
        });
    }
    /** Rows that cannot be read are only fetched again. */
    async load() {
        try {
            const { head, keys, pages } = await this.#database.transact("readonly", (...[head, pages]) => ({
                head: head.get(HEAD),
                keys: pages.getAllKeys(),
                pages: pages.getAll(),
            }));
            if (!head.result)
                return undefined;
            const scopes = head.result.scopes.map((scope) => ({ ...scope, rows: new Map() }));
            const byCall = new Map(scopes.map(({ call, rows }) => [call.json, rows]));
            for (const [at, [call]] of keys.result.entries()) {
                const rows = byCall.get(call);
                for (const cells of JSON.parse(pages.result[at]))
                    rows?.set(rows.size, { cells });
            }
            return { ...head.result, scopes };
        }
        catch (error) {
            this.#report(error);
            return undefined;
        }
    }
    /** Commits that come while one is being written share the next transaction. */
    save(replica, changed) {
        for (const [scope, ids] of changed) {
            const paging = this.#pagings?.get(scope);
            if (paging)
                for (const id of ids ?? [...paging.pageOf.keys(), ...scope.rows.keys()])
                    paging.changed.add(id);
        }
        this.#latest = replica;
        return this.#flush();
    }
    /** Only the tab that writes the rows leaves a receipt. */
    evicted(call, reason, rows) {
        if (this.#isWriter)
            this.#shelf.evicted(call, reason, rows);
    }
    async close() {
        await this.#flushing;
        this.#database.close();
    }
    #flush() {
        this.#flushing = this.#flushing.then(async () => {
            if (!this.#isWriter || this.#latest === this.#written || this.#database.closed)
                return;
            try {
                await this.#database.transact("readwrite", (...stores) => this.#write(...stores));
            }
            catch (error) {
                this.#report(error);
                this.#pagings = undefined;
                // What is on disk may have rows that the user has lost since.
                const clear = (...stores) => stores.map((store) => store.clear());
                await this.#database.transact("readwrite", clear).catch(this.#report);
                if (error.name !== "QuotaExceededError")
                    return;
                this.#evictedAll("quota");
                // On a full disk, every commit would try to write all the rows again.
                this.#isWriter = false;
            }
        });
        return this.#flushing;
    }
    #evictedAll(reason) {
        for (const scope of this.#latest?.scopes ?? []) {
            if (scope.layout && !isIncluded(scope))
                this.evicted(scope.call, reason, confirmedCells(scope).length);
        }
    }
    /** The scopes are the session's own, so they are read in one go with the cursor that they are at. */
    #write(head, pages) {
        const replica = this.#latest;
        const before = this.#pagings;
        if (!before)
            pages.clear();
        const scopes = new Set(replica.scopes);
        for (const scope of before?.keys() ?? [])
            if (!scopes.has(scope))
                pages.delete(within(scope.call.json));
        this.#written = replica;
        this.#pagings = new Map();
        for (const scope of scopes) {
            const paging = before?.get(scope) ?? { pages: [], pageOf: new Map(), changed: new Set(scope.rows.keys()) };
            this.#pagings.set(scope, paging);
            for (const number of repage(scope, paging)) {
                const rows = Array.from(paging.pages[number] ?? [], (id) => scope.rows.get(id)?.cells);
                if (rows.length)
                    pages.put(JSON.stringify(rows), [scope.call.json, number]);
                else
                    pages.delete([scope.call.json, number]);
            }
        }
        head.put({ ...replica, scopes: replica.scopes.map(({ call, layout }) => ({ call, layout })) }, HEAD);
    }
}
/** Gives each changed row a page or takes it off its own, and returns the numbers of those pages. */
function repage({ rows }, { pages, pageOf, changed }) {
    const touched = new Set();
    let free = 0;
    for (const id of changed) {
        let number = pageOf.get(id);
        if (!rows.get(id)?.cells) {
            if (number !== undefined)
                pages[number]?.delete(id);
            pageOf.delete(id);
        }
        else if (number === undefined) {
            while (pages[free]?.size === ROWS_PER_PAGE)
                free++;
            number = free;
            pages[number] = (pages[number] ?? new Set()).add(id);
            pageOf.set(id, number);
        }
        if (number !== undefined)
            touched.add(number);
    }
    changed.clear();
    return touched;
}
