// Has the build under test store one of everything, in a database and in a browser.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { drained, loaded } from "../../client/tests/support/live.js";
import { saved } from "../fixtures/notes.js";
import { generateClient, tokenFor, Writer, world } from "../harness/index.js";
import { device, FOLDER, id, readings, runAs, UNACKNOWLEDGED } from "./story.js";

async function writeFromSql(database) {
  const mutate = (name, args, key) => runAs(database, "ana", "SELECT ship.mutate($1, $2, $3)", [name, args, key]);
  await mutate("restock", { part: "hinges", amount: 10 }, "delivery");
  await mutate("rename_item", { item: id("door"), new_title: "Hang oak door" }, "rename");
  await mutate("drop_part", { part: "nails" }, "drop");
  await mutate("patch:public.contacts", { key: { id: 1 }, set: { phone: "555-0199" } }, "new phone");
  await mutate("log_call", { contact: 1, number: "555-0199" }, "call");
  await mutate("restock", { part: "screws", amount: 1000 }, "undone");
  await runAs(database, "ana", "SELECT ship.undo('undone')");
  await mutate("purge_contact", { contact: 2 });
  // The purge has erased every stored result, so this one comes after it.
  await mutate("log_call", { contact: 3, number: "555-0103" }, "counted");
}

async function writeFromClient(t, database, fanout) {
  const { module } = await generateClient(database);
  const db = module.connect({ url: fanout.url, token: () => tokenFor("ben"), onDeadLetter: assert.fail });
  t.after(() => db.close());
  const note = await loaded(db.text.items.notes(id("door")));
  for (const edit of [
    () => note.replace(4, 4, " Secret. Three hinges 😀"),
    () => note.replace(4, 12, ""),
    () => note.mark(0, 3, { bold: true }),
  ]) {
    edit();
    await saved(note);
  }
  const bag = db.properties.items;
  const [{ value: hours }] = (await loaded(bag.definitions(id("harbor")))).get().data;
  bag.set(id("door"), hours, "1.5");
  await drained(db);
  await Object.assign(new Writer(fanout, "ana"), { client: "old client" }).write(UNACKNOWLEDGED);
}

/** Postgres applies one write and one edit whose answers never arrive. The rest are made offline. */
async function writeFromBrowser(t, database, fanout) {
  const { page, line, connect } = await device(t, database, fanout);
  await page.evaluate(() => {
    const { fetch } = globalThis;
    globalThis.fetch = async (...request) => {
      const response = await fetch(...request);
      const transform = (chunk, heard) => (globalThis.isDeaf ? new Promise(() => {}) : heard.enqueue(chunk));
      if (globalThis.isDeaf) return Response.json({ error: { code: "busy", message: "" } }, { status: 429 });
      return new Response(response.body.pipeThrough(new TransformStream({ transform })), response);
    };
  });
  await connect();
  await page.waitForFunction(() => [stock, note].every((query) => query.get().state === "success"));
  await page.evaluate(() => note.replace(6, 6, " Sent."));
  await page.waitForFunction(() => note.get().data.is_saved);
  await page.evaluate(() => {
    globalThis.isDeaf = true;
    db.mutate.restock({ part: "pins", amount: 1 });
    note.replace(12, 12, " Unanswered.");
  });
  await database.reaches("SELECT on_hand = 1 FROM stock WHERE id = 'pins'");
  await database.reaches("SELECT ship.plain_text('items', 'notes', id('latch')) LIKE '%Unanswered.'");
  line.cut();
  await page.evaluate(
    async ([item, project]) => {
      const { set } = await import("/sync/index.js");
      db.mutate.restock({ part: "pins", amount: 10 });
      db.mutate.restock({ part: "pins", amount: 100 });
      db.history.undo();
      db.mutate.add_item({ item, project, title: "Made offline" });
      db.table.stock.update("pins", { shelf: set("Z") });
      note.replace(24, 24, " Offline.");
    },
    [id("offline"), id("harbor")],
  );
  await page.waitForFunction(() => db.writes.get().stored === db.writes.get().queued.length);
  await page.evaluate(() => db.close());
  await page.reload();
  return page.evaluate(async () => (await import("/indexeddb.js")).save());
}

/** Gives the world, with its fanout stopped, and what the browser and SQL then show. */
export async function writeEverything(t) {
  const schema = `CREATE ROLE app; ${readFileSync(join(FOLDER, "schema.sql"), "utf8")}`;
  const site = await world(t, { schema, settings: {} });
  const { database, fanout } = site;
  await writeFromSql(database);
  await writeFromClient(t, database, fanout);
  const browser = await writeFromBrowser(t, database, fanout);
  await fanout.kill();
  return { site, browser, readings: JSON.stringify(await readings(database), null, 2) };
}
