import assert from "node:assert/strict";
import { test } from "node:test";
import { disk } from "../../client/tests/support/disk.js";
import { chromiumProfile } from "../harness/browser.js";
import { poll } from "../harness/index.js";
import { Line } from "../harness/line.js";
import {
  addField,
  begins,
  button,
  FRONT_DOOR,
  footer,
  grip,
  item,
  punchlist,
  rename,
  sent,
  startProject,
} from "../harness/punchlist.js";

const SHELVES = "Level the shelves in the reading room";
const openProject = (page, name) => page.getByRole("link", { name }).click();
const openItem = (page, title) => button(page, `Fields and history: ${title}`).click();
const detail = (page) => page.locator("#detail");

async function add(page, title) {
  await page.getByRole("textbox", { name: "New item" }).fill(title);
  await page.keyboard.press("Enter");
}

async function setField(page, name, value) {
  await detail(page).getByRole("textbox", { name, exact: true }).fill(value);
  await page.keyboard.press("Enter");
}

const isStored = async () => {
  const { queued, stored } = (await import("/db.js")).db.writes.get();
  return queued.length === stored;
};

test("Punchlist answers from the rows that it holds", async (t) => {
  const { url, database, story } = await punchlist(t);

  await story("online, another project shows before any request is answered", ["ana"], async ([ana]) => {
    await poll(() => ana.evaluate(hasAllWork), "the crew's work to load");
    await ana.route("**/v1/*", () => {});
    await openProject(ana, "Northgate Library");
    await begins(ana, SHELVES);
    await openItem(ana, SHELVES);
    await detail(ana).locator("ship-text [contenteditable=true]").waitFor();
  });

  await story("offline and after reloads, a day's work goes on, and all of it lands", [], async (_, t) => {
    const [line, profile] = [await Line.start(t, url), await chromiumProfile(t)];
    const page = await profile.open(`${line.url}/?user=ana`);
    await page.locator("html[data-works-offline]").waitFor();
    await poll(() => page.evaluate(hasAllWork), "the crew's work to load");
    await poll(async () => (await page.evaluate(disk)).includes(SHELVES), "the crew's work to be stored");
    async function reload() {
      await poll(() => page.evaluate(isStored), "the writes to be stored");
      await page.reload();
    }

    // The connection hangs, and no request ends.
    line.cut();
    line.fate = () => "stall";
    await reload();
    await begins(page, FRONT_DOOR);
    await footer(page, "Connecting");
    line.cut();

    await openProject(page, "Northgate Library");
    await add(page, "Lobby");
    await add(page, "Oil the lobby door");
    await grip(page, "Oil the lobby door").press("ArrowRight");
    await openItem(page, "Lobby");
    await addField(page, "Room", "Text");
    await setField(page, "Room", "G1");
    await detail(page).locator("ship-text [contenteditable=true]").pressSequentially("Ask for the key.");
    await addField(page, "Floor", "Text");
    await item(page, "Lobby").getByText("Room: G1").waitFor();

    await startProject(page, "Quay Lofts", "HF-130");
    await begins(page, "Kitchen", "-Align the cabinet doors");
    await rename(page, "Kitchen", "Galley");
    await reload();
    await begins(page, "Galley", "-Align the cabinet doors");
    await item(page, "Check the grout").getByText("Trade: Tiling").waitFor();
    await add(page, "Hall");
    await openItem(page, "Hall");
    await setField(page, "Trade", "Paint");
    assert.doesNotMatch(await page.innerText("main"), /Cannot load/);

    await openProject(page, "Northgate Library");
    await reload();
    await begins(page, SHELVES, "Patch the wall by the returns slot", "Lobby", "-Oil the lobby door");
    await item(page, "Lobby").getByText("Room: G1").waitFor();
    await openItem(page, "Lobby");
    await detail(page).getByText("Ask for the key.").waitFor();

    line.mend();
    await page.evaluate(() => dispatchEvent(new Event("online")));
    await sent(page);
    await footer(page, /^Live$/);
    await database.reaches(
      "SELECT ship.plain_text('items', 'notes', id) = 'Ask for the key.' FROM items WHERE title = 'Lobby'",
    );
    const values = await database.sql(`
      SELECT title, text_value FROM items JOIN items_values ON row_id = id WHERE title IN ('Hall', 'Lobby') ORDER BY 1`);
    assert.deepEqual(values.map(Object.values), [
      ["Hall", "Paint"],
      ["Lobby", "G1"],
    ]);
    assert.deepEqual(profile.errors, []);
  });
});

async function hasAllWork() {
  return (await import("/db.js")).db.query.all_my_work().get().state === "success";
}
