import { Database } from "./database.js";
import { SHIP } from "./paths.js";
import { Program } from "./program.js";
import { SECRET } from "./tokens.js";

/** Runs `ship dev` on a free port until the test ends. It accepts the tokens of `tokenFor`. */
export async function shipDev(t, args, { ship = SHIP, env, ...options } = {}) {
  const process = new Program(ship, ["dev", "--port=0", ...args], {
    ...options,
    env: { SHIP_JWT_SECRET: SECRET, ...env },
  });
  let database;
  t.after(async () => {
    await database?.close();
    await process.stop();
  });
  const [, url, databaseUrl] = await process.printed(/(http:\S+)\nDATABASE_URL=(\S+)\n/);
  database = new Database(databaseUrl);
  return { process, url, database };
}
