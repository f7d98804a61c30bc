import assert from "node:assert/strict";
import { test } from "node:test";
import { assertAccessible } from "../harness/axe.js";
import { poll } from "../harness/index.js";
import { Line } from "../harness/line.js";
import {
  addField,
  begins,
  button,
  drag,
  FRONT_DOOR,
  footer,
  grip,
  holdWrites,
  item,
  PAINT,
  punchlist,
  rename,
  STAFF_DOOR,
  sent,
  startProject,
} from "../harness/punchlist.js";

const PHONE = { width: 390, height: 780 };
const TILE = "Replace stained ceiling tile in surgery 2";
const says = (part, text) => part.getByText(text).first().waitFor();
const openItem = (page, title) => button(page, `Fields and history: ${title}`).click();
/** Closes the client, which resolves once all is on disk. */
const store = (page) => page.evaluate(async () => (await import("/db.js")).db.close());
const dialog = (page) => page.getByRole("dialog");

async function takeTile(page, title) {
  await button(item(page, title), "Use part").click();
  await button(dialog(page), "Ceiling tile").click();
}

async function add(page, title) {
  await page.getByRole("textbox", { name: "New item" }).fill(title);
  await page.keyboard.press("Enter");
}

/** Answers the page's next question, and gives its text. */
function answer(page, how) {
  return page.waitForEvent("dialog").then((asked) => asked[how]().then(() => asked.message()));
}

/** What is drawn past the side of the window, or of the card that it is in. */
function overflowing() {
  const isOut = (element) => {
    const [own, frame] = [element, element.closest(".card, dialog, #detail") ?? document.body].map((it) =>
      it.getBoundingClientRect(),
    );
    return (
      own.width > 1 &&
      (own.right > Math.min(frame.right, document.documentElement.clientWidth) + 1 || own.left < frame.left - 1)
    );
  };
  const all = [...document.querySelectorAll("body *:not(#projects *, option)")].filter((it) => it.checkVisibility());
  const isCut = (element) =>
    element.matches("h1, h2, p, label, span") &&
    element.scrollWidth > element.clientWidth + 1 &&
    element.clientWidth > 1;
  return all.filter((element) => isOut(element) || isCut(element)).map(({ outerHTML }) => outerHTML.slice(0, 80));
}

test("Punchlist, when things go wrong", async (t) => {
  const { url, database, open, story } = await punchlist(t);
  const tiles = () => database.value("SELECT on_hand FROM stock WHERE sku = 'Ceiling tile'");
  const nest = (child, parent) =>
    database.sql("UPDATE items SET parent_id = (SELECT id FROM items WHERE title = $2) WHERE title = $1", [
      child,
      parent,
    ]);

  /** Loads the page again through a line that the story can cut. */
  async function behindLine(t, page) {
    const line = await Line.start(t, url);
    await page.goto(`${line.url}/?user=ana`);
    await item(page, FRONT_DOOR).waitFor();
    const cut = () => Promise.all([line.cut(), footer(page, "Offline")]);
    const mend = () => Promise.all([line.mend(), page.evaluate(() => dispatchEvent(new Event("online")))]);
    return { cut, mend };
  }

  await story(
    "an item that is closed or trashed takes no second part, and its user is told",
    ["ana", "ben"],
    async ([ana, ben]) => {
      const release = await holdWrites(ana);
      // From the bottom up, since a row that waits gains a note, which moves those under it.
      for (const title of [STAFF_DOOR, FRONT_DOOR]) await takeTile(ana, title);
      await button(ben, `Trash: ${STAFF_DOOR}`).click();
      await takeTile(ben, FRONT_DOOR);
      await sent(ben);
      release();
      await footer(ana, "2 changes not saved");
      for (const title of [FRONT_DOOR, STAFF_DOOR]) {
        const failure = ana.locator("ship-changes li", { hasText: `Close “${title}” with a part (Ceiling tile)` });
        await says(failure, "already closed or in the trash, so the part stays in the van");
      }
      assert.equal(await tiles(), 11);
    },
  );

  await story("a double click does one thing, unless it stays on its button", ["ana"], async ([ana]) => {
    await button(ana, `Trash: ${FRONT_DOOR}`).dblclick();
    await begins(ana, STAFF_DOOR, PAINT);
    await button(ana, "Restock Ceiling tile").dblclick();

    // The dialog opens with a part under the pointer.
    const under = await button(item(ana, TILE), "Use part").evaluate((use) => {
      const [picker, { left, top }] = [document.getElementById("picker"), use.getBoundingClientRect()];
      picker.showModal();
      const part = picker.querySelector("li:nth-child(2) button").getBoundingClientRect();
      picker.style.translate = `${left - part.left}px ${top - part.top}px`;
      const { textContent } = document.elementFromPoint(left + 10, top + 10);
      picker.close();
      return { textContent, x: left + 10, y: top + 10 };
    });
    assert.match(under.textContent, /Ceiling tile/);
    await ana.mouse.dblclick(under.x, under.y);
    await button(dialog(ana), "Cancel").click();

    // Safari counts each tap as a first one.
    await (await ana.context().newCDPSession(ana)).send("Emulation.setTouchEmulationEnabled", { enabled: true });
    await ana.evaluate(() => {
      const taps = [1, 2].map(() => new MouseEvent("click", { bubbles: true, cancelable: true, detail: 1 }));
      for (const tap of taps) document.querySelector("#items .trash").dispatchEvent(tap);
    });
    await sent(ana);
    assert.equal(await tiles(), 14);
    assert.equal(await database.value("SELECT count(archived_at)::int FROM items"), 2);
    assert.equal(await database.value("SELECT status FROM items WHERE title = $1", [TILE]), "open");
  });

  await story("× clears a value, and removing a field asks first and can be taken back", ["ana"], async ([ana]) => {
    const chips = (title) => item(ana, title).locator(".chips");
    for (const title of [FRONT_DOOR, STAFF_DOOR]) {
      await openItem(ana, title);
      if (title === FRONT_DOOR) for (const name of ["Room", "Trade"]) await addField(ana, name, "Text");
      for (const name of ["Room", "Trade"]) await ana.getByRole("textbox", { name }).fill(`A ${name}`);
      await ana.keyboard.press("Enter");
    }
    await button(ana, "Clear Room").dblclick();
    await says(chips(STAFF_DOOR), "Trade");
    assert.deepEqual(await ana.locator(".chips").allTextContents(), ["Room: A RoomTrade: A Trade", "Trade: A Trade"]);

    await button(ana, "Edit the field Room").click();
    for (const how of ["dismiss", "accept"]) {
      await says(chips(FRONT_DOOR), "Room");
      const [question] = await Promise.all([answer(ana, how), button(ana, "Remove the field").click()]);
      assert.match(question, /Remove Room from every item/);
    }
    await chips(FRONT_DOOR).getByText("Room").waitFor({ state: "detached" });
    await sent(ana);
    await ana.reload();
    await openItem(ana, FRONT_DOOR);
    await ana.getByText("Removed fields").click();
    await button(ana, "Restore the field Room").click();
    await says(chips(FRONT_DOOR), "Room: A Room");
  });

  await story(
    "a history has notes, fields and the device's time, grows on demand, and loads after an outage",
    ["ana"],
    async ([ana], t) => {
      const history = ana.getByRole("list", { name: "History" });
      const edit = (change) => database.sql(`UPDATE items SET ${change} WHERE id = md5('HF-112a0')::uuid`);
      for (let count = 1; count <= 16; count++) await edit(`status = '${count % 2 ? "blocked" : "open"}'`);
      for (let count = 1; count <= 25; count++) await edit(`notes = 'Needs ${count} screws'`);
      // Her device's clock is years behind, as that of work which waited so long would be.
      await ana.clock.setSystemTime("2020-02-03T08:09:00");
      const line = await behindLine(t, ana);
      await line.cut();
      await openItem(ana, FRONT_DOOR);
      await says(ana, "The history needs a connection");
      await item(ana, FRONT_DOOR).getByRole("checkbox").check();
      await line.mend();
      await says(history, "Ana closed it");
      await addField(ana, "Hours", "Number");
      await ana.getByRole("spinbutton", { name: "Hours" }).fill("2");
      await ana.keyboard.press("Enter");
      await says(history, "Ana set Hours to “2”");
      const [, closed, notes, older] = await history.getByRole("listitem").allInnerTexts();
      assert.match(closed, /Feb 3, 2020, .* by their device’s clock, sent /);
      assert.match(notes, /^The office wrote “Needs 25 screws” in the notes/);
      assert.match(older, /^The office reopened it/);
      assert.equal(await history.getByText("The office added it").count(), 0);
      await button(ana, "Show earlier").click();
      await says(history, "The office added it");
    },
  );

  await story(
    "a job code that turns out to be taken is corrected, and the work under it is kept",
    ["ana", "ben"],
    async ([ana, ben]) => {
      const release = await holdWrites(ana);
      await startProject(ana, "Quay Lofts", "HF-130");
      await begins(ana, "Kitchen");
      await add(ana, "Oil the gate");
      await startProject(ben, "Mill Yard", "HF-130");
      await sent(ben);
      release();
      await says(ana, "Another project has the job code “HF-130”");
      await ana.getByRole("link", { name: "Mill Yard" }).click();
      await ana.getByRole("heading", { name: "Mill Yard" }).waitFor();
      await ana.goBack();
      await button(ana, "Change the job code").click();
      await assertAccessible(ana);
      await dialog(ana).getByLabel("Job code").fill("HF-131");
      await button(ana, "Save").click();
      await footer(ana, /^Live$/);
      await ben.getByRole("link", { name: "Quay Lofts HF-131" }).click();
      await item(ben, "Oil the gate").waitFor();
    },
  );

  await story(
    "a failure is in plain words, with the thing's name and the typed text, also after a reload",
    ["ana"],
    async ([ana]) => {
      await button(ana, "Restock Door closer").click();
      await sent(ana);
      const release = await holdWrites(ana);
      await button(ana, "Undo").click();
      await drag(ana, STAFF_DOOR, PAINT, 0.5);
      await rename(ana, FRONT_DOOR, "Door sticks when it rains");
      await database.sql(`UPDATE stock SET on_hand = 0; DELETE FROM items WHERE title = '${FRONT_DOOR}';
      UPDATE items SET archived_at = now() WHERE title = '${PAINT}'`);
      release();
      await says(ana.locator("footer"), "Not undone: Restock Door closer. The van has none left.");
      await footer(ana, "3 changes not saved");
      await says(
        item(ana, STAFF_DOOR, "failed"),
        `Not saved: Move “${STAFF_DOOR}”. The item that it would be under is in the trash.`,
      );
      await ana.getByRole("link", { name: "Northgate Library" }).click();
      await store(ana);
      await ana.reload();
      await footer(ana, "3 changes not saved");
      assert.deepEqual(await ana.locator("ship-changes li span").allTextContents(), [
        ...["Undo: Restock Door closer", "Not saved. The van has none left."],
        ...[`Move “${STAFF_DOOR}”`, "Not saved. The item that it would be under is in the trash."],
        ...[
          `Rename “${FRONT_DOOR}” to “Door sticks when it rains”`,
          "Not saved. It has been deleted, or is no longer your crew's.",
        ],
      ]);
    },
  );

  await story("an undo says when it was skipped, and when it acted in another project", ["ana"], async ([ana]) => {
    const news = ana.locator("footer");
    await rename(ana, STAFF_DOOR, "Latch");
    await rename(ana, FRONT_DOOR, "Mine");
    await sent(ana);
    await database.sql("UPDATE items SET title = 'Theirs' WHERE title = 'Mine'");
    await button(ana, "Undo").click();
    await says(news, `Not undone: Rename “${FRONT_DOOR}” to “Mine”. Someone else has worked on it since.`);
    await ana.getByRole("link", { name: "Northgate Library" }).click();
    await ana.getByRole("heading", { name: "Northgate Library" }).waitFor();
    await button(ana, "Undo").click();
    await says(news, `Undone in Pier Street Dental: Rename “${STAFF_DOOR}” to “Latch”`);
    await assertAccessible(ana);
    await news.getByRole("link").click();
    await begins(ana, "Theirs", STAFF_DOOR);
  });

  await story(
    "offline, a row that an undo takes away is marked as leaving, and no longer counts",
    ["ana"],
    async ([ana], t) => {
      const line = await behindLine(t, ana);
      await says(ana, "Trash (0)");
      await ana.locator("#trashed ul[data-state=success]").waitFor({ state: "attached" });
      await line.cut();
      await add(ana, "Oil the gate");
      await button(ana, `Trash: ${FRONT_DOOR}`).click();
      await ana.getByText("Trash (1)").click();
      for (const _ of ["the trashing", "the insert"]) await button(ana, "Undo").click();
      for (const row of [item(ana, "Oil the gate"), ana.locator("#trashed li")]) await says(row, "Leaves this list");
      const lineThrough = (element) => getComputedStyle(element).textDecorationLine === "line-through";
      assert.ok(await item(ana, "Oil the gate").getByRole("textbox").evaluate(lineThrough));
      await Promise.all([says(ana, "Trash (0)"), says(ana, "2 of 7 done")]);
    },
  );

  await story(
    "a child that was trashed before its parent is listed, and the newest comes first",
    ["ana"],
    async ([ana]) => {
      for (const child of [STAFF_DOOR, PAINT]) await nest(child, FRONT_DOOR);
      await begins(ana, FRONT_DOOR, `-${STAFF_DOOR}`, `-${PAINT}`);
      for (const title of [STAFF_DOOR, TILE, FRONT_DOOR]) await button(ana, `Trash: ${title}`).click();
      await ana.getByText("Trash (4)").click();
      assert.deepEqual(await ana.locator("#trashed li .trashed > span").allTextContents(), [
        `${FRONT_DOOR}with 1 under it`,
        TILE,
        STAFF_DOOR,
      ]);
    },
  );

  await story(
    "a link shows the notes and fields that it delivers, and once replaced is not live",
    ["ana"],
    async ([ana]) => {
      await openItem(ana, FRONT_DOOR);
      await ana.getByRole("textbox", { name: "Notes" }).fill("Gate code 4711");
      await addField(ana, "Urgent", "Yes or no");
      await ana.getByRole("checkbox", { name: "Urgent" }).check();
      await button(ana, "Share").click();
      const address = async () =>
        `${url}/${await ana.getByRole("link", { name: "Read-only link" }).getAttribute("href")}`;
      const guest = await open(await address());
      for (const text of ["Gate code 4711", "Urgent: yes", "Live"]) await says(guest, text);
      await Promise.all([answer(ana, "accept"), button(ana, "Replace the link").click()]);
      await says(guest, "This link does not lead to a project");
      assert.equal(await guest.locator("ship-status").isVisible(), false);
      await says(ana, "This is a new link");
      await guest.goto(await address());
      await says(guest, "Gate code 4711");
    },
  );

  await story(
    "blank and repeated names are refused, and a project and a field's choices can be edited",
    ["ana"],
    async ([ana]) => {
      await add(ana, "  ");
      await says(ana, "Enter a title");
      await openItem(ana, FRONT_DOOR);
      await addField(ana, "Trade", "One choice", "Joinery, Glazing");
      for (const [name, choices, complaint] of [
        [" ", "A", "Enter a field name"],
        ["trade ", "A", "The field name “trade” is already in use"],
        ["Floor", " , ", "Enter at least one choice"],
        ["Floor", "First, first", "The choice “first” is already in use"],
      ]) {
        await addField(ana, name, "One choice", choices);
        await says(ana, complaint);
      }
      await ana.getByRole("combobox", { name: "Trade" }).selectOption("Joinery");
      await button(ana, "Edit the field Trade").click();
      await assertAccessible(ana);
      for (const [name, text] of Object.entries({
        Name: "Craft",
        "Choice: Joinery": "Carpentry",
        "Choice: Glazing": "",
        "More choices": "Tiling",
      })) {
        await dialog(ana).getByRole("textbox", { name }).fill(text);
      }
      await button(ana, "Save").click();
      await says(item(ana, FRONT_DOOR), "Craft: Carpentry");
      assert.deepEqual(await ana.locator("#fields option").allTextContents(), ["None", "Carpentry", "Tiling"]);

      await button(ana, "Edit the project").click();
      for (const [client, code, complaint] of [
        [" ", "HF-112", "Enter a client name"],
        ["Pier Clinic", "hf-118", "The job code “hf-118” is already in use"],
        ["Pier Clinic", "HF-113"],
      ]) {
        await dialog(ana).getByLabel("Client").fill(client);
        await dialog(ana).getByLabel("Job code").fill(code);
        await button(ana, "Save").click();
        if (complaint) await says(dialog(ana), complaint);
      }
      await database.reaches("SELECT true FROM projects WHERE (client_name, code) = ('Pier Clinic', 'HF-113')");
      assert.equal(
        await database.value("SELECT count(*)::int FROM items_properties WHERE scope_id = md5('HF-112')::uuid"),
        1,
      );
      await assert.rejects(database.sql("UPDATE projects SET client_name = ' '"), { code: "23514" });
    },
  );

  await story("a gateway's page does not replace the last good token", ["ana"], async ([ana]) => {
    await store(ana);
    await ana.route("**/dev/token*", (route) =>
      route.fulfill({ contentType: "text/html", body: "<h1>Sign in to the wifi</h1>" }),
    );
    await ana.route("**/v1/*", (route) => route.abort());
    await ana.reload();
    await item(ana, FRONT_DOOR).waitFor();
  });

  await story("on a phone, deep rows and long words fit, and notes have buttons for marks", ["ana"], async ([ana]) => {
    const long = "Donaudampfschifffahrtsgesellschaftskapitänskajütentürschloss".repeat(2);
    const fits = async () => assert.deepEqual(await ana.evaluate(overflowing), []);
    await ana.setViewportSize(PHONE);
    await database.sql(`
      UPDATE items SET parent_id = md5('HF-112a' || right(sort_key, 1)::int - 1)::uuid, status = 'blocked'
      WHERE project_id = md5('HF-112')::uuid AND sort_key > 'a0';
      UPDATE projects SET client_name = '${long}' WHERE code IN ('HF-112', 'HF-FLAT');
      UPDATE items SET title = '${long}' WHERE title = '${PAINT}'`);
    await item(ana, long).waitFor();
    await fits();
    await says(item(ana, long), /^Blocked$/);
    await button(item(ana, long), "Unblock").waitFor();
    assert.equal(await item(ana, FRONT_DOOR).getByText("Blocked").count(), 0);

    await openItem(ana, long);
    await addField(ana, long, "One choice", long);
    await ana.locator("#fields select").selectOption(long);
    await addField(ana, "Trades", "Several choices", long);
    await ana.locator("#fields").getByRole("checkbox").check();
    await fits();
    await ana.getByRole("textbox", { name: "Notes" }).fill("Urgent");
    await ana.keyboard.press("Control+a");
    await button(ana, "Bold").click();
    await ana.locator("#notes [data-mark-bold]", { hasText: "Urgent" }).waitFor();
    await button(ana.locator("#detail"), "Close").click();
    await button(ana, "New from template").click();
    await fits();
  });

  await story(
    "in a long list, a move scrolls along, Escape cancels it, and opening an item stays put",
    ["ana"],
    async ([ana]) => {
      await database.sql(`INSERT INTO items (id, project_id, title, sort_key)
      SELECT gen_random_uuid(), md5('HF-112')::uuid, 'Job ' || n, 'b' || n || 'V' FROM generate_series(10, 39) n`);
      const isInView = (title) =>
        item(ana, title).evaluate((row) => {
          const { left, top, width, height } = row.getBoundingClientRect();
          return row.contains(document.elementFromPoint(left + width / 2, top + height / 2));
        });
      await item(ana, "Job 39").waitFor();
      await grip(ana, FRONT_DOOR).hover();
      await ana.mouse.down();
      await ana.mouse.move(600, ana.viewportSize().height - 5, { steps: 2 });
      await poll(() => isInView("Job 39"), "the list to scroll");
      await item(ana, "Job 37").hover();
      await ana.locator("[data-drop]").waitFor();
      await ana.keyboard.press("Escape");
      await ana.mouse.up();
      assert.equal(await button(ana, "Undo").getAttribute("title"), "Nothing to undo");

      await grip(ana, "Job 37").focus();
      for (let count = 0; count < 15; count++) await ana.keyboard.press("ArrowUp");
      await sent(ana);
      assert.ok(await isInView("Job 37"));

      for (const size of [ana.viewportSize(), PHONE]) {
        await ana.setViewportSize(size);
        await button(ana, "Fields and history: Job 30").hover();
        const before = await ana.evaluate(() => scrollY);
        await openItem(ana, "Job 30");
        const { y } = await ana.getByRole("heading", { name: "Job 30" }).boundingBox();
        assert.deepEqual([await ana.evaluate(() => scrollY), y > 0 && y < size.height], [before, true]);
        await button(ana.locator("#detail"), "Close").click();
      }
    },
  );

  await story("an unknown address says so, and the user who was chosen stays signed in", ["ana"], async ([ana]) => {
    await ana.goto(`${url}/?user=ana#${await database.value("SELECT id FROM projects WHERE code = 'MP-37'")}`);
    await says(ana, "Your crew has no project at this address");
    assert.equal(await ana.locator("#project").isVisible(), false);
    await ana.getByRole("combobox", { name: "Signed in as" }).selectOption("cleo");
    await ana.getByRole("heading", { name: "Summit Climbing Gym" }).waitFor();
    await ana.goto(url);
    await ana.getByRole("heading", { name: "Summit Climbing Gym" }).waitFor();
  });
});
