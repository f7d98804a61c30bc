// Punchlist under `ship dev`, with the words that stories about its pages need.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gate } from "../../client/tests/support/proxy.js";
import { chromium, poll, ROOT, shipDev } from "./index.js";

const PUNCHLIST = join(ROOT, "examples/punchlist");
export const [FRONT_DOOR, STAFF_DOOR] = ["Front door slams shut", "Staff room door does not latch"];
export const PAINT = "Touch up paint behind reception";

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

export const button = (page, name) => page.getByRole("button", { name });
export const grip = (page, title) => button(item(page, title), "Move:");
const isSent = async () => !(await import("/db.js")).db.writes.get().queued.length;
export const sent = (page) => poll(() => page.evaluate(isSent), "the queue to drain");

/** Waits until the list begins with these titles, each after a dash for each level that it is down. */
export async function begins(page, ...expected) {
  const read = (rows) =>
    rows.map((row) => "-".repeat(row.style.getPropertyValue("--depth")) + row.querySelector("textarea").value);
  let shown;
  const matches = async () => {
    shown = await page.locator(".item").evaluateAll(read);
    return expected.every((title, at) => shown[at] === title);
  };
  await poll(matches, () => `${expected}, not ${shown}`);
}

/** Drops one item on another, at this fraction of its height. */
export async function drag(page, title, onto, fraction) {
  await grip(page, title).hover();
  const { x, y, width, height } = await item(page, onto).boundingBox();
  await page.mouse.down();
  await page.mouse.move(x + width / 2, y + height * fraction, { steps: 2 });
  await page.mouse.up();
}

export async function addField(page, name, type, choices) {
  await page.getByRole("textbox", { name: "New field" }).fill(name);
  await page.getByRole("combobox", { name: "Type" }).selectOption(type);
  if (choices !== undefined) await page.getByRole("textbox", { name: "Choices" }).fill(choices);
  await button(page, "Add field").click();
}

export async function startProject(page, client, code) {
  const dialog = page.getByRole("dialog", { name: "Start a project" });
  if (!(await dialog.isVisible())) await button(page, "New from template").click();
  await dialog.getByLabel("Client").fill(client);
  await dialog.getByLabel("Job code").fill(code);
  await button(dialog, "Create").click();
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
