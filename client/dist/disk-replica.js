import { Database, within } from "./database.js";
import { Paging } from "./paging.js";
import { isLater } from "./protocol.js";
import { confirmedCells, isIncluded } from "./storage.js";
/**
 * `head` has the cursor and the list of scopes, and after that a fence for each writer's term that is over.
 * `pages` has rows as JSON under `[scope, number]`.
 */
const FORMAT = { version: 1, stores: ["head", "pages"], durability: "relaxed" };
const HEAD = 0;
const KEPT_FENCES = 256;
/** A user's rows in IndexedDB. Every tab reads them when it starts, and only the one with the lock writes them. */
export class DiskReplica {
    #database;
    #name;
    #locks;
    #shelf;
    #report;
    #isWriter = false;
    /** Its rows came from the server, whatever the disk's cursor says. */
    #isNewest = false;
    /** Gives up waiting for the lock. */
    #waiting;
    /** Unset until this tab has fenced the writer before it. */
    #term;
    #latest;
    #written;
    /** Unset while the disk holds something that this tab did not write. */
    #pagings;
    #flushing = Promise.resolve();
    constructor(name, locks, shelf, report) {
        this.#name = name;
        this.#locks = locks;
        this.#shelf = shelf;
        // Both databases go together, and until the shelf has heard of that it can store nothing.
        shelf.onCleared = () => this.#evictedAll("cleared");
        this.#report = report;
        this.#database = new Database(name, FORMAT, {
            cleared: () => {
                this.#pagings = this.#term = undefined;
            },
        });
        void this.#request();
    }
    /** The tab that has the lock may be frozen, so one whose rows are the newest takes it. */
    takeOver() {
        this.#isNewest = true;
        if (this.#waiting)
            void this.#request({ steal: true });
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
    async loadAfter(cursor) {
        const head = await this.#database.transact("readonly", (...[head]) => head.get(HEAD)).catch(this.#report);
        return head?.result && isLater(head.result.cursor, cursor) ? this.load() : undefined;
    }
    /** Commits that come while one is being written share the next transaction. */
    save(replica, changed) {
        for (const [scope, ids] of changed)
            this.#pagings?.get(scope)?.outdate(ids);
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
    async #request(options) {
        this.#waiting?.abort();
        const waiting = options ? undefined : new AbortController();
        this.#waiting = waiting;
        const stolen = () => {
            this.#isWriter = this.#isNewest = false;
            void this.#request();
        };
        const release = await this.#locks.request(this.#name, options ?? { signal: waiting?.signal }, stolen);
        if (!release || this.#waiting !== waiting)
            return release?.();
        this.#waiting = this.#term = this.#pagings = this.#written = undefined;
        this.#isWriter = true;
        void this.#flush();
    }
    #flush() {
        this.#flushing = this.#flushing.then(async () => {
            if (!this.#isWriter || this.#latest === this.#written || this.#database.closed)
                return;
            try {
                const term = this.#term ?? (await this.#nextTerm());
                if (term === undefined)
                    return;
                await this.#database.transact("readwrite", (...stores) => this.#write(term, ...stores));
            }
            catch (error) {
                this.#pagings = undefined;
                // This tab is fenced, and is about to hear that it has lost the lock.
                if (error.name === "ConstraintError")
                    return;
                this.#report(error);
                // What is on disk may have rows that the user has lost since.
                const clear = (...[head, pages]) => [head.delete(HEAD), pages.clear()];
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
    /** The one after the term that is running. There is none for a tab that thaws with older rows than the disk's. */
    async #nextTerm() {
        const read = (...[head]) => [head.getAllKeys(), head.get(HEAD)];
        const [keys, { result: head }] = await this.#database.transact("readonly", read);
        if (head && !this.#isNewest && isLater(head.cursor, this.#latest?.cursor))
            return undefined;
        return Number(keys.result.at(-1) ?? HEAD) + 2;
    }
    #evictedAll(reason) {
        for (const scope of this.#latest?.scopes ?? []) {
            if (scope.layout && !isIncluded(scope))
                this.evicted(scope.call, reason, confirmedCells(scope).length);
        }
    }
    /** The scopes are the session's own, so they are read in one go with the cursor that they are at. */
    #write(term, head, pages) {
        if (this.#term === undefined) {
            head.put(0, term - 1);
            if (term > KEPT_FENCES)
                head.delete(IDBKeyRange.bound(1, term - KEPT_FENCES));
        }
        this.#term = term;
        // It fails the transaction if the term is over.
        head.add(0, term);
        head.delete(term);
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
            const paging = before?.get(scope) ?? new Paging(scope);
            this.#pagings.set(scope, paging);
            for (const [number, rows] of paging.takeChanged()) {
                if (rows.length)
                    pages.put(JSON.stringify(rows), [scope.call.json, number]);
                else
                    pages.delete([scope.call.json, number]);
            }
        }
        head.put({ ...replica, scopes: replica.scopes.map(({ call, layout }) => ({ call, layout })) }, HEAD);
    }
}
