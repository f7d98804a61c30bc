import { memoryStorage } from "../memory.js";
import type { Storage } from "../store.js";
import { KeyValuePins } from "./pins.js";
import { KeyValueQueues } from "./queues.js";
import { KeyValueRows } from "./rows.js";
import { sketchesIn } from "./sketches.js";
import { type Pairs, path, Space } from "./space.js";

/** A key-value store, with the users of `server` apart. What a guest reads stays in memory, since a guest never signs out. */
export function storageIn(pairs: Pairs, server: string, report: (error: unknown) => void): Storage {
  const guests = memoryStorage();
  const prefix = (user: string) => path("user", server, user);
  return {
    async open(user, share, claims = "", accepts = (theirs) => theirs === claims) {
      if (user === null) return guests.open(user, share);
      const space = await Space.open(pairs, prefix(user) + path(share ?? ""));
      const queues = new KeyValueQueues(space, claims, accepts);
      const rows = new KeyValueRows(space, claims);
      const pinStore = new KeyValuePins(space);
      const queue = await queues.load();
      await pinStore.load();
      // Rows that cannot be read are only fetched again.
      let replica = await rows.load().catch((error) => void report(error));
      return {
        durable: true,
        queue,
        pinStore,
        sketches: sketchesIn(space),
        takeReplica() {
          const taken = replica;
          replica = undefined;
          return taken;
        },
        saveReplica: (saved, changed) => rows.save(saved, changed),
        evicted: (...receipt) => pinStore.evicted(...receipt).catch(report),
        saveQueue: (saved, removed) => queues.save(saved, removed),
        onOrphan: (adopt) => queues.onOrphan(adopt),
        waiting: async (isTaken) => queues.waiting(isTaken),
        close: () => space.inTurn(() => {}),
      };
    },
    async wipe(user) {
      if (user === null) return guests.wipe(user);
      await pairs.write(new Map((await pairs.read(prefix(user))).map(([key]) => [key, undefined])));
    },
  };
}
