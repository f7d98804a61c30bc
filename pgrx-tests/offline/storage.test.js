import assert from "node:assert/strict";
import { diskOf, queues, shows, stockroom } from "../../client/tests/support/stockroom.js";
import { inEachBrowser } from "../harness/engines.js";
import { poll } from "../harness/index.js";

const pinProjects = (page) => page.evaluate(() => tab.db.storage.pin(tab.db.query.my_projects()));
const pins = (page, count) =>
  page.evaluate(async (count) => {
    const { pinned } = await when(tab.db.storage, ({ pinned }) => pinned.length === count);
    return pinned.map(({ name }) => name);
  }, count);
const receipt = (page, name) =>
  page.evaluate(async (name) => {
    const find = ({ evictions }) => evictions.find((eviction) => eviction.name === name);
    const { reason, rows } = find(await when(tab.db.storage, find));
    return [reason, rows];
  }, name);

inEachBrowser("storage", async (t, engine) => {
  const { database, story, restock, onHand } = await stockroom(t, engine);
  const count = (table) =>
    database.value(`SELECT count(*)::int FROM ${table} JOIN crew_members USING (crew_id) WHERE user_id = 'ana'`);
  const [projects, stock] = [await count("my_projects()"), await count("stock")];

  await story("a pin keeps its query current on disk, for every tab, until it is lifted", async (device, page) => {
    const second = await device.open("ana");
    await pinProjects(second);
    assert.deepEqual(await pins(page, 1), ["my_projects"]);
    await second.close();
    await page.clock.install();
    device.options = { recent: { queries: 0 } };
    await device.open("ana", page);
    await shows(page, "success");
    await page.clock.fastForward(20_000);
    await database.sql("UPDATE projects SET client_name = 'Pinned client'");
    await poll(async () => (await diskOf(page)).includes("Pinned client"), "the change to be stored");
    const { bytes, quota, queries } = await page.evaluate(() => tab.db.storage.usage());
    if (await page.evaluate(() => "storage" in navigator)) assert.ok(bytes > 0 && quota > bytes);
    assert.equal(queries.find(({ name }) => name === "my_projects").rows, projects);

    await page.evaluate(() => tab.db.storage.unpin(tab.db.query.my_projects()));
    await page.clock.fastForward(6000);
    assert.deepEqual(await receipt(page, "my_projects"), ["unused", projects]);
    await poll(async () => !(await diskOf(page)).includes("Pinned client"), "the rows to leave the disk");
  });

  await story.inChromium("clearing site data leaves a receipt, and the pins", async (device, page) => {
    await pinProjects(page);
    const devtools = await device.context.newCDPSession(page);
    await devtools.send("Storage.clearDataForOrigin", { origin: device.url, storageTypes: "indexeddb" });
    assert.deepEqual(
      [await receipt(page, "stock_for_crew"), await pins(page, 1)],
      [["cleared", stock], ["my_projects"]],
    );
  });

  await story.inChromium("rows that do not fit leave a receipt, and stay on screen", async (_, page) => {
    await page.evaluate(() => {
      const { put } = IDBObjectStore.prototype;
      IDBObjectStore.prototype.put = function (value, key) {
        if (this.name === "pages") throw new DOMException("no space", "QuotaExceededError");
        return put.call(this, value, key);
      };
    });
    await database.sql("UPDATE stock SET on_hand = 7");
    assert.deepEqual(
      [await receipt(page, "stock_for_crew"), await shows(page, "success")],
      [["quota", stock], "7 confirmed"],
    );
  });

  /** Closes each database connection with no event, as iOS does to a page in the background. */
  async function dropConnections(device, page, { andData = false } = {}) {
    await device.context.addInitScript(() => {
      const { transaction } = IDBDatabase.prototype;
      globalThis.connections = new Set();
      IDBDatabase.prototype.transaction = function (...args) {
        connections.add(this);
        return transaction.apply(this, args);
      };
    });
    device.online = false;
    await device.open("ana", page);
    await restock(page);
    await queues(page, 1);
    await page.evaluate(async (andData) => {
      for (const connection of [...connections]) {
        connection.close();
        if (andData) await new Promise((resolve) => (indexedDB.deleteDatabase(connection.name).onsuccess = resolve));
      }
    }, andData);
  }

  for (const andData of [false, true]) {
    const name = `writes are stored again after the browser silently drops its connections${andData ? " and data" : ""}`;
    await story(name, async (device, page) => {
      await dropConnections(device, page, { andData });
      await restock(page);
      assert.deepEqual(await queues(page, 2), []);
      await device.open("ana", page);
      assert.deepEqual(await queues(page, 2), []);
      await device.reconnect();
      assert.deepEqual([await queues(page, 0), await onHand()], [[], 3]);
    });
  }

  await story.inChromium("tabs work without what Safari 16.4 lacks", async (device, first) => {
    await first.close();
    await device.context.addInitScript(() => {
      delete AbortSignal.any;
      delete StorageManager.prototype.estimate;
    });
    const [leader, follower] = [await device.open("ana"), await device.open("ana")];
    await shows(follower, "success");
    await leader.close();
    await restock(follower);
    assert.deepEqual([await queues(follower, 0), await onHand()], [[], 2]);
    assert.equal(await follower.evaluate(async () => (await tab.db.storage.usage()).bytes), 0);
    await follower.evaluate(() => tab.db.close());
  });

  await story.inChromium(
    "without Web Locks, the browser asks before a write that waits offline is lost",
    async (device, page) => {
      await device.context.addInitScript(() => delete Navigator.prototype.locks);
      const isGuarded = () => page.evaluate(() => !dispatchEvent(new Event("beforeunload", { cancelable: true })));
      device.online = false;
      await device.open("ana", page);
      await shows(page, "failure");
      assert.equal(await isGuarded(), false);
      await restock(page);
      assert.deepEqual([await isGuarded(), await page.evaluate(() => tab.db.writes.get().stored)], [true, undefined]);
      await device.reconnect();
      await shows(page, "success");
      await page.evaluate(() => when(tab.db.writes, ({ queued }) => !queued.length).then(() => {}));
      assert.equal(await isGuarded(), false);
    },
  );

  await story.inChromium(
    "persistence is asked for once a write waits offline, and not before",
    async (device, page) => {
      await device.context.addInitScript(() => {
        globalThis.asked = 0;
        StorageManager.prototype.persist = async () => ++globalThis.asked < 0;
      });
      const asked = () => page.evaluate(() => asked);
      await device.open("ana", page);
      await shows(page, "success");
      await restock(page);
      await queues(page, 0);
      assert.equal(await asked(), 0);

      device.online = false;
      await device.open("ana", page);
      await shows(page, "stale");
      assert.equal(await asked(), 0);
      for (const count of [1, 2]) {
        await restock(page);
        await queues(page, count);
        assert.equal(await asked(), 1);
      }
    },
  );

  /** The tab showed the projects an hour ago. */
  async function leaveProjects(device, page) {
    await page.clock.install();
    await device.open("ana", page);
    await page.evaluate(async () => {
      const { promise, resolve } = Promise.withResolvers();
      const stop = tab.db.query.my_projects().subscribe(({ state }) => state === "success" && resolve());
      await promise.then(stop);
    });
    await page.clock.fastForward(3_600_000);
    await page.evaluate(() => dispatchEvent(new Event("online")));
    await database.sql("UPDATE projects SET client_name = 'An hour later'");
    await poll(async () => (await diskOf(page)).includes("An hour later"), "the recent query to be stored");
  }

  await story.inChromium(
    "a query of an hour ago is current, and opens after an offline reload",
    async (device, page) => {
      await leaveProjects(device, page);
      device.online = false;
      await device.open("ana", page);
      const { data, partial } = await page.evaluate(() =>
        when(tab.db.query.my_projects(), ({ state }) => state === "stale"),
      );
      assert.deepEqual([data.length, data[0].value.client_name, partial], [projects, "An hour later", false]);
    },
  );

  await story("law 6: lost rows leave recent queries and the disk, with a receipt that lasts", async (device, page) => {
    await leaveProjects(device, page);
    await database.sql("DELETE FROM crew_members WHERE user_id = 'ana'");
    assert.deepEqual(await receipt(page, "my_projects"), ["access", projects]);
    await poll(async () => !/HF-112|Door closer/.test(await diskOf(page)), "the rows to leave the disk");
    await device.open("ana", page);
    assert.deepEqual(await receipt(page, "stock_for_crew"), ["access", stock]);
  });
});
