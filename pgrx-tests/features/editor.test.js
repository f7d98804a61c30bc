// `<ship-text>` and drafts on a page of their own, in each browser. text-editor.test.js has them as Punchlist does.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Device } from "../../client/tests/support/device.js";
import { diskOf } from "../../client/tests/support/stockroom.js";
import { NOTES } from "../fixtures/notes.js";
import { inEachBrowser } from "../harness/engines.js";
import { poll, scratchFolder, shipDev, tokenFor } from "../harness/index.js";

const SCHEMA = `CREATE EXTENSION IF NOT EXISTS ship_sync; ${NOTES}
  ALTER TABLE pages ADD title text NOT NULL DEFAULT '';
  CREATE FUNCTION retitle(page int, to_title text) RETURNS void
  BEGIN ATOMIC UPDATE pages SET title = to_title WHERE id = page; END;
  SELECT ship.mutation('retitle');
  CREATE POLICY tenant ON pages AS RESTRICTIVE FOR UPDATE
  USING (current_setting('request.jwt.claims', true)::jsonb ->> 'org' IS DISTINCT FROM 'other');`;

const textOf = (page) => page.evaluate(() => sheet.textContent);
const inside = (page, selector) =>
  page.evaluate((selector) => Array.from(sheet.querySelectorAll(selector), (each) => each.textContent), selector);

async function shows(page, expected) {
  let text;
  const isThere = async () => {
    text = await textOf(page);
    return text === expected;
  };
  await poll(isThere, () => `${JSON.stringify(expected)}, not ${JSON.stringify(text)}`);
}

async function press(page, ...keys) {
  await page.bringToFront();
  await page.evaluate(() => editor.focus());
  for (const key of keys) await page.keyboard.press(key);
}

async function typeAtEnd(page, text) {
  await press(page, "Control+End");
  await page.keyboard.type(text);
}

inEachBrowser("the editor", async (t, engine) => {
  const schema = join(scratchFolder(), "schema.sql");
  writeFileSync(schema, SCHEMA);
  const [browser, { url, database }] = await Promise.all([engine.launch(t), shipDev(t, [`--schema=${schema}`])]);
  let id = 0;
  const stored = (text) => database.reaches("SELECT ship.plain_text('pages', 'body', $1::int) = $2", [id, text]);

  /** A new tab, or that one reloaded, with the story's page in its editor. */
  async function open(device, reloaded, claims) {
    await reloaded?.reload();
    const page = reloaded ?? (await device.blank());
    await page.evaluate(
      async ([token, id]) => (await import("/support/notebook.js")).open(token, id),
      [tokenFor("ana", claims), id],
    );
    return page;
  }

  const story = (name, body, tell) =>
    t.test(name, async (t) => {
      await database.sql("INSERT INTO pages (id, team, body) VALUES ($1, 'north', $2)", [++id, body]);
      const device = await Device.start(t, browser, url);
      await tell(await open(device), device, t);
      assert.deepEqual(device.errors, []);
    });

  async function goOffline(device, page, body) {
    await poll(async () => (await diskOf(page)).includes(body), "the document to be stored");
    device.online = false;
    await open(device, page);
  }

  await story("keys, marks and the clipboard", "", async (page) => {
    await typeAtEnd(page, "one 🚪");
    await press(page, "Backspace", "Control+b");
    await page.keyboard.type("two");
    await press(page, "Control+b", "Enter", "Enter");
    await page.keyboard.type("<i>three</i> four");
    await press(page, "Control+Backspace", "ArrowUp", "Delete");
    await shows(page, "one two\n<i>three</i> ");
    assert.deepEqual(await inside(page, "strong, i"), ["two"]);
    await press(page, "Control+Home", "Shift+End", "Control+x", "Control+End", "Control+v", "Control+v");
    await shows(page, "\n<i>three</i> one twoone two");
    if (!engine.hasPlainClipboard) assert.deepEqual(await inside(page, "strong"), ["two", "two"]);
    await stored("\n<i>three</i> one twoone two");
  });

  await story("a reference is one character, and the caret stays put while others type", "see ", async (page) => {
    await page.evaluate(() => note.refer(4, { table: "stock", key: "7" }));
    await shows(page, "see stock 7");
    await typeAtEnd(page, "!");
    await stored("see \uFFFC!");
    await press(page, "Backspace", "Backspace");
    await stored("see ");
    await database.sql("UPDATE pages SET body = 'I ' || ship.plain_text('pages', 'body', id) WHERE id = $1", [id]);
    await shows(page, "I see ");
    await page.keyboard.type("it");
    await stored("I see it");
  });

  const lines = Array.from({ length: 400 }, (_, line) => `Line ${line} of the survey\n`).join("");
  await story("a long document is edited across its blocks", lines + "long ".repeat(8000), async (page) => {
    const blocks = await inside(page, ":scope > div");
    let expected = blocks.join("");
    for (const block of [blocks.length - 1, 1]) {
      const at = blocks.slice(0, block).join("").length;
      await press(page);
      await page.evaluate((block) => {
        sheet.children[block].scrollIntoView();
        getSelection().collapse(sheet.children[block], 0);
      }, block);
      for (const key of ["Backspace", "+"]) await page.keyboard.press(key);
      expected = `${expected.slice(0, at - 1)}+${expected.slice(at)}`;
      const text = await textOf(page);
      assert.deepEqual([text.indexOf("+"), text.length], [at - 1, expected.length]);
    }
    await stored(expected);
    await press(page, "Control+a", "x");
    await stored("x");
    assert.equal((await inside(page, ":scope > div")).length, 1);
    await press(page, "Control+z");
    await poll(async () => (await inside(page, ":scope > div")).length > 4, "the undo");
  });

  await story("Ctrl+Z takes back typing after the editor has shown another document", "Door", async (page) => {
    await typeAtEnd(page, "s");
    await stored("Doors");
    await page.evaluate(() => until(note, ({ data }) => data.is_saved));
    for (const shown of [1, id]) await page.evaluate((shown) => show(shown), shown);
    await press(page, "Control+z");
    await stored("Door");
    await shows(page, "Door");
  });

  await story(
    "offline tabs see and edit each other's typing, which outlasts them",
    "To do: ",
    async (first, device) => {
      await goOffline(device, first, "To do");
      const second = await open(device);
      await typeAtEnd(first, "Order 2 hinges.");
      await shows(second, "To do: Order 2 hinges.");
      await press(second, "Control+End", "Backspace");
      await second.keyboard.type(", and call.");
      await shows(first, "To do: Order 2 hinges, and call.");
      await first.close();
      await open(device, second);
      await shows(second, "To do: Order 2 hinges, and call.");
      await device.reconnect();
      await stored("To do: Order 2 hinges, and call.");
      await poll(async () => (await diskOf(second)).includes('"sketches":[]'), "the sketch to be erased");
      await shows(second, "To do: Order 2 hinges, and call.");
    },
  );

  await story("sentences that two offline tabs type at once at one place stay whole", "[]", async (first, device) => {
    await goOffline(device, first, "[]");
    const tabs = [first, await open(device)];
    const sentences = ["Order 2 hinges.", "Oil the rollers."];
    await Promise.all(tabs.map((tab, at) => tab.evaluate((keys) => typeSlowly(1, keys), sentences[at])));
    let text;
    const hasBoth = async () => {
      text = await textOf(first);
      return text.length === 33;
    };
    await poll(hasBoth, () => `both sentences, not ${text}`);
    assert.deepEqual(
      text
        .slice(1, -1)
        .split(/(?<=\.)/)
        .sort(),
      sentences.toSorted(),
    );
    await shows(tabs[1], text);
    await device.reconnect();
    await stored(text);
  });

  await story("typing waits for the claims that it was made under", "Door", async (page, device) => {
    await goOffline(device, page, "Door");
    await typeAtEnd(page, "s creak");
    await poll(async () => (await diskOf(page)).includes(" creak"), "the typing to be stored");
    await page.reload();
    device.online = true;
    await open(device, page, { org: "other" });
    await page.evaluate(() => note.replace(0, 0, "Refused"));
    await page.evaluate(() => until(note, ({ data }) => data.is_saved && data.failed.length));
    assert.deepEqual(await page.evaluate(() => note.get().data.failed.map(({ text }) => text)), ["Refused"]);
    await open(device, page);
    await stored("Doors creak");
  });

  await story("a reload commits a draft", "", async (page, device) => {
    await page.evaluate(() => title.focus());
    await page.keyboard.type("Half a thought");
    await open(device, page);
    await database.reaches("SELECT title = 'Half a thought' FROM pages WHERE id = $1", [id]);
  });
});
