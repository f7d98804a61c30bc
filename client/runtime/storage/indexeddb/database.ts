// IndexedDB, with promises.

export interface Format {
  /** It rises whenever what is stored changes shape. Code that finds a higher one leaves the database alone. */
  readonly version: number;
  readonly stores: readonly string[];
  readonly durability: IDBTransactionDurability;
}

/** While a browser is clearing site data, it aborts every attempt to open a database. */
const REOPEN_DELAYS_MS = [10, 50, 250, 1000, 3000];

export interface DatabaseOwner {
  /** The browser has thrown the data away. The next transaction finds an empty database. */
  cleared(): void;
  /** Another tab is wiping or upgrading the database, which is now closed for good. */
  superseded?(): void;
}

/** One database, opened when it is needed. */
export class Database {
  readonly #name: string;
  readonly #format: Format;
  readonly #owner: DatabaseOwner;
  #connection: Promise<IDBDatabase> | undefined;
  #closed = false;

  constructor(name: string, format: Format, owner: DatabaseOwner) {
    this.#name = name;
    this.#format = format;
    this.#owner = owner;
  }

  get closed(): boolean {
    return this.#closed;
  }

  assertOpen(): void {
    if (this.#closed) throw new Error("storage was closed, wiped or upgraded");
  }

  /** Gives what `run` returns, once all that it asked of the format's stores has committed. */
  async transact<Stores extends IDBObjectStore[], T>(mode: IDBTransactionMode, run: (...stores: Stores) => T) {
    const { stores, durability } = this.#format;
    let transaction: IDBTransaction | undefined;
    for (let isRetry = false; !transaction; isRetry = true) {
      const opening = this.#connect(isRetry);
      const connection = await opening;
      try {
        transaction = connection.transaction([...stores], mode, { durability });
      } catch (error) {
        // iOS drops the connections of a page in the background, and fires no event.
        if (isRetry || (error as Error).name !== "InvalidStateError") throw error;
        if (this.#connection === opening) this.#connection = undefined;
        connection.onclose = null;
        connection.close();
      }
    }
    return new Promise<T>((resolve, reject) => {
      transaction.onabort = () => reject(transaction.error ?? new Error("the transaction was aborted"));
      try {
        const result = run(...(stores.map((store) => transaction.objectStore(store)) as Stores));
        transaction.oncomplete = () => resolve(result);
        // Otherwise the browser waits for this tab to run again, and a frozen tab would block the others.
        // But Firefox would then commit although a request has failed, and no fence would hold.
        if (!navigator.userAgent.includes("Firefox")) transaction.commit();
      } catch (error) {
        reject(error);
        transaction.abort();
      }
    });
  }

  close(): void {
    this.#closed = true;
    this.#connection?.then((connection) => connection.close()).catch(() => {});
  }

  #connect(wasDropped: boolean): Promise<IDBDatabase> {
    this.assertOpen();
    this.#connection ??= this.#open(wasDropped).catch((error) => {
      this.#connection = undefined;
      throw error;
    });
    return this.#connection;
  }

  async #open(wasDropped: boolean, attempt = 0): Promise<IDBDatabase> {
    try {
      const request = indexedDB.open(this.#name, this.#format.version);
      request.onupgradeneeded = () => {
        const { result } = request;
        if (wasDropped) this.#owner.cleared();
        for (const store of this.#format.stores)
          if (!result.objectStoreNames.contains(store)) result.createObjectStore(store);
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
    } catch (error) {
      const delay = REOPEN_DELAYS_MS[attempt];
      if ((error as Error).name !== "AbortError" || delay === undefined || this.#closed) throw error;
      await pause(delay);
      return this.#open(wasDropped, attempt + 1);
    }
  }
}

export async function deleteDatabases(prefix: string): Promise<void> {
  let all: IDBDatabaseInfo[] | undefined;
  // Chromium never answers if it is clearing the site's data, as the response to a sign-out may have told it to.
  for (let ms = 500; !all; ms *= 2) all = await Promise.race([indexedDB.databases(), pause(ms)]);
  const names = all.flatMap(({ name }) => (name?.startsWith(prefix) ? name : []));
  await Promise.all(names.map((name) => outcome(indexedDB.deleteDatabase(name))));
}

/** The keys of the form `[group, number or string]`. */
export function within(group: string): IDBKeyRange {
  return IDBKeyRange.bound([group, 0], [group, []]);
}

function outcome<T>(request: IDBRequest<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

function pause(ms: number): Promise<undefined> {
  return new Promise((resolve) => setTimeout(() => resolve(undefined), ms));
}
