import type { ClientStorage } from "../../api/client.js";
import { report } from "../../host/web.js";
import { storageIn } from "../../storage/key-value/storage.js";

/** Text under keys of text, which outlasts the program. The client makes one call at a time. */
export interface KeyValueStore {
  /** Each key that begins with `prefix`, with its value. Keys are printable ASCII. */
  read(prefix: string): Promise<readonly (readonly [key: string, value: string])[]>;
  /**
   * Sets the keys, and deletes those that have no value. It does all of that or none, and resolves once it is durable.
   * If the key of `guard` does not have that value, it changes nothing and gives false.
   */
  write(
    changes: ReadonlyMap<string, string | undefined>,
    guard?: readonly [key: string, value: string],
  ): Promise<boolean>;
}

/** The `storage` option of `connect`, over any such store. */
export function keyValueStorage(store: KeyValueStore): ClientStorage {
  if (typeof store?.read !== "function" || typeof store.write !== "function") {
    throw new TypeError("keyValueStorage: expected an object with the methods read and write");
  }
  let last: Promise<unknown> = Promise.resolve();
  function inTurn<T>(work: () => Promise<T>): Promise<T> {
    const done = last.then(work);
    last = done.catch(() => {});
    return done;
  }
  const ordered: KeyValueStore = {
    read: (prefix) => inTurn(() => store.read(prefix)),
    write: (changes, guard) => inTurn(() => store.write(changes, guard)),
  };
  return { at: (server) => storageIn(ordered, server, report) };
}
