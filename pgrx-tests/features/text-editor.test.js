// `<ship-text>` and presence, as Punchlist has them.
import assert from "node:assert/strict";
import { test } from "node:test";
import { assertAccessible } from "../harness/axe.js";
import { undoInRussian } from "../harness/browser.js";
import { poll } from "../harness/index.js";
import { Line } from "../harness/line.js";
import { FRONT_DOOR, footer, item, punchlist, STAFF_DOOR } from "../harness/punchlist.js";

const sheet = (page) => page.getByRole("textbox", { name: "Notes" });

async function openNotes(page, title = FRONT_DOOR) {
  await item(page, title).locator("[name=detail]").click();
  await page.locator(".ship-sheet[contenteditable=true]").click();
}

async function shows(page, expected) {
  const has = async () => (await sheet(page).textContent()) === expected;
  await poll(has, expected).catch(async () => assert.equal(await sheet(page).textContent(), expected));
}

async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

/** Chromium's own input method interface. */
async function inputMethod(page) {
  const session = await page.context().newCDPSession(page);
  return {
    compose: (text, range) =>
      session.send("Input.imeSetComposition", {
        text,
        selectionStart: text.length,
        selectionEnd: text.length,
        ...range,
      }),
    commit: (text) => session.send("Input.insertText", { text }),
  };
}

test("Punchlist's notes", async (t) => {
  const { url, database, story } = await punchlist(t);
  const behindLine = async (t, page) => {
    const line = await Line.start(t, url);
    await page.goto(page.url().replace(url, line.url));
    await item(page, FRONT_DOOR).waitFor();
    return line;
  };
  const update = (notes) => database.sql("UPDATE items SET notes = $1 WHERE title = $2", [notes, FRONT_DOOR]);
  const stored = (notes) => database.reaches("SELECT notes = $1 FROM items WHERE title = $2", [notes, FRONT_DOOR]);
  const start = async (notes, ...pages) => {
    await update(notes);
    for (const page of pages) {
      await openNotes(page);
      await shows(page, notes);
      await press(page, "Control+End");
    }
  };

  await story("two people see each other, and type with an IME and offline", ["ana", "ben"], async ([ana, ben], t) => {
    const line = await behindLine(t, ben);
    await ana.getByRole("img", { name: "Ben", exact: true }).waitFor();
    await start("Door: ", ana, ben);
    await ben.getByRole("img", { name: `Ana, in “${FRONT_DOOR}”` }).waitFor();
    await press(ben, "Home");
    const [bens, anas] = [ana.locator(".ship-carets [data-name=Ben]"), ben.locator(".ship-carets [data-name=Ana]")];
    const indent = async (caret, page) => (await caret.boundingBox())?.x - (await sheet(page).boundingBox()).x;
    await poll(async () => (await indent(bens, ana)) < 15 && (await indent(anas, ben)) > 35, "the carets");

    const ime = await inputMethod(ana);
    await ime.compose("と");
    await ben.keyboard.type("North ");
    await stored("North Door: ");
    await ime.compose("とびら");
    await ime.commit("扉");
    for (const page of [ana, ben]) await shows(page, "North Door: 扉");

    line.cut();
    await footer(ben, /Offline/);
    await ben.keyboard.type("side 🚪 ");
    await ime.compose("が");
    await ime.commit("が重い");
    await stored("North Door: 扉が重い");
    line.mend();
    for (const page of [ana, ben]) await shows(page, "North side 🚪 Door: 扉が重い");
    await stored("North side 🚪 Door: 扉が重い");

    await press(ben, "Control+z");
    await poll(async () => !(await sheet(ana).textContent()).includes("side"), "the undo");
    assert.match(await sheet(ana).textContent(), /Door: 扉が重い$/);
    await press(ben, "Control+a");
    const painted = () => [...CSS.highlights.values()].flatMap((ranges) => [...ranges].map(String)).join();
    await poll(async () => (await ana.evaluate(painted)).endsWith("重い"), "the selection");
    await assertAccessible(ana);
    await ben.close();
    await ana.locator("#viewers li, .ship-carets span").first().waitFor({ state: "detached" });
  });

  await story("Ctrl+Z undoes typing on a Cyrillic layout", ["ana"], async ([ana]) => {
    await start("Дверь", ana);
    await ana.keyboard.type(" скрипит");
    await stored("Дверь скрипит");
    await undoInRussian(ana);
    await stored("Дверь");
  });

  await story("a browser that cannot paint selections still shows the caret", ["ana", "ben"], async ([ana, ben]) => {
    await ana.evaluate(() => Object.defineProperty(CSS, "highlights", { value: undefined }));
    await start("Door: heavy", ana, ben);
    await press(ben, "Shift+Home");
    const left = async (locator) => (await locator.boundingBox())?.x;
    const isAtStart = async () =>
      (await left(ana.locator(".ship-carets [data-name=Ben]"))) < (await left(sheet(ana))) + 15;
    await poll(isAtStart, "the caret");
  });

  await story("a paste is plain text, and an input method replaces the selection", ["ana"], async ([ana]) => {
    await start("one 👩‍👩‍👧", ana);
    await press(ana, "Backspace");
    await shows(ana, "one ");
    await sheet(ana).evaluate((element) => {
      const clipboardData = new DataTransfer();
      clipboardData.setData("text/plain", "a\r\nb\0");
      clipboardData.setData("text/html", "<img src=x>");
      getSelection().selectAllChildren(element);
      element.dispatchEvent(new ClipboardEvent("paste", { clipboardData, cancelable: true }));
    });
    await stored("a\nb\uFFFD");
    const ime = await inputMethod(ana);
    await press(ana, "Control+a");
    for (const [composed, committed] of [
      ["ㅎ", "한"],
      ["x", ""],
      ["ㄱ", "글"],
    ]) {
      await ime.compose(composed);
      await (committed ? ime.commit(committed) : ime.compose(""));
    }
    await ime.compose("한국", { replacementStart: 0, replacementEnd: 2 });
    await ime.commit("한국어");
    await stored("한국어");
    await shows(ana, "한국어");
  });

  await story("links are safe, a reference is one character, and an extension's nodes stay", ["ana"], async ([ana]) => {
    await start("see this, that", ana);
    await ana.evaluate(async () => {
      const { db } = await import("/db.js");
      const id = document.querySelector("#items li:has([aria-label*='Front door'])").dataset.key;
      const text = db.text.items.notes(id.replace(/[^\da-f-]/g, ""));
      text.mark(4, 8, { link: "https://example.com/" });
      text.mark(10, 14, { link: "javascript:alert(1)" });
      text.refer(14, { table: "stock", key: "7" });
    });
    await shows(ana, "see this, thatstock 7");
    assert.deepEqual(
      await sheet(ana)
        .locator("a")
        .evaluateAll((links) => links.map(String)),
      ["https://example.com/"],
    );
    await press(ana, "Control+End", "Backspace");
    await shows(ana, "see this, that");

    await sheet(ana).evaluate((element) => {
      const badge = () => Object.assign(document.createElement("x-badge"), { textContent: "!" });
      const [block, range] = [element.firstChild, new Range()];
      range.setStart(block.firstChild.firstChild, 1);
      range.setEnd(block.firstChild.firstChild, 3);
      range.surroundContents(document.createElement("mark"));
      block.querySelector("a").append(badge());
      block.prepend(badge());
      element.prepend(badge());
    });
    await ana.keyboard.type(" too");
    await stored("see this, that too");
    await update("I see this, that too");
    await shows(ana, "!!I see this!, that too");
    const ime = await inputMethod(ana);
    await ime.compose("か");
    await ime.commit("か");
    await ana.evaluate(() => document.execCommand("insertText", false, "?"));
    await stored("I see this, that tooか?");
    assert.equal(await sheet(ana).locator("mark, x-badge").count(), 4);
  });

  await story("what is typed offline outlasts its tab, in notes that were never opened", ["ana"], async ([ana], t) => {
    const [line, address] = [await behindLine(t, ana), ana.url()];
    await ana.evaluate(async () => {
      const { db } = await import("/db.js");
      const notes = db.query.all_my_work();
      await new Promise((resolve) => notes.subscribe(({ data }) => data && resolve()));
    });
    line.cut();
    await footer(ana, /Offline/);
    await openNotes(ana);
    await press(ana, "Control+a");
    await ana.keyboard.type("Typed in the basement");
    const sketched = async () => {
      const { name } = (await indexedDB.databases()).find(({ name }) => name.endsWith("sketches"));
      const result = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
      const database = await result(indexedDB.open(name));
      const all = await result(database.transaction("sketches").objectStore("sketches").getAll());
      database.close();
      return JSON.stringify(all).includes("basement");
    };
    await poll(() => ana.evaluate(sketched), "the disk");
    await ana.goto("about:blank");
    line.mend();
    await ana.goto(address);
    await stored("Typed in the basement");
  });

  await story("refused text is shown until it is tried again", ["ana"], async ([ana], t) => {
    await start("Start", ana);
    const allow = () => database.sql("DROP POLICY IF EXISTS frozen ON items");
    t.after(allow);
    await database.sql("CREATE POLICY frozen ON items AS RESTRICTIVE FOR UPDATE USING (false)");
    await ana.keyboard.insertText(" kept");
    await ana.locator("ship-text blockquote", { hasText: "kept" }).waitFor();
    await shows(ana, "Start");
    await assertAccessible(ana);
    await allow();
    await ana.locator("ship-text").getByRole("button", { name: "Retry" }).click();
    await shows(ana, "Start kept");
    await openNotes(ana, STAFF_DOOR);
    assert.doesNotMatch(await sheet(ana).textContent(), /kept/);
  });
});
