import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Device } from "../../client/tests/support/device.js";
import { diskOf } from "../../client/tests/support/stockroom.js";
import { chromium, poll, scratchFolder, shipDev, tokenFor } from "../harness/index.js";
import { DEADLINE_MS } from "../harness/wait.js";

const ORG = "current_setting('request.jwt.claims', true)::jsonb ->> 'org'";
const SCHEMA = `
  CREATE EXTENSION ship_sync;
  CREATE TABLE notes (id uuid PRIMARY KEY, org text NOT NULL DEFAULT (${ORG}), body text NOT NULL);
  ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
  CREATE POLICY own ON notes USING (org = ${ORG});
  GRANT ALL ON notes TO ship_user;
  SELECT ship.sync('notes', server_fills => '{org}');
  CREATE FUNCTION all_notes() RETURNS SETOF notes STABLE BEGIN ATOMIC SELECT note FROM notes note; END;
  CREATE FUNCTION jot(id uuid, body text) RETURNS void BEGIN ATOMIC INSERT INTO notes (id, body) VALUES (id, body); END;
  SELECT ship.live('all_notes'), ship.mutation('jot');`;

async function open(device, claims) {
  const page = await device.blank();
  await page.evaluate(
    async (token) => {
      const [{ connect }, { disk, when }] = await Promise.all([import("/sync/index.js"), import("/support/tab.js")]);
      const db = connect({ url: "/", token: () => token, onDeadLetter: reportError });
      Object.assign(globalThis, { db, disk, when, notes: db.query.all_notes() });
      await when(notes, ({ state }) => ["success", "stale", "failure"].includes(state));
    },
    tokenFor("ana", claims),
  );
  return page;
}

const bodies = (page) =>
  page.evaluate(() =>
    notes
      .get()
      .data?.map(({ value }) => value.body)
      .sort(),
  );
const waiting = (page) => page.evaluate(async () => (await db.storage.usage()).waiting);
const jot = (page, body) =>
  page.evaluate(async (body) => {
    db.mutate.jot({ id: crypto.randomUUID(), body });
    await when(db.writes, ({ queued, stored }) => stored === queued.length);
  }, body);

test("one user with tokens for two tenants, in Chromium", async (t) => {
  const schema = join(scratchFolder(), "schema.sql");
  writeFileSync(schema, SCHEMA);
  const [{ browser }, { url, database }] = await Promise.all([chromium(t), shipDev(t, [`--schema=${schema}`])]);
  const stored = () => database.value("SELECT string_agg(org || ':' || body, ' ' ORDER BY body) FROM notes");

  /** A tab of tenant a has stored its rows, and has closed with a write queued. */
  const story = (name, tell) =>
    t.test(name, { timeout: DEADLINE_MS }, async (t) => {
      await database.sql("DELETE FROM notes; INSERT INTO notes VALUES (gen_random_uuid(), 'a', 'first')");
      const device = await Device.start(t, browser, url);
      const first = await open(device, { org: "a", uti: 0 });
      await poll(async () => (await diskOf(first)).includes("first"), "the rows to be stored");
      await first.close();
      device.online = false;
      const page = await open(device, { org: "a", uti: 1 });
      await jot(page, "queued");
      await page.close();
      device.streams.clear();
      await tell(device);
      assert.deepEqual(device.errors, []);
    });

  await story("laws 5 and 6: a tab of the other neither shows the rows nor sends the write", async (device) => {
    const other = await open(device, { org: "b" });
    assert.deepEqual([await bodies(other), await waiting(other)], [undefined, 1]);
    await device.reconnect();
    await other.evaluate(() => db.writes.confirm(() => db.mutate.jot({ id: crypto.randomUUID(), body: "other" })));
    assert.deepEqual([await stored(), await bodies(other)], ["a:first b:other", ["other"]]);
    await poll(async () => !(await diskOf(other)).includes("first"), "the first tenant's rows to leave the disk");

    const back = await open(device, { org: "a", uti: 2 });
    await back.evaluate(() => when(db.writes, ({ queued }) => !queued.length).then(() => {}));
    assert.deepEqual([await stored(), await waiting(other)], ["a:first b:other a:queued", 0]);
  });

  await story("an app can choose to send the write under the new claims", async (device) => {
    device.online = true;
    const other = await open(device, { org: "b" });
    await other.evaluate(() => db.storage.sendWaiting());
    await poll(async () => (await stored()) === "a:first b:queued", "the write to apply");
    assert.equal(await waiting(other), 0);
  });

  await story(
    "tabs whose tokens differ in a claim that nothing reads have one stream and one queue",
    async (device) => {
      const tabs = [await open(device, { org: "a", uti: 2, fva: [1, -1] }), await open(device, { org: "a", uti: 3 })];
      await jot(tabs[1], "shared");
      await poll(
        async () => (await bodies(tabs[0])).join() === "first,queued,shared",
        "the other tab to show the write",
      );
      await device.reconnect();
      await poll(async () => (await stored()) === "a:first a:queued a:shared", "the writes to apply");
      await poll(() => device.streams.size === 1, "one stream");
    },
  );
});
