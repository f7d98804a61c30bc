import assert from "node:assert/strict";
import { Device } from "../../client/tests/support/device.js";
import { call, clearUntilStored, diskOf, queues, shows, stockroom } from "../../client/tests/support/stockroom.js";
import { STORE_CONTRACT } from "../../client/tests/support/store-contract.js";
import { inEachBrowser } from "../harness/engines.js";
import { poll } from "../harness/index.js";
import { DEADLINE_MS } from "../harness/wait.js";

inEachBrowser("offline", async (t, engine) => {
  const { browser, url, database, stock_id, item_id, onHand, restock, takePart, story } = await stockroom(t, engine);

  await t.test("IndexedDB keeps the contract of a store", { timeout: DEADLINE_MS }, async (t) => {
    const page = await (await Device.start(t, browser, url)).blank();
    for (const [at, { name, expected }] of STORE_CONTRACT.entries()) {
      const result = await page.evaluate(async (at) => {
        const { diskStorage } = await import("/sync/runtime/storage/indexeddb/storage.js");
        const { STORE_CONTRACT } = await import("/support/store-contract.js");
        return STORE_CONTRACT[at].run(diskStorage(`server ${at}`, reportError));
      }, at);
      assert.deepEqual(result, expected, name);
    }
  });

  await story("a user's queue waits for them, and the next user sees nothing of theirs", async (device, page) => {
    device.online = false;
    await restock(page);
    await queues(page, 1);
    await device.open("cleo", page);
    assert.deepEqual([await shows(page, "failure"), await queues(page, 0)], [undefined, []]);
    await device.reconnect();
    assert.deepEqual([await shows(page, "success"), await onHand()], [undefined, 1]);
    await page.evaluate(() => tab.db.close({ wipe: true }));

    device.online = false;
    await device.open("ana", page);
    assert.equal(await shows(page, "stale"), "2 saving");
    await device.reconnect();
    assert.deepEqual([await queues(page, 0), await shows(page, "success")], [[], "2 confirmed"]);
  });

  await story("a write whose answer was lost applies once, although two tabs reopen", async (device, page) => {
    device.online = false;
    await device.open("ana", page);
    await restock(page);
    await queues(page, 1);
    const mend = device.gateway.route("/v1/stream", (route) => route.fulfill({ status: 503 }));
    device.mishaps.push((route) => route.fetch().then(() => route.abort()));
    await device.reconnect();
    await database.reaches("SELECT on_hand = 2 FROM stock WHERE sku = 'Door closer'");
    assert.deepEqual(await queues(page, 1), []);
    await page.close();
    mend();
    const tabs = await Promise.all([device.open("ana"), device.open("ana")]);
    await poll(async () => !(await diskOf(tabs[0])).includes("restock"), "the queue to drain");
    for (const page of tabs)
      assert.deepEqual([await queues(page, 0), await shows(page, "success")], [[], "2 confirmed"]);
    assert.equal(await onHand(), 2);
  });

  await story("a refusal lasts until dismissed, and the rest land through a 503 and a 401", async (device, page) => {
    device.online = false;
    for (const write of [takePart, takePart, restock]) await write(page);
    await queues(page, 3);
    device.mishaps = [503, 401].map((status) => (route) => route.fulfill({ status }));
    await device.reconnect();
    assert.deepEqual([await queues(page, 0), await onHand(), device.mishaps], [["refused"], 1, []]);
    await page.evaluate(() => tab.db.close());
    await device.open("ana", page);
    assert.deepEqual([await shows(page, "success"), await queues(page, 0)], ["1 failed", ["refused"]]);
    await page.evaluate(() => tab.db.writes.dismiss(tab.db.writes.get().failed[0].id) ?? tab.db.close());
    await device.open("ana", page);
    assert.deepEqual([await shows(page, "success"), await queues(page, 0)], ["1 confirmed", []]);
  });

  await story.inChromium("when site data is cleared under a tab, it stores its queue again", async (device, page) => {
    device.online = false;
    await restock(page);
    await queues(page, 1);
    await clearUntilStored(page, "restock");
    device.online = true;
    await device.open("ana", page);
    assert.deepEqual([await queues(page, 0), await shows(page, "success")], [[], "2 confirmed"]);
  });

  await story.inChromium("a write past the quota is a dead letter, and the others land", async (device, page) => {
    device.online = false;
    await restock(page);
    await queues(page, 1);
    // Chromium grants space ahead of need, so a real quota fails only some later write.
    await page.evaluate(() => {
      const { put } = IDBObjectStore.prototype;
      IDBObjectStore.prototype.put = function (value, key) {
        if (value.name === "rename_item") throw new DOMException("no space", "QuotaExceededError");
        return put.call(this, value, key);
      };
    });
    await call(page, "rename_item", { id: item_id, title: "Too much" });
    assert.deepEqual(await queues(page, 1), ["storage"]);
    await restock(page);
    await device.reconnect();
    assert.deepEqual([await queues(page, 0), await shows(page, "success")], [["storage"], "3 confirmed"]);
    assert.doesNotMatch(await diskOf(page), /Too much/);
  });

  await story("an old tab does not block an upgrade, and then fails typed", async (device, page) => {
    await page.evaluate(async () => {
      const { name, version } = (await indexedDB.databases()).find(({ name }) => name.endsWith("queue"));
      await new Promise((resolve) => indexedDB.open(name, version + 1).addEventListener("success", resolve));
    });
    await restock(page);
    assert.deepEqual(await queues(page, 0), ["storage"]);
    await device.open("ana", page);
    await shows(page, "failure");
    assert.equal(await page.evaluate(() => tab.stock.get().failure.code), "storage");
    await assert.rejects(restock(page), /VersionError/);
  });

  await story("a wipe leaves nothing, although another tab is open", async (device, page) => {
    device.online = false;
    const second = await device.open("ana");
    await restock(second);
    await queues(second, 1);
    await restock(page);
    await page.evaluate(() => tab.db.close({ wipe: true }));
    assert.equal(await diskOf(page), "[]");
  });

  await story.inChromium("a wipe ends although the browser drops its first listing", async (_, page) => {
    await page.evaluate(() => {
      indexedDB.databases = () => delete indexedDB.databases && new Promise(() => {});
      return tab.db.close({ wipe: true });
    });
    assert.equal(await diskOf(page), "[]");
  });

  await story("law 6: rows that are lost to a revocation leave the disk", async (_, page) => {
    await database.sql("DELETE FROM crew_members WHERE user_id = 'ana'");
    await poll(async () => !(await diskOf(page)).includes(stock_id), "the rows to leave the disk");
    assert.equal(await shows(page, "success"), undefined);
  });
});
