// All that write.js stored must still be there, and still work.
import assert from "node:assert/strict";
import { loaded, valuesOf, when } from "../../client/tests/support/live.js";
import { saved } from "../fixtures/notes.js";
import { assertNeverSent, generateClient, Subscriber, tokenFor, Writer } from "../harness/index.js";
import { device, id, readings, runAs, UNACKNOWLEDGED } from "./story.js";

/** `stored` has the texts of `browser.json` and `readings.json`. */
export async function checkEverything(t, database, fanout, stored) {
  const asAna = (text, values) => runAs(database, "ana", text, values);
  const mutate = (name, args, key) => asAna("SELECT ship.mutate($1, $2, $3)", [name, args, key]);
  const onHand = (part) => database.value("SELECT on_hand FROM stock WHERE id = $1", [part]);
  const contact = async (key) => (await database.sql("SELECT phone, calls FROM contacts WHERE id = $1", [key]))[0];
  const plain = (item) => database.value("SELECT ship.plain_text('items', 'notes', id($1))", [item]);
  const { module } = await generateClient(database);
  const connect = (options) => {
    const db = module.connect({ url: fanout.url, onDeadLetter: assert.fail, ...options });
    t.after(() => db.close());
    return db;
  };
  const subscribe = (user, ...names) => {
    const subscriber = new Subscriber(
      fanout,
      user,
      names.map((name) => ({ name })),
    );
    t.after(() => subscriber.leave());
    return subscriber.connect();
  };

  await t.test("rows, declarations, contracts, documents and history read as they did", async () => {
    const expected = JSON.parse(stored.readings);
    // A node may since have copied a document into its column.
    delete expected["TABLE items"];
    assert.deepEqual(await readings(database, Object.keys(expected)), expected);
  });
  const [ana, cy] = [
    await subscribe("ana", "my_items", "my_stock", "my_memos", "my_contacts"),
    await subscribe("cy", "my_items"),
  ];

  await t.test("a call that is sent again applies nothing, and gets its first answer", async () => {
    await mutate("restock", { part: "hinges", amount: 10 }, "delivery");
    assert.equal(await mutate("log_call", { contact: 3, number: "555-0103" }, "counted"), 1);
    const writer = Object.assign(new Writer(fanout, "ana"), { client: "old client" });
    const { json } = await writer.post(1, UNACKNOWLEDGED);
    assert.deepEqual([json.settled, json.refusals.map(({ n }) => n), json.results.map(({ n }) => n)], [3, [2], [3]]);
    assert.deepEqual([await onHand("hinges"), await onHand("screws"), (await contact(3)).calls], [15, 107, 2]);
  });

  await t.test("old writes can be undone and redone, also with sealed values and arguments", async () => {
    for (const key of ["delivery", "rename", "drop", "call", "new phone"]) {
      assert.equal(Number(await asAna("SELECT ship.undo($1::text)", [key])), 1, key);
    }
    await asAna("SELECT ship.redo('undone')");
    assert.equal(await ana.mutate("ship:undo", { writes: ["by a client"] }), undefined);
    assert.deepEqual([await onHand("hinges"), await onHand("nails"), await onHand("screws")], [5, 9, 1100]);
    assert.deepEqual(await contact(1), { phone: "555-0101", calls: 0 });
    assert.equal(await database.value("SELECT title FROM items WHERE id = id('door')"), "Hang door");
  });

  await t.test("a purge still erases what was sealed", async () => {
    const states =
      "SELECT array_agg(DISTINCT new_state) FROM ship.changes('contacts', 3) WHERE field = 'phone' AND action = 'insert'";
    assert.deepEqual(await database.value(states), ["value"]);
    await mutate("purge_contact", { contact: 3 });
    assert.deepEqual(await database.value(states), ["purged"]);
  });

  await t.test("a document keeps its marks and takes typing, and a new reader gets no deleted text", async () => {
    const note = await loaded(connect({ token: () => tokenFor("ben") }).text.items.notes(id("door")));
    assert.deepEqual(note.runs(0, 3), [{ text: "Oak", marks: { bold: true } }]);
    note.replace(0, 0, "Red ");
    await saved(note);
    // A stream can have a commit a moment before other sessions see it.
    await database.reaches("SELECT ship.plain_text('items', 'notes', id('door')) LIKE 'Red %'");
    assert.equal(await plain("door"), "Red Oak. Three hinges 😀");
    const reader = new Subscriber(fanout, "ben", [{ name: "items_notes_edits_of", args: { row_id: id("door") } }]);
    t.after(() => reader.leave());
    assertNeverSent(await reader.connect(), "Secret");
  });

  await t.test(
    "a browser shows its stored rows offline, then sends its queue and its typing exactly once",
    async (t) => {
      const { page, line, connect, errors } = await device(t, database, fanout);
      await page.evaluate(async (json) => (await import("/indexeddb.js")).load(json), stored.browser);
      line.cut();
      await connect();
      const shows = (part, count) =>
        stock.get().data?.some(({ value }) => value.id === part && value.on_hand === count);
      await page.waitForFunction(`(${shows})("hinges", 15)`);
      line.mend();
      await page.evaluate(() => dispatchEvent(new Event("online")));
      await database.reaches("SELECT ship.plain_text('items', 'notes', id('latch')) LIKE '%Offline.%'");
      await page.waitForFunction(
        `(${shows})("hinges", 5) && !db.writes.get().queued.length && note.get().data?.is_saved`,
      );

      const typed = "Brass. Sent. Unanswered. Offline.";
      assert.deepEqual([await plain("latch"), await page.evaluate(() => note.text())], [typed, typed]);
      assert.deepEqual(await database.sql("SELECT on_hand, shelf FROM stock WHERE id = 'pins'"), [
        { on_hand: 11, shelf: "Z" },
      ]);
      assert.equal(await database.value("SELECT title FROM items WHERE id = id('offline')"), "Made offline");
      assert.deepEqual([await page.evaluate(() => [...letters, ...db.writes.get().failed]), errors], [[], []]);
    },
  );

  await t.test("links, rooms, templates, properties, trees and migrations work", async () => {
    const guest = await loaded(connect({ share: id("link") }).query.my_items());
    assert.deepEqual(
      valuesOf(guest)
        .map(({ title }) => title)
        .sort(),
      ["Fit latch", "Hang door", "Made offline"],
    );

    const [hers, his] = ["ana", "ben"].map((user) => connect({ token: () => tokenFor(user) }));
    hers.presence.board({ wanted: id("harbor") }).join({ tool: "pen" });
    await when(his.presence.board({ wanted: id("harbor") }), (peers) => peers[0]?.state.tool === "pen");

    const copy = await hers.fork.new_project({ source: id("harbor"), name: "Copy" });
    const copied = "SELECT count(*)::int FROM items_values JOIN items ON items.id = row_id WHERE project = $1";
    await database.reaches(`SELECT (${copied}) = 1`, [copy]);
    assert.equal((await ana.mutate("move_item", { item: id("door"), new_parent: id("latch") })).constraint, "cycle");
    const old = { name: "restock", args: { part: "nails", dozens: 1 }, contract: "v1-000000000000000000000002" };
    assert.deepEqual([await ana.writer.write([old]), await onHand("nails")], [[undefined], 21]);
  });

  await t.test("access follows its tables, DDL is checked, and holds and windows are in force", async () => {
    assert.deepEqual([ana.rows("my_memos").length, cy.rows().length], [1, 1]);
    await database.sql("UPDATE staff SET is_active = false; DELETE FROM members WHERE person = 'cy'");
    await Promise.all([ana.until(() => !ana.rows("my_memos").length), cy.until(() => !cy.rows().length)]);
    await assert.rejects(database.sql("ALTER TABLE stock DISABLE ROW LEVEL SECURITY"), /stock/);
    await assert.rejects(database.sql("SELECT ship.import('stock')"), /hold/);
    await (await database.session()).sql("CALL ship.prune()");
    assert.equal(Number(await asAna("SELECT ship.redo('delivery')")), 1);
  });
}
