// Punchlist under `ship dev`, with the words that stories about its pages need.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gate } from "../../client/tests/support/proxy.js";
import { chromium, ROOT, shipDev } from "./index.js";

const PUNCHLIST = join(ROOT, "examples/punchlist");
export const [FRONT_DOOR, STAFF_DOOR] = ["Front door slams shut", "Staff room door does not latch"];

export async function punchlist(t) {
  const flags = [`--schema=${PUNCHLIST}/schema.sql`, `--app=${PUNCHLIST}/app`];
  const [{ browser, open, errors }, { url, database }] = await Promise.all([chromium(t), shipDev(t, flags)]);
  const seed = readFileSync(join(PUNCHLIST, "seed.sql"), "utf8");

  /** Starts from the seed, and gives `tell` a window for each of `users`. */
  const story = (name, users, tell) =>
    t.test(name, async (t) => {
      t.after(() => Promise.all(browser.contexts().map((context) => context.close())));
      await database.sql(`DELETE FROM crews; ${seed}`);
      const pages = await Promise.all(users.map((user) => open(`${url}/?user=${user}`, { serviceWorkers: "block" })));
      for (const page of pages) await item(page, FRONT_DOOR).waitFor();
      await tell(pages, t);
      assert.deepEqual(errors.splice(0), []);
    });
  return { url, database, open, story };
}

/** The row of the item with this title, if it is in that state. */
export function item(page, title, state) {
  const checkbox = page.getByRole("checkbox", { name: `Done: ${title}`, exact: true });
  return page.locator(state ? `#items li[data-state=${state}]` : "#items li").filter({ has: checkbox });
}

export const footer = (page, hasText) => page.locator("ship-status", { hasText }).waitFor();

export async function rename(page, from, to) {
  const title = item(page, from).getByRole("textbox");
  await title.fill(to);
  await title.press("Enter");
}

export async function takePart(page, title) {
  await item(page, title).getByRole("button", { name: "Use part" }).click();
  await page.getByRole("button", { name: "Door closer 1 left" }).click();
}

/** Keeps the window's writes from the server until the returned function is called. */
export async function holdWrites(page) {
  const { opened, open } = gate();
  await page.route("**/v1/mutate", (route) => opened.then(() => route.continue()));
  return open;
}
