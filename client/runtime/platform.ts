import type { Options } from "./api/client.js";
import type { Host } from "./host/host.js";
import { report, webHost } from "./host/web.js";
import { diskStorage } from "./storage/indexeddb/storage.js";
import { memoryStorage } from "./storage/memory.js";
import type { Storage } from "./storage/store.js";

/** The host with the best storage that the platform has. `build` names the generated client. */
export function platformHost(options: Options, build = ""): Host {
  const { durable = true, storage } = options;
  const given = storage?.at as ((server: string) => Storage) | undefined;
  return webHost(options, durable ? (given ?? ((server) => bestStorage(server, build))) : memoryStorage);
}

function bestStorage(server: string, build: string): Storage {
  if (!("indexedDB" in globalThis)) return memoryStorage();
  if (navigator.locks) return diskStorage(server, report, build);
  report("Ship Sync keeps rows and writes in memory only: storing them needs Web Locks, and so HTTPS or localhost");
  return memoryStorage();
}
