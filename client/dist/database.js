// IndexedDB, with promises.
/** While a browser is clearing site data, it aborts every attempt to open a database. */
const REOPEN_DELAYS_MS = [10, 50, 250, 1000, 3000];
/** One database, opened when it is needed. */
export class Database {
    #name;
    #format;
    #owner;
    #connection;
    #closed = false;
    constructor(name, format, owner) {
        this.#name = name;
        this.#format = format;
        this.#owner = owner;
    }
    get closed() {
        return this.#closed;
    }
    assertOpen() {
        if (this.#closed)
            throw new Error("storage was closed, wiped or upgraded");
    }
    /** Gives what `run` returns, once all that it asked of the format's stores has committed. */
    async transact(mode, run) {
        this.assertOpen();
        this.#connection ??= this.#open().catch((error) => {
            this.#connection = undefined;
            throw error;
        });
        const { stores, durability } = this.#format;
        const transaction = (await this.#connection).transaction([...stores], mode, { durability });
        return new Promise((resolve, reject) => {
            transaction.onabort = () => reject(transaction.error ?? new Error("the transaction was aborted"));
            try {
                const result = run(...stores.map((store) => transaction.objectStore(store)));
                transaction.oncomplete = () => resolve(result);
                // Otherwise the browser waits for this tab to run again, and a frozen tab would block the others.
                transaction.commit();
            }
            catch (error) {
                reject(error);
                transaction.abort();
            }
        });
    }
    close() {
        this.#closed = true;
        this.#connection?.then((connection) => connection.close()).catch(() => { });
    }
    async #open(attempt = 0) {
        try {
            const request = indexedDB.open(this.#name, this.#format.version);
            request.onupgradeneeded = () => {
                const { result } = request;
                for (const store of this.#format.stores)
                    if (!result.objectStoreNames.contains(store))
                        result.createObjectStore(store);
            };
            const connection = await outcome(request);
            // The other tab waits for this one to let go.
            connection.onversionchange = () => {
                this.close();
                this.#owner.superseded?.();
            };
            connection.onclose = () => {
                this.#connection = undefined;
                this.#owner.cleared();
            };
            return connection;
        }
        catch (error) {
            const delay = REOPEN_DELAYS_MS[attempt];
            if (error.name !== "AbortError" || delay === undefined || this.#closed)
                throw error;
            await pause(delay);
            return this.#open(attempt + 1);
        }
    }
}
export async function deleteDatabases(prefix) {
    let all;
    // Chromium never answers if it is clearing the site's data, as the response to a sign-out may have told it to.
    for (let ms = 500; !all; ms *= 2)
        all = await Promise.race([indexedDB.databases(), pause(ms)]);
    const names = all.flatMap(({ name }) => (name?.startsWith(prefix) ? name : []));
    await Promise.all(names.map((name) => outcome(indexedDB.deleteDatabase(name))));
}
/** The keys of the form `[group, number or string]`. */
export function within(group) {
    return IDBKeyRange.bound([group, 0], [group, []]);
}
function outcome(request) {
    return new Promise((resolve, reject) => {
        request.onsuccess = () => resolve(request.result);
        request.onerror = () => reject(request.error);
    });
}
function pause(ms) {
    return new Promise((resolve) => setTimeout(() => resolve(undefined), ms));
}
