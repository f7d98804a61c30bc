import { diskStorage } from "./disk.js";
import { memoryStorage } from "./storage.js";
import { report, webHost } from "./web.js";
/** The host with the best storage that the platform has. `build` names the generated client. */
export function platformHost(url, durable = true, build = "") {
    return webHost(url, (server) => (durable ? bestStorage(server, build) : memoryStorage()));
}
function bestStorage(server, build) {
    if (!("indexedDB" in globalThis))
        return memoryStorage();
    if (navigator.locks)
        return diskStorage(server, report, build);
    report("Ship Sync keeps rows and writes in memory only: storing them needs Web Locks, and so HTTPS or localhost");
    return memoryStorage();
}
