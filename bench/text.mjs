// Usage: text.mjs trace FILE | typists | typing LINES. Prints milliseconds.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { gunzipSync } from "node:zlib";
import * as Y from "yjs";
import { inBrowser } from "./chromium.mjs";
import { open, percentile, project_id, when } from "./script.mjs";

const [name, input] = process.argv.slice(2);
const db = open();
const saved = (text) => when(text, ({ state, data }) => state === "success" && data.is_saved);

const newNote = (body) => db.mutate.add_note({ project_id, body });

async function opened(client, id) {
  const text = client.text.notes.body(id);
  await saved(text);
  return text;
}

async function check(id, expected) {
  const md5 = createHash("md5").update(expected).digest("hex");
  if ((await db.mutate.note_md5({ id })) !== md5) throw new Error("Postgres has another text");
}

const CASES = {
  /** The median time to make every edit, then that of Yjs. A last round sends them five to a write, to a reader. */
  async trace() {
    const { txns, startContent, endContent } = JSON.parse(gunzipSync(readFileSync(input)));
    const patches = txns.flatMap(({ patches }) => patches);
    const [ours, theirs] = [[], []];
    for (let round = 0; round < 5; round++) {
      const id = await newNote(startContent);
      const text = await opened(db, id);
      let started = performance.now();
      for (const [at, removed, inserted] of patches) text.replace(at, at + removed, inserted);
      // The edits are joined and queued at the end of the tick.
      await null;
      ours.push(performance.now() - started);
      await saved(text);
      await check(id, endContent);

      const peer = new Y.Doc().getText();
      peer.insert(0, startContent);
      started = performance.now();
      for (const [at, removed, inserted] of patches) {
        if (removed) peer.delete(at, removed);
        if (inserted) peer.insert(at, inserted);
      }
      theirs.push(performance.now() - started);
      if (text.text() !== endContent || peer.toString() !== endContent) throw new Error("the replay ends otherwise");
    }

    const id = await newNote(startContent);
    const [text, reader] = await Promise.all([opened(db, id), opened(open(), id)]);
    let wake;
    text.subscribe(({ data }) => data.is_saved && wake?.());
    for (let from = 0; from < patches.length; from += 5) {
      const some = patches.slice(from, from + 5);
      for (const [at, removed, inserted] of some) text.replace(at, at + removed, inserted);
      await new Promise((resolve) => {
        wake = resolve;
      });
    }
    await when(reader, () => reader.text() === endContent);
    await check(id, endContent);
    return [percentile(ours, 50), percentile(theirs, 50)];
  },

  /** Twenty clients type five keys a second each. From a key to each of the others, at the median and at 95%. */
  async typists() {
    const id = await newNote("word ".repeat(2000));
    const texts = await Promise.all(Array.from({ length: 20 }, () => opened(open(), id)));
    const [typed, times] = [new Map(), []];
    const type = async (text, index) => {
      let caret = index * 500;
      text.select(caret);
      text.watch(({ from, length }) => {
        if (from <= caret) caret += length;
        for (const letter of text.text(from, from + length)) {
          const { at, by } = typed.get(letter);
          if (by !== text && typed.size > 200) times.push(performance.now() - at);
        }
      });
      for (let key = 0; key < 80; key++) {
        await setTimeout(Math.random() * 400);
        const letter = String.fromCharCode(0x4e00 + typed.size);
        typed.set(letter, { at: performance.now(), by: text });
        text.replace(caret, caret, letter);
      }
    };
    await Promise.all(texts.map(type));
    await Promise.all(texts.map((text) => when(text, ({ data }) => data.is_saved && data.length === 11_600)));
    for (const text of texts) await check(id, text.text());
    return [percentile(times, 50), percentile(times, 95)];
  },

  /** All that Chromium's main thread does for a key in the middle of a document: until it is drawn, then until it is saved. */
  async typing() {
    const body = `${"The quick brown fox jumps over the lazy dog. ".repeat(4)}\n`.repeat(Number(input));
    const [id, times, keys] = [await newNote(body), [], "pack my box with five dozen liquor jugs\n".repeat(5)];
    const drawn = [];
    await inBrowser(async ({ context, page, load }) => {
      await load('<!doctype html><link rel="stylesheet" href="/sync/elements.css"><ship-text></ship-text>');
      const before = await page.evaluate(async (id) => {
        const [db, editor] = [connect(), document.querySelector("ship-text")];
        globalThis.text = db.text.notes.body(id);
        editor.show(db, text, { label: "Note" });
        await when(text, ({ data }) => data);
        const blocks = editor.firstChild.children;
        editor.focus();
        blocks[blocks.length >> 1].scrollIntoView();
        getSelection().collapse(blocks[blocks.length >> 1], 0);
        return editor.selection[0];
      }, id);
      const session = await context.newCDPSession(page);
      await session.send("Performance.enable");
      const busy = async () =>
        (await session.send("Performance.getMetrics")).metrics.find(({ name }) => name === "TaskDuration").value;
      await setTimeout(1000);
      for (const key of keys) {
        const started = await busy();
        await page.keyboard.press(key);
        await page.evaluate(
          () => new Promise((resolve) => requestAnimationFrame(() => globalThis.setTimeout(resolve))),
        );
        drawn.push(1000 * ((await busy()) - started));
        await setTimeout(80);
        times.push(1000 * ((await busy()) - started));
      }
      await page.evaluate(() => when(text, ({ data }) => data.is_saved));
      await check(id, body.slice(0, before) + keys + body.slice(before));
    });
    return [drawn, times].flatMap((all) => [percentile(all, 50), percentile(all, 95)]);
  },
};

console.log(...(await CASES[name]()));
process.exit();
