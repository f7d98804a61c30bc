import type { Host } from "./host/host.js";
import { report, webHost } from "./host/web.js";
import { diskStorage } from "./storage/indexeddb/storage.js";
import { memoryStorage } from "./storage/memory.js";
import type { Storage } from "./storage/store.js";

/** The host with the best storage that the platform has. `build` names the generated client. */
export function platformHost(url: string, durable = true, build = ""): Host {
  return webHost(url, (server) => (durable ? bestStorage(server, build) : memoryStorage()));
}

function bestStorage(server: string, build: string): Storage {
  if (!("indexedDB" in globalThis)) return memoryStorage();
  if (navigator.locks) return diskStorage(server, report, build);
  report("Ship Sync keeps rows and writes in memory only: storing them needs Web Locks, and so HTTPS or localhost");
  return memoryStorage();
}
