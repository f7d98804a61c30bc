import assert from "node:assert/strict";
import { test } from "node:test";
import { assertAccessible } from "../harness/axe.js";
import { undoInRussian } from "../harness/browser.js";
import {
  addField,
  begins,
  button,
  drag,
  FRONT_DOOR,
  grip,
  holdWrites,
  item,
  PAINT,
  punchlist,
  rename,
  STAFF_DOOR,
  sent,
  startProject,
  takePart,
} from "../harness/punchlist.js";

test("Punchlist's trees, undo, trash, history, fields and templates", async (t) => {
  const { database, story } = await punchlist(t);
  const nest = () =>
    database.sql("UPDATE items SET parent_id = md5('HF-112a0')::uuid WHERE id = md5('HF-112a1')::uuid");

  await story("an item is dragged or keyed under another, and never under itself", ["ana", "ben"], async (pages) => {
    const [ana, ben] = pages;
    await drag(ana, PAINT, FRONT_DOOR, 0.5);
    // A row loses its note, and some height, as it is confirmed.
    await sent(ana);
    await drag(ana, STAFF_DOOR, PAINT, 0.1);
    for (const page of pages) await begins(page, FRONT_DOOR, `-${STAFF_DOOR}`, `-${PAINT}`);
    await drag(ana, FRONT_DOOR, PAINT, 0.5);
    assert.equal(await button(ana, "Undo").getAttribute("title"), `Undo: Move “${STAFF_DOOR}”`);

    await grip(ben, PAINT).focus();
    for (const [key, ...expected] of [
      ["ArrowRight", FRONT_DOOR, `-${STAFF_DOOR}`, `--${PAINT}`],
      ["ArrowLeft", FRONT_DOOR, `-${STAFF_DOOR}`, `-${PAINT}`],
      ["ArrowUp", FRONT_DOOR, `-${PAINT}`, `-${STAFF_DOOR}`],
      ["ArrowDown", FRONT_DOOR, `-${STAFF_DOOR}`, `-${PAINT}`],
      ["ArrowLeft", FRONT_DOOR, `-${STAFF_DOOR}`, PAINT],
    ]) {
      await ben.keyboard.press(key);
      await begins(ben, ...expected);
    }
    await ben.getByText(`“${PAINT}” is 2 of 6 at the top`).waitFor();
    await sent(ben);
    await begins(ana, FRONT_DOOR, `-${STAFF_DOOR}`, PAINT);

    // Each of these is fine alone.
    const release = await holdWrites(ana);
    await drag(ana, FRONT_DOOR, PAINT, 0.5);
    await drag(ben, PAINT, FRONT_DOOR, 0.5);
    await sent(ben);
    release();
    await item(ana, FRONT_DOOR, "failed").getByText("Someone else has put that item under this one").waitFor();
    for (const page of pages) await begins(page, FRONT_DOOR, `-${STAFF_DOOR}`, `-${PAINT}`);
    await assertAccessible(ana);
  });

  await story(
    "Ctrl+Z takes back my own work and leaves the others', and redo does it again",
    ["ana"],
    async ([ana]) => {
      const closers = (count) => database.reaches(`SELECT on_hand = ${count} FROM stock WHERE sku = 'Door closer'`);
      await rename(ana, FRONT_DOOR, "Mine");
      await drag(ana, STAFF_DOOR, "Mine", 0.5);
      await takePart(ana, "Mine");
      await closers(0);
      await database.sql("UPDATE stock SET on_hand = on_hand + 5 WHERE sku = 'Door closer'");

      const release = await holdWrites(ana);
      for (let step = 0; step < 3; step++) await ana.keyboard.press("Control+z");
      await begins(ana, FRONT_DOOR, STAFF_DOOR);
      assert.equal(await item(ana, FRONT_DOOR).getByRole("checkbox").isChecked(), false);
      release();
      await closers(6);
      await sent(ana);
      await begins(ana, FRONT_DOOR, STAFF_DOOR);

      await ana.keyboard.press("Control+Shift+z");
      await button(ana, "Redo").click();
      await sent(ana);
      await begins(ana, "Mine", `-${STAFF_DOOR}`);

      await item(ana, "Mine").getByRole("textbox").pressSequentially("?");
      await ana.keyboard.press("Control+z");
      await begins(ana, "Mine", `-${STAFF_DOOR}`);

      await database.sql("UPDATE items SET title = 'Theirs' WHERE title = 'Mine'");
      await begins(ana, "Theirs");
      for (let step = 0; step < 2; step++) await ana.keyboard.press("Control+z");
      await button(ana, "Undo").and(ana.locator("[aria-disabled=true]")).waitFor();
      await sent(ana);
      await begins(ana, "Theirs", STAFF_DOOR);
    },
  );

  await story(
    "a branch goes to the trash and comes back whole, and its history says so",
    ["ana", "ben"],
    async (pages) => {
      const [ana, ben] = pages;
      await nest();
      await rename(ana, FRONT_DOOR, "Doors");
      await begins(ana, "Doors", `-${STAFF_DOOR}`);
      await button(ana, "Trash: Doors").click();
      await begins(ben, PAINT);
      await ben.getByText("Trash (2)").click();
      assert.match(await ben.locator("#trashed li").innerText(), /^Doors\n.*with 1 under it/);
      await button(ben, "Restore: Doors").click();
      for (const page of pages) await begins(page, "Doors", `-${STAFF_DOOR}`);

      await button(ana, "Fields and history: Doors").click();
      await item(ben, "Doors").getByRole("checkbox").check();
      const history = ana.getByRole("list", { name: "History" });
      await history.getByText("Ben closed it").waitFor();
      assert.deepEqual((await history.locator("span").allInnerTexts()).slice(0, 5), [
        "Ben closed it",
        "Ben restored it",
        "Ana trashed it",
        `Ana renamed it from “${FRONT_DOOR}” to “Doors”`,
        "The office added it",
      ]);
    },
  );

  await story("a crew defines fields, and everyone sees their values", ["ana", "ben"], async ([ana, ben]) => {
    const chips = (hasText) => item(ben, FRONT_DOOR).locator(".chips", { hasText }).waitFor();
    await button(ana, `Fields and history: ${FRONT_DOOR}`).click();
    await addField(ana, "Hours", "Number");
    await addField(ana, "Trades", "Several choices", "Joinery, Glazing, Paint");
    await ana.getByRole("spinbutton", { name: "Hours" }).fill("1.5");
    for (const name of ["Paint", "Joinery"]) await ana.getByRole("checkbox", { name, exact: true }).check();
    await chips(/^Hours: 1.5Trades: Joinery, Paint$/);
    await assertAccessible(ana);
    await ana.keyboard.press("Control+z");
    await button(ana, "Clear Hours").click();
    await chips(/^Trades: Paint$/);
    await undoInRussian(ana);
    await chips(/^Hours: 1.5Trades: Paint$/);
  });

  await story(
    "a project starts from a template, whole and before the server has heard",
    ["ana", "ben"],
    async (pages) => {
      const [ana, ben] = pages;
      const release = await holdWrites(ana);
      await startProject(ana, "Quay Lofts", "HF-112");
      await ana.getByText("The job code “HF-112” is already in use").waitFor();
      await startProject(ana, "Quay Lofts", "HF-130");
      async function showsCopy(page) {
        await page.getByRole("heading", { name: "Quay Lofts" }).waitFor();
        await begins(page, "Kitchen", "-Align the cabinet doors", "-Seal the worktop", "Bathroom", "-Check the grout");
        await item(page, "Check the grout").getByText("Trade: Tiling").waitFor();
      }
      await showsCopy(ana);
      release();
      await ben.getByRole("link", { name: "Quay Lofts" }).click();
      await showsCopy(ben);
      await rename(ben, "Kitchen", "Galley");
      await begins(ana, "Galley");
      assert.equal(await database.value("SELECT count(*)::int FROM items WHERE title = 'Kitchen'"), 1);
    },
  );
});
