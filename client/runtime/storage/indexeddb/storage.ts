import { memoryStorage } from "../memory.js";
import type { Storage } from "../store.js";
import { deleteDatabases } from "./database.js";
import { Locks } from "./locks.js";
import { DiskPinStore } from "./pins.js";
import { DiskReplica } from "./replica.js";
import { DiskTabs } from "./tabs.js";

/**
 * IndexedDB, with the users of `server` apart. What a guest reads stays in memory, since a guest never signs out.
 * Tabs work together only if their generated clients have the same `build`.
 */
export function diskStorage(server: string, report: (error: unknown) => void, build = ""): Storage {
  const guests = memoryStorage();
  const prefix = (user: string) => `ship-sync ${JSON.stringify([server, user])}`;
  return {
    async open(user, share, claims = "", accepts = (theirs) => theirs === claims) {
      if (user === null) return guests.open(user, share);
      const locks = new Locks();
      const pinStore = new DiskPinStore(`${prefix(user)} shelf ${share ?? ""}`.trim(), report);
      const rows = new DiskReplica(`${prefix(user)} rows ${share ?? ""}`.trim(), claims, locks, pinStore, report);
      const tabs = new DiskTabs(`${prefix(user)} queue`, [build, share, claims], accepts, report);
      async function close(): Promise<void> {
        await rows.close();
        await Promise.all([locks.close(), tabs.close(), pinStore.close()]);
      }
      try {
        // The rows are read last, so they hold the writes that the queue has seen settled.
        await Promise.all([tabs.open(), pinStore.load()]);
        let replica = await rows.load();
        return {
          durable: true,
          name: prefix(user),
          tabs,
          pinStore,
          get queue() {
            return tabs.queue;
          },
          takeReplica() {
            const taken = replica;
            replica = undefined;
            return taken;
          },
          saveReplica: (saved, changed) => rows.save(saved, changed),
          rowsAfter: (cursor) => rows.loadAfter(cursor),
          takeOverRows: () => rows.takeOver(),
          evicted: (...receipt) => rows.evicted(...receipt),
          saveQueue: (saved, removed) =>
            tabs.lead?.save(saved, removed) ?? Promise.reject(new Error("another tab leads")),
          onOrphan: (adopt) => tabs.lead?.onOrphan(adopt),
          waiting: (isTaken) => tabs.waiting(isTaken),
          close,
        };
      } catch (error) {
        await close();
        throw error;
      }
    },
    wipe: (user) => (user === null ? guests.wipe(user) : deleteDatabases(prefix(user))),
  };
}
