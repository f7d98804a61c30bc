import assert from "node:assert/strict";
import { test } from "node:test";
import { queues, shows, stockroom } from "../../client/tests/support/stockroom.js";
import { freeze } from "../harness/browser.js";

/** From now on, the page notes each count of door closers that it shows. */
const record = (page) =>
  page.evaluate(() => {
    globalThis.counts = [];
    tab.stock.subscribe(({ data }) =>
      counts.push(data?.find(({ value }) => value.sku === "Door closer").value.on_hand),
    );
  });
const highest = (page) => page.evaluate(() => Math.max(...counts.filter(Boolean)));

test("tabs that are paused in Chromium's debugger", async (t) => {
  const { database, stock_id, onHand, restock, story } = await stockroom(t);

  for (const paused of ["leader", "follower"]) {
    await story(`the writes of a paused ${paused} settle, and no increment shows twice`, async (device, page) => {
      device.online = false;
      const leader = await device.open("ana", page);
      await shows(leader, "stale");
      const follower = await device.open("ana");
      const [writer, other] = paused === "leader" ? [leader, follower] : [follower, leader];
      for (const each of [writer, other]) await record(each);
      await restock(writer);
      await restock(writer);
      for (const each of [writer, other]) await queues(each, 2);
      const thaw = await freeze(writer);
      device.online = true;
      await other.evaluate(() => dispatchEvent(new Event("online")));
      assert.deepEqual([await queues(other, 0), await onHand()], [[], 3]);
      await thaw();
      assert.deepEqual([await queues(writer, 0), await shows(writer, "success")], [[], "3 confirmed"]);
      assert.deepEqual([await highest(writer), await highest(other)], [3, 3]);
    });
  }

  await story("a paused leader finds the write of a tab that came and went", async (device, page) => {
    const thaw = await freeze(page);
    const visitor = await device.open("ana");
    await visitor.evaluate((stock_id) => {
      tab.db.mutate.restock({ stock_id });
      return tab.queues(1).then(() => tab.db.close());
    }, stock_id);
    await thaw();
    await database.reaches("SELECT on_hand = 2 FROM stock WHERE sku = 'Door closer'");
  });
});
