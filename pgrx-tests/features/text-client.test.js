import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { failsWith, loaded, when } from "../../client/tests/support/live.js";
import { notes, saved } from "../fixtures/notes.js";
import { poll } from "../harness/index.js";

function offline({ line, text }) {
  line.cut();
  return when(text, ({ state }) => state === "stale");
}

/** Types one key at a time after `at`, with a caret that follows the text as an editor's does. */
function keyboard({ text }, at) {
  let caret = at;
  text.watch(({ from, to, length }) => {
    if (from < caret) caret = Math.max(from, caret - (to - from)) + length;
  });
  return async (keys) => {
    for (const key of keys) {
      const from = caret;
      text.replace(from, from, key);
      caret = from + key.length;
      await setImmediate();
    }
  };
}

test("collaborative text in the generated client", async (t) => {
  const { sql, plain, newPage, typist, agreed } = await notes(t);
  async function pair(t, body) {
    const id = await newPage(body);
    const [ana, ben] = await Promise.all(["ana", "ben"].map((user) => typist(t, user, id)));
    return { id, ana, ben, both: () => agreed(id, ana, ben) };
  }

  await t.test("text, marks and references show at once, and reach everybody", async (t) => {
    const { id, ana, ben, both } = await pair(t, "Fix 🚪 today");
    const heard = [];
    ben.text.watch((splice) => heard.push(splice));
    ana.text.replace(7, 12, "now", { bold: true });
    assert.deepEqual([ana.text.text(), ana.text.get().data.is_saved], ["Fix 🚪 now", false]);
    await both();
    assert.deepEqual(heard, [
      { from: 7, to: 7, length: 3 },
      { from: 10, to: 15, length: 0 },
    ]);
    ben.text.refer(0, { table: "pages", key: id });
    ana.text.mark(0, 3, { link: "https://example.com" });
    await both();
    const runs = ana.text.runs().map(({ text, marks, reference }) => [text, reference ?? marks]);
    assert.deepEqual(runs, [
      ["\uFFFC", { table: "pages", key: `${id}` }],
      ["Fix", { link: "https://example.com" }],
      [" 🚪 ", {}],
      ["now", { bold: true }],
    ]);
    assert.deepEqual(ben.text.runs(), ana.text.runs());
  });

  await t.test("a wrong edit throws, and changes nothing", async (t) => {
    const { ana } = await pair(t, "a😀");
    for (const args of [
      [2, 2, "x"],
      [0, 4, ""],
      [1, 0, ""],
      [0, 0, "\ud83d"],
      [0, 0, "\0"],
      [0, 0, "x", { B: true }],
    ]) {
      assert.throws(() => ana.text.replace(...args), { name: "InvalidArgument" }, String(args));
    }
    assert.throws(() => ana.text.replace(0, 0, "x".repeat(4 << 20)), /at most 4194304 characters/);
    assert.throws(() => ana.db.text.pages.body(0).replace(0, 0, "x"), failsWith("not_loaded"));
    assert.deepEqual([ana.text.text(), ana.text.get().data.is_saved], ["a😀", true]);
  });

  await t.test("undo takes back one's own typing alone, in turn with writes", async (t) => {
    const { ana, ben, both } = await pair(t, "door");
    ana.text.replace(0, 0, "north ");
    await both();
    ben.text.replace(2, 2, "BEN");
    await both();
    assert.ok(ana.db.history.undo());
    assert.equal(await both(), "BENdoor");
    assert.ok(!ana.db.history.undo() && ana.db.history.redo());
    assert.equal(await both(), "noBENrth door");
  });

  await t.test("typing can be undone after its document was left, while others type in it", async (t) => {
    const { id, ana, ben } = await pair(t, "");
    const other = await newPage("door");
    const [hers, his] = [ana, ben].map(({ db }) => db.text.pages.body(other));
    let leave;
    await new Promise((resolve) => (leave = hers.subscribe(({ data }) => data && resolve())));
    hers.replace(4, 4, " frame");
    await when(await loaded(his), () => his.text() === "door frame");
    await poll(() => hers.get().data.is_saved, "the typing");
    leave();
    his.replace(0, 0, "oak ");
    ben.text.replace(0, 0, "later");
    await agreed(id, ben, ana);
    await loaded(hers);
    assert.ok(ana.db.history.undo());
    assert.equal(await agreed(other, { text: hers }, { text: his }), "oak door");
  });

  await t.test("sentences that three users type offline at one place stay whole", async (t) => {
    const { id, ana, ben } = await pair(t, "[]");
    const typists = [ana, ben, await typist(t, "cleo", id)];
    const sentences = ["Order 2 hinges.", "Call the client.", "Oil the lock."];
    await Promise.all(typists.map(offline));
    await Promise.all(typists.map((each, at) => keyboard(each, 1)(sentences[at])));
    // Each first key is a write of its own, and all of them arrive before the rest.
    for (const { line } of typists) {
      let writes = 0;
      line.fate = ({ url }) => url.endsWith("mutate") && writes++ > 0 && "cut";
    }
    await poll(async () => (await plain(id)).length === 5, "the first keys");
    for (const { line } of typists) line.mend();
    const text = await agreed(id, ...typists);
    assert.deepEqual(
      text
        .slice(1, -1)
        .split(/(?<=\.)/)
        .sort(),
      sentences.toSorted(),
    );
  });

  for (const isFirst of [true, false]) {
    const name = `a sentence stays whole if another user goes on from its first key, and is ${isFirst ? "first" : "last"}`;
    await t.test(name, async (t) => {
      const { ana, ben, both } = await pair(t, "");
      const hers = keyboard(ana, 0);
      await hers("O");
      await both();
      await Promise.all([ana, ben].map(offline));
      await Promise.all([hers("rder."), keyboard(ben, 1)(" Call.")]);
      for (const { line, text } of isFirst ? [ben, ana] : [ana, ben]) {
        line.mend();
        await saved(text);
      }
      assert.equal(await both(), "Order. Call.");
    });
  }

  await t.test("a sentence that replaces a word stays whole beside one that follows the word", async (t) => {
    const { ana, ben, both } = await pair(t, "door");
    const his = keyboard(ben, 4);
    await his("s");
    await both();
    await offline(ben);
    await his(" creak");
    ana.text.replace(0, 5, "G");
    await keyboard(ana, 1)("ates");
    await saved(ana.text);
    ben.line.mend();
    assert.equal(await both(), "Gates creak");
  });

  await t.test("a cursor stays with its text", async (t) => {
    const { ana, ben, both } = await pair(t, "one two");
    const seen = (...expected) => {
      const cursors = () => String(ben.text.cursors().map(({ user, anchor, head }) => `${user} ${anchor} ${head}`));
      return poll(
        () => cursors() === String(expected),
        () => `${expected}, not ${cursors()}`,
      );
    };
    ana.text.select(4, 7);
    await seen("ana 4 7");
    ben.text.replace(0, 0, "😀 ");
    assert.equal(ben.text.cursors()[0].anchor, 7);
    await both();
    await seen("ana 7 10");
    ana.text.select();
    await seen();
  });

  await t.test("what is typed offline merges with edits that were folded meanwhile", async (t) => {
    const { id, ana, ben, both } = await pair(t, "middle");
    await offline(ana);
    for (const letter of " end") {
      ana.text.replace(ana.text.text().length, ana.text.text().length, letter);
      await null;
    }
    ben.text.replace(0, 0, "x".repeat(50_000));
    await saved(ben.text);
    ben.text.replace(0, 50_000, "start ");
    await saved(ben.text);
    await sql("CALL ship.settle_text()");
    assert.equal((await sql("SELECT FROM pages_body_edits WHERE row_id = $1 AND folded_at IS NULL", [id])).length, 1);
    ana.line.mend();
    assert.equal(await both(), "start middle end");
  });

  await t.test("an op that no longer fits is refused, and its text is kept", async (t) => {
    const { id, ana, ben, both } = await pair(t, "a long first version");
    await offline(ana);
    ana.text.replace(7, 20, "mine");
    await sql(`DELETE FROM pages WHERE id = ${id}; INSERT INTO pages VALUES (${id}, 'north', 'new ')`);
    ana.line.mend();
    await when(ben.text, () => ben.text.text() === "new mine");
    assert.deepEqual([await both(), ana.text.get().data.failed], ["new mine", []]);
  });

  await t.test("what may not be written stays among the failed writes, until it is tried again", async (t) => {
    const { id, ana, both } = await pair(t, "start");
    await sql("CREATE POLICY frozen ON pages AS RESTRICTIVE FOR UPDATE USING (ship.user_id() <> 'ana')");
    ana.text.replace(5, 5, " one");
    await null;
    ana.text.replace(9, 9, " two");
    const { data } = await when(
      ana.text,
      ({ data }) => data.is_saved && data.failed.length && ana.db.writes.get().queued.length === 0,
    );
    assert.deepEqual([data.failed.map(({ text }) => text), ana.text.text()], [[" one two"], "start"]);
    await sql("DROP POLICY frozen ON pages");
    ana.db.writes.retry(data.failed[0].id);
    await when(ana.text, () => ana.text.text() === "start one two");
    assert.equal(await both(), "start one two");
    await loaded(ana.db.text.pages.body(id));
  });

  await t.test("a paste larger than a write goes in parts", async (t) => {
    const { ana, both } = await pair(t, "");
    const paste = "line 😀\n".repeat(300_000);
    ana.text.replace(0, 0, paste);
    assert.ok((await both()) === paste);
  });
});
