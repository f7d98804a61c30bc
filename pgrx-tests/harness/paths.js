import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
/** Holds `ship` and the Postgres that goes with it. Set SHIP_PROFILE=release to test what `make build` made. */
export const BUILD = join(ROOT, "target", process.env.SHIP_PROFILE ?? "debug");
export const SHIP = join(BUILD, "ship");
export const CHROMIUM = join(ROOT, "target/tools/bin/chromium");
export const FIREFOX = join(ROOT, "target/tools/bin/firefox");
export const WEBKIT_DRIVER = join(ROOT, "target/tools/bin/WebKitWebDriver");
export const XVFB = join(ROOT, "target/tools/bin/Xvfb");
/** Has a folder for each of nginx, pgbouncer and nats-server, with a launcher named `run`. */
export const SERVERS = join(ROOT, "target/tools/servers");
