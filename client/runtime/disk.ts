import { deleteDatabases } from "./database.js";
import { DiskQueue } from "./disk-queue.js";
import { DiskReplica } from "./disk-replica.js";
import { Locks } from "./locks.js";
import { memoryStorage, type Storage } from "./storage.js";

/** IndexedDB, with the users of `server` apart. What a guest reads stays in memory, since a guest never signs out. */
export function diskStorage(server: string, report: (error: unknown) => void): Storage {
  const guests = memoryStorage();
  const prefix = (user: string) => `ship-sync ${JSON.stringify([server, user])}`;
  return {
    async open(user, share) {
      if (user === null) return guests.open(user, share);
      const locks = new Locks();
      const rows = new DiskReplica(`${prefix(user)} rows ${share ?? ""}`.trim(), locks, report);
      const writes = new DiskQueue(`${prefix(user)} queue`, locks, report);
      async function close(): Promise<void> {
        await Promise.all([rows.close(), writes.close()]);
        await locks.close();
      }
      try {
        // The rows are read last, so they hold the writes that the queue has seen settled.
        const queue = await writes.load();
        let replica = await rows.load();
        return {
          durable: true,
          queue,
          takeReplica() {
            const taken = replica;
            replica = undefined;
            return taken;
          },
          saveReplica: (saved, changed) => rows.save(saved, changed),
          saveQueue: (saved, removed) => writes.save(saved, removed),
          onOrphan: (adopt) => writes.onOrphan(adopt),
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
