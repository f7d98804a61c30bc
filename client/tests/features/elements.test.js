import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { assertAccessible } from "../../../pgrx-tests/harness/axe.js";
import { chromium } from "../../../pgrx-tests/harness/browser.js";
import { html, listHtml } from "../../compiled/runtime/features/elements/index.js";
import { site } from "../support/site.js";
import { confirmed, success, viewOf } from "../support/stage.js";

const read = (path) => readFileSync(new URL(path, import.meta.url), "utf8");
const THREE = success([1, 2, 3].map((id) => confirmed(id)));
const failure = (code, write) => ({ code, message: `because of ${code}`, write });
const EVERY_ENTRY = [
  confirmed(1, '\n</textarea>"<b>\r'),
  { ...confirmed(2), state: "saving" },
  { ...confirmed(3), state: "pending", filtered_out: false },
  { ...confirmed(4), state: "pending", filtered_out: true },
  { ...confirmed(5), state: "corrected", from: confirmed(5).value },
  { ...confirmed(6, "Tried"), state: "failed", base: confirmed(6).value, failure: failure("refused", 60) },
  { ...confirmed(7), state: "failed", base: null, failure: failure("contract_changed", 70) },
];
const write = (id, kind, code) => ({ id, kind, name: "rename_item", args: {}, failure: code && failure(code, id) });
const EVERY_WRITE = {
  queued: [write(1, "accepted"), write(2, "request")],
  stored: 2,
  failed: [write(3, "request", "refused")],
  dead: [write(4, "accepted", "refused"), { id: 5, kind: "lost", count: 2, failure: failure("writes_lost") }],
};

test("the elements, in Chromium", async (t) => {
  let rendered = "";
  const document = () => html`<!doctype html><html lang="en"><meta name="color-scheme" content="light dark">
    <title>Items</title><link rel="stylesheet" href="/elements.css"><body style="background: Canvas">
    <main><h1>Items</h1><ship-list>${rendered}</ship-list><ship-changes></ship-changes></main>
    <footer><ship-status></ship-status></footer>`;
  const url = await site(t, {
    "/": () => ({ body: String(document()) }),
    "/elements.css": read("../../runtime/features/elements/elements.css"),
    "/stage.js": read("../support/stage.js"),
  });
  const { open, errors } = await chromium(t);
  const page = await open(url);
  const attach = (first) =>
    page.evaluate(async (first) => {
      const [elements, { stage }] = await Promise.all([
        import("/sync/runtime/features/elements/index.js"),
        import("/stage.js"),
      ]);
      Object.assign(globalThis, elements, stage(elements.html, first));
    }, first);
  /** `server` is what the page was rendered with. With a null `first`, the story attaches. */
  const story = (name, tell, first = THREE, server = undefined) =>
    t.test(name, async () => {
      rendered = server && listHtml(server, viewOf(html));
      await page.goto(url);
      if (first) await attach(first);
      await tell();
      assert.deepEqual(errors, []);
    });
  const row = (id) => page.locator(`ship-list li[data-key="${id}"]`);
  const title = (id) => row(id).getByRole("textbox", { name: "Title" });
  const show = (synced) => page.evaluate((synced) => items.set(synced), synced);
  const called = () => page.evaluate(() => calls.splice(0));
  const remoteEdit = (text) => show(success([confirmed(2), confirmed(3), confirmed(1, text)]));

  await story("every state says what it should, and axe-core finds nothing in it", async () => {
    const message = page.locator(".ship-message");
    const stale = { state: "stale", data: EVERY_ENTRY, as_of: Date.UTC(2027, 5, 15), failure: failure("network") };
    const states = [
      [{ state: "idle" }, /^Loading/, { connection: "connecting" }, /^Connecting$/],
      [{ state: "loading" }, /^Loading/, { connection: "live", reload: true }, /out of date.*Reload$/],
      [
        { state: "failure", failure: failure("storage") },
        /of storage/,
        { connection: "lost", failure: failure("bad_token") },
        /^Offline: because of bad_token$/,
      ],
      [success([]), /^Nothing here/, { connection: "live" }, /^Live$/],
      [{ state: "refreshing", data: EVERY_ENTRY }, /^$/, { connection: "connecting" }, /^Connecting$/],
      [
        stale,
        /^As of .*2027/,
        { connection: "lost", failure: stale.failure },
        /^Offline2 changes to send3 changes not saved$/,
      ],
    ];
    for (const [synced, said, status, footer] of states) {
      await show(synced);
      await page.evaluate((status) => db.status.set({ reload: false, ...status }), status);
      if (synced === stale) await page.evaluate((writes) => db.writes.set(writes), EVERY_WRITE);
      assert.match(await message.textContent(), said);
      assert.match(await page.locator("ship-status").textContent(), footer);
      await assertAccessible(page, synced.state);
    }
    await page.emulateMedia({ colorScheme: "dark" });
    await assertAccessible(page, "in the dark");
    await show({ ...stale, partial: true });
    await page.evaluate((writes) => db.writes.set({ ...writes, stored: undefined }), EVERY_WRITE);
    assert.match(await message.textContent(), /^As of .*there may be more/);
    assert.match(await page.locator("ship-status").textContent(), /to send, lost if this page closes/);
    await page.evaluate((writes) => db.writes.set(writes), EVERY_WRITE);
    const notes = await page
      .locator("ship-list li")
      .evaluateAll((rows) => rows.map((row) => row.querySelector(".ship-note")?.textContent));
    assert.deepEqual(notes, [
      undefined,
      undefined,
      "Waiting for confirmation",
      "Leaves this list once it is confirmed",
      "Adjusted by the server",
      "Not saved: because of refusedRetryDismiss",
      "Not saved: because of contract_changedDismiss",
    ]);
    assert.equal(await title(6).inputValue(), "Item 6");
    assert.equal(await page.locator("[data-filtered-out]").getAttribute("data-key"), "4");
    assert.equal(await page.locator("ship-list [role=alert]").textContent(), "Not saved: because of refused");
  });

  await story("retry and dismiss reach the queue, and the keyboard keeps its place when they go", async () => {
    await show(success(EVERY_ENTRY));
    await row(6).getByRole("button", { name: "Retry" }).press("Enter");
    await show(success(EVERY_ENTRY.with(5, confirmed(6))));
    assert.equal(await page.locator(":focus").getAttribute("data-key"), "6");

    const changes = page.locator("ship-changes");
    await page.evaluate((writes) => db.writes.set(writes), EVERY_WRITE);
    assert.equal(await changes.getByRole("listitem").count(), 3, "a connected queue is not listed");
    // A note that appears above the button would move it in the middle of the click.
    await page.evaluate(() => Promise.all(document.getAnimations().map(({ finished }) => finished)));
    await changes.getByRole("button", { name: "Retry all" }).click();
    await changes.getByRole("button", { name: "Dismiss" }).first().press("Enter");
    await page.evaluate((writes) => db.writes.set(writes), { ...EVERY_WRITE, queued: [], failed: [] });
    assert.equal(await page.locator(":focus").getAttribute("data-key"), "4");
    assert.deepEqual(await called(), [
      ["retry", 60],
      ["retry", 3],
      ["retry", 4],
      ["dismiss", 3],
    ]);
  });

  await story("a long queue is counted, and listed until it has drained", async () => {
    const queue = (count) =>
      page.evaluate((count) => {
        const queued = Array.from({ length: count }, (_, id) => ({ id, name: "restock", kind: "accepted" }));
        db.writes.set({ queued, stored: count, failed: [], dead: [] });
      }, count);
    const listed = page.locator("ship-changes li");
    await page.evaluate(() => db.status.set({ connection: "lost" }));
    await queue(10_000);
    await page.evaluate(() => db.status.set({ connection: "live" }));
    assert.deepEqual([await listed.count(), await listed.last().textContent()], [51, "and 9950 more"]);
    for (const count of [0, 1]) await queue(count);
    assert.equal(await listed.count(), 0);
  });

  await story("among 10,000 rows, an edit draws one and a move moves one", async () => {
    const counts = await page.evaluate(() => {
      let drawn = 0;
      const data = Array.from({ length: 10_000 }, (_, id) => confirmed(id));
      list.hidden = true;
      list.show(db, items, { row: ({ title }) => html`${++drawn && title}` });
      items.set(success(data));
      const cost = (next) => {
        drawn = 0;
        return [touches(() => items.set(success(next))).length, drawn];
      };
      const moved = [...data.slice(1), data[0]];
      return [cost(moved), cost(data), cost(data.with(5000, confirmed(5000, "Edited"))), keys().length];
    });
    assert.deepEqual(counts, [[2, 0], [2, 0], [1, 1], 10_000]);
  });

  await story("any reordering gives the right rows, and never blurs the focused one", async () => {
    await title(2).focus();
    const wrong = await page.evaluate(() => {
      const field = document.activeElement;
      let seed = 1;
      const random = () => {
        seed = (seed * 48271) % 2147483647;
        return seed / 2147483647;
      };
      for (let round = 0; round < 300; round++) {
        const drawn = [1, 2, 3, 4, 5, 6, 7].filter((id) => id === 2 || random() < 0.7).map((id) => [random(), id]);
        const ids = drawn.sort(([a], [b]) => a - b).map(([, id]) => id);
        items.set(success(ids.map((id) => confirmed(id))));
        if (String(keys()) !== String(ids) || document.activeElement !== field) return ids;
      }
    });
    assert.equal(wrong, undefined);
  });

  const EVERY = success(EVERY_ENTRY);
  await story(
    "rows that a server rendered are attached to without a touch",
    async () => {
      assert.equal(await page.evaluate(() => attaching), 0);
      assert.equal(await row(1).getByRole("textbox", { name: "Notes" }).inputValue(), '\n</textarea>"<b>\n');
      await title(2).fill("Alive");
      await title(2).blur();
      assert.deepEqual(await called(), [["rename", 2, "Alive"]]);
    },
    EVERY,
    EVERY,
  );

  await story(
    "rendered rows stay while the query loads, with what was typed before any script ran",
    async () => {
      await title(1).fill("Early");
      await attach({ state: "loading" });
      assert.deepEqual(await page.evaluate(() => [attaching, keys()]), [0, [1, 2, 3]]);
      await remoteEdit("Remote");
      await title(1).press("Enter");
      assert.deepEqual(await called(), [["rename", 1, "Early"]]);
      await show({ state: "loading" });
      assert.deepEqual(await page.evaluate(() => keys()), [], "another user is signing in");
    },
    null,
    THREE,
  );

  await story("a draft outlasts remote edits and moves, until it is committed or given up", async () => {
    await title(1).focus();
    await remoteEdit("Untouched, so it follows");
    assert.equal(await title(1).inputValue(), "Untouched, so it follows");
    await title(1).fill("Mine");
    await show(THREE);
    await page.keyboard.type("!");
    assert.equal(await title(1).inputValue(), "Mine!");
    await page.keyboard.press("Escape");
    assert.equal(await title(1).inputValue(), "Item 1");

    const notes = row(1).getByRole("textbox", { name: "Notes" });
    await notes.fill("One");
    await notes.press("Enter");
    await notes.press("Control+Enter");
    await title(2).fill("Last words");
    await show(success([confirmed(3)]));
    assert.deepEqual(await called(), [
      ["rename", 1, "One\n"],
      ["rename", 2, "Last words"],
    ]);
    assert.equal(await page.locator(":focus").getAttribute("data-key"), "3");
  });

  await story("a composition is not disturbed, and its Enter commits nothing", async () => {
    const devtools = await page.context().newCDPSession(page);
    for (const name of ["Title", "Notes"]) {
      await show(THREE);
      const field = row(1).getByRole("textbox", { name });
      await field.selectText();
      await devtools.send("Input.imeSetComposition", { text: "にほ", selectionStart: 2, selectionEnd: 2 });
      await remoteEdit("Remote");
      await devtools.send("Input.dispatchKeyEvent", { type: "rawKeyDown", key: "Enter", windowsVirtualKeyCode: 229 });
      await devtools.send("Input.insertText", { text: "日本" });
      assert.deepEqual([await field.inputValue(), await called()], ["日本", []]);
      await field.blur();
      assert.deepEqual(await called(), [["rename", 1, "日本"]]);
    }
  });

  await story("a draft that cannot be written stays and says why, and a checkbox shows what is true", async () => {
    await title(1).fill("bad");
    await row(1).getByRole("checkbox").click();
    await remoteEdit("Remote");
    const said = await title(1).evaluate((field) => [field.value, field.validationMessage]);
    assert.deepEqual(said, ["bad", "that will not do"]);
    await row(2).getByRole("checkbox").click();
    assert.equal(await row(2).getByRole("checkbox").isChecked(), false);
    assert.deepEqual(await called(), [
      ["done", 1],
      ["done", 2],
    ]);
  });

  await story("leaving the page commits a draft, and the browser asks first if that fails", async () => {
    const leave = (type) => page.evaluate((type) => dispatchEvent(new Event(type, { cancelable: true })), type);
    await title(1).fill("bad");
    assert.deepEqual([await leave("beforeunload"), await called()], [false, []]);
    for (const type of ["beforeunload", "pagehide"]) {
      await title(1).fill(type);
      assert.deepEqual([await leave(type), await leave(type), await called()], [true, true, [["rename", 1, type]]]);
    }
  });

  await story(
    "an element listens only while it is in the document, and guards writes that are not on disk",
    async () => {
      const seen = await page.evaluate(() => {
        const status = document.querySelector("ship-status");
        const asks = (stored) => {
          db.writes.set({ queued: [{ id: 1 }], stored, failed: [], dead: [] });
          return !dispatchEvent(new Event("beforeunload", { cancelable: true }));
        };
        const asked = [asks(1), asks(0)];
        for (const element of [list, status]) element.remove();
        const away = [items.listeners.size, asks(0)];
        items.set(success([confirmed(9)]));
        document.body.append(list);
        return [asked, away, keys()];
      });
      assert.deepEqual(seen, [[false, true], [0, false], [9]]);
    },
  );
});
