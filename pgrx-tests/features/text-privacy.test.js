// What was typed and deleted reaches no later reader.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as nextTurn } from "node:timers/promises";
import { when } from "../../client/tests/support/live.js";
import { NOTES, notes, saved } from "../fixtures/notes.js";
import { assertNeverSent, tokenFor } from "../harness/index.js";

const SCHEMA = `${NOTES}
  ALTER TABLE pages ADD link uuid UNIQUE DEFAULT gen_random_uuid();
  SELECT ship.sync('pages', via => 'team', token => 'link');
  SELECT ship.live('my_pages', include => '{pages_body_edits}');`;
const SECRET = "Qwertz-Zyxxy";

test("deleted text", async (t) => {
  const { sql, value, fanout, newPage, typist, agreed, subscribe } = await notes(t, { schema: SCHEMA });
  const fold = (id) => sql("SELECT ship.settle_document('pages_body', $1, true, true)", [id]);
  const queriesOf = (row_id) => [
    { name: "pages_body_edits_of", args: { row_id } },
    { name: "pages_body_edits_from", args: { row_id, rev: 0 } },
    { name: "my_pages", args: {} },
  ];
  const linkOf = (id) => value("SELECT link FROM pages WHERE id = $1", [id]);

  /** What a link's holder is sent up to their first commit. */
  async function visit(id, body = { queries: queriesOf(id) }, headers = {}) {
    const options = {
      method: "POST",
      headers: { "ship-share": await linkOf(id), ...headers },
      body: JSON.stringify(body),
    };
    let bytes = "";
    for await (const text of (await fetch(`${fanout.url}/v1/stream`, options)).body.pipeThrough(
      new TextDecoderStream(),
    )) {
      bytes += text;
      if (/^event: commit$/m.test(bytes)) break;
    }
    return { user: "a link's holder", bytes };
  }

  let newcomers = 0;
  async function assertGone(id, kept) {
    const holders = [await visit(id), await visit(id, undefined, { authorization: `Bearer ${tokenFor("zed")}` })];
    await sql("INSERT INTO members VALUES ('north', $1)", [`new ${++newcomers}`]);
    for (const reader of [...holders, await subscribe(`new ${newcomers}`, queriesOf(id))]) {
      assert.ok(reader.bytes.includes(kept), reader.bytes);
      assertNeverSent(reader, SECRET.slice(0, 3), SECRET.slice(-3));
    }
  }

  const long = "word ".repeat(3000);
  for (const [name, body, before] of [
    ["was just typed", "", () => {}],
    ["the column has", "", () => sql("CALL ship.settle_text()")],
    ["was folded", "", fold],
    ["was folded among many pieces", long, fold],
    [
      "lies behind many edits",
      "",
      async (_, { text }) => {
        for (let key = 0; key < 20; key++) {
          text.replace(0, 0, "x");
          await saved(text);
        }
      },
    ],
  ]) {
    await t.test(`is gone with its commit, if it ${name}`, async (t) => {
      const id = await newPage(`${body}Call me. ${body}`);
      const [ana, ben] = [await typist(t, "ana", id), await typist(t, "ben", id)];
      const original = ana.text.text();
      ana.text.replace(body.length + 5, body.length + 5, SECRET, { link: `https://${SECRET}` });
      await saved(ana.text);
      await before(id, ana);
      const at = ana.text.text().indexOf(SECRET);
      ana.text.replace(at, at + SECRET.length, "");
      assert.ok((await agreed(id, ana, ben)).endsWith(original));
      await assertGone(id, "Call ");
    });
  }

  await t.test("is gone if it was a link's address, if SQL deleted it, and if SQL wrote it", async (t) => {
    const id = await newPage(`${long} one ${SECRET} two ${SECRET} Call me.`);
    const [ana, ben] = [await typist(t, "ana", id), await typist(t, "ben", id)];
    ana.text.mark(0, 4, { link: `https://${SECRET}` });
    await saved(ana.text);
    ana.text.mark(0, 4, { link: "https://example.com" });
    await saved(ana.text);
    const at = ana.text.text().indexOf(SECRET);
    ana.text.replace(at, at + SECRET.length, "");
    await saved(ana.text);
    await sql("UPDATE pages SET body = replace(body, $2, '') WHERE id = $1", [id, SECRET]);
    assert.equal(await agreed(id, ana, ben), `${long} one  two  Call me.`);
    assert.deepEqual(ben.text.runs(0, 4), [{ text: "word", marks: { link: "https://example.com" } }]);
    await assertGone(id, "example.com");
  });

  await t.test("does not reach a device that was away, whose own edits still merge", async (t) => {
    const id = await newPage(`${long}middle`);
    const [ana, ben] = [await typist(t, "ana", id), await typist(t, "ben", id)];
    ana.line.cut();
    await when(ana.text, ({ state }) => state === "stale");
    ana.text.replace(long.length + 3, long.length + 6, "way", { bold: true });
    const seen = [];
    ana.text.watch(() => seen.push(ana.text.text()));
    for (const [from, to, text, marks] of [
      [0, 0, `${SECRET}start `, { italic: true }],
      [0, SECRET.length, ""],
    ]) {
      ben.text.replace(from, to, text, marks);
      ben.text.mark(30, 35, { link: "a" });
      await saved(ben.text);
    }
    await fold(id);
    ana.line.mend();
    assert.equal(await agreed(id, ana, ben), `start ${long}midway`);
    assert.deepEqual(ana.text.runs(), ben.text.runs());
    assert.ok(!seen.some((text) => text.includes(SECRET)));
  });

  await t.test("is not replayed to a link's holder who claims an old cursor", async (t) => {
    const id = await newPage("Call me.");
    const ana = await typist(t, "ana", id);
    const early = await subscribe("ben", queriesOf(id).slice(0, 1));
    early.leave();
    ana.text.replace(0, 0, SECRET);
    await saved(ana.text);
    ana.text.replace(0, SECRET.length, "");
    await saved(ana.text);
    // The link's own scope is no secret, and nor is a cursor.
    const [, tag] = (await visit(id, { queries: queriesOf(id).slice(0, 1) })).bytes.match(/"tag":"([^"]+)"/);
    const queries = early.replica.resumeQueries().map((query) => ({ ...query, tag }));
    assertNeverSent(await visit(id, { after: early.replica.cursor, queries }), SECRET);
  });
});

test("an edit that its author cannot see arrive is not sent over and over", async (t) => {
  const { sql, value, newPage, typist } = await notes(t);
  const [blind, refused] = [await newPage(), await newPage()];
  await sql(`CREATE POLICY blind ON pages_body_edits AS RESTRICTIVE USING (row_id <> ${blind})`);
  const ana = await typist(t, "ana", blind);
  const writes = () => value("SELECT coalesce(sum(settled), 0)::int FROM ship.clients");
  const drained = async () => {
    for (let round = 0; round < 5; round++) {
      await nextTurn();
      await when(ana.db.writes, ({ queued }) => !queued.length);
    }
  };
  ana.text.replace(0, 0, "x");
  await drained();
  assert.deepEqual([await writes(), await value(`SELECT ship.plain_text('pages', 'body', ${blind})`)], [2, "x"]);

  await sql("REVOKE ALL ON FUNCTION pages_body_edits_of FROM PUBLIC");
  const text = ana.db.text.pages.body(refused);
  t.after(text.subscribe(() => {}));
  await when(text, ({ state }) => state === "failure");
  assert.throws(() => text.replace(0, 0, "x"), /wait until it has data/);
});
