import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { SHIP } from "./paths.js";
import { run } from "./program.js";
import { scratchFolder } from "./scratch.js";

/** Runs `ship generate`, and returns the folder that it wrote and the module in it. */
export async function generateClient(database, { folder = join(scratchFolder(), "sync"), flags = [] } = {}) {
  await run(SHIP, ["generate", "--out", folder, ...flags], { env: { DATABASE_URL: database.url } });
  return { folder, module: await import(pathToFileURL(join(folder, "index.js"))) };
}
