// Punchlist's server and Chromium, with the words that stories about its door closers need.

import assert from "node:assert/strict";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { ENGINES } from "../../../pgrx-tests/harness/engines.js";
import { poll, ROOT, shipDev } from "../../../pgrx-tests/harness/index.js";
import { DEADLINE_MS } from "../../../pgrx-tests/harness/wait.js";
import { Device } from "./device.js";

export const shows = (page, state) => page.evaluate((state) => tab.shows(state), state);
export const queues = (page, count) => page.evaluate((count) => tab.queues(count), count);
export const diskOf = (page) => page.evaluate(() => disk());

/** Clears the site's databases, and waits until they have `text` again. */
export async function clearUntilStored(page, text) {
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Storage.clearDataForOrigin", { origin: new URL(page.url()).origin, storageTypes: "indexeddb" });
  // While it is still clearing, the browser refuses to list its databases, or never answers.
  const look = () => Promise.race([diskOf(page).catch(String), setTimeout(1000, "")]);
  await poll(async () => (await look()).includes(text), `${text} to be stored again`);
}

export const call = (page, name, args) => page.evaluate(([name, args]) => tab.db.mutate[name](args), [name, args]);

export async function stockroom(t, engine = ENGINES.chromium) {
  const parts = Object.entries({ schema: "schema.sql", seed: "seed.sql", app: "app" });
  const flags = parts.map(([flag, path]) => `--${flag}=${join(ROOT, "examples/punchlist", path)}`);
  const [browser, { url, database }] = await Promise.all([engine.launch(t), shipDev(t, flags)]);
  const [{ stock_id, crew_id, item_id }] = await database.sql(`
    SELECT stock.id AS stock_id, crew_id, items.id AS item_id
    FROM stock JOIN projects USING (crew_id) JOIN items ON project_id = projects.id
    WHERE sku = 'Door closer' AND title = 'Front door slams shut'`);
  const onHand = () => database.value("SELECT on_hand FROM stock WHERE id = $1", [stock_id]);
  const restock = (page) => call(page, "restock", { stock_id });
  const takePart = (page) => call(page, "close_item_with_part", { stock_id, item_id });

  /** Starts from one door closer, which Ana's tab shows and has on disk. */
  const story = (name, tell) =>
    t.test(name, { timeout: DEADLINE_MS }, async (t) => {
      await database.sql("UPDATE stock SET on_hand = 1 WHERE id = $1", [stock_id]);
      await database.sql("UPDATE items SET status = 'open' WHERE id = $1", [item_id]);
      const device = await Device.start(t, browser, url, crew_id);
      const page = await device.open("ana");
      assert.equal(await shows(page, "success"), "1 confirmed");
      await poll(async () => (await diskOf(page)).includes("Door closer"), "the rows to be stored");
      await tell(device, page);
      assert.deepEqual(device.errors, []);
    });

  // For a story that needs its devtools, or that replaces the part of the browser which it is about.
  story.inChromium = (...args) => engine === ENGINES.chromium && story(...args);

  return { browser, url, database, stock_id, item_id, onHand, restock, takePart, story };
}
