import type { SavedQueue, SavedRecord, SavedReplica } from "./records.js";
import type { Storage, Store } from "./store.js";

/** Lasts as long as the client. It shares the session's rows, since nothing in memory survives a torn commit. */
export function memoryStorage(): Storage {
  const users = new Map<string | null, Map<string, Store>>();
  return {
    async open(user, share, claims = "") {
      const [stores, name] = [users.get(user) ?? new Map<string, Store>(), `${claims} ${share}`];
      const store = stores.get(name) ?? memoryStore();
      users.set(user, stores.set(name, store));
      return store;
    },
    async wipe(user) {
      users.delete(user);
    },
  };
}

function memoryStore(): Store {
  let replica: SavedReplica | undefined;
  let queue: SavedQueue | undefined;
  const records = new Map<number, SavedRecord>();
  return {
    durable: false,
    takeReplica: () => replica,
    get queue() {
      return queue && { ...queue, records: [...records.values()] };
    },
    async saveReplica(saved) {
      replica = saved;
    },
    async saveQueue(saved, removed) {
      queue = saved;
      for (const record of saved.records) records.set(record.id, record);
      for (const id of removed) records.delete(id);
    },
    onOrphan() {},
    async close() {},
  };
}
