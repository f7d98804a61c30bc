import assert from "node:assert/strict";
import { diskOf, queues, shows, stockroom } from "../../client/tests/support/stockroom.js";
import { freeze } from "../harness/browser.js";
import { inEachBrowser } from "../harness/engines.js";
import { poll } from "../harness/index.js";

const reaches = (page, state, closers) =>
  poll(async () => (await shows(page, state)) === closers, `a tab to show ${closers}`);

inEachBrowser("tabs", async (t, engine) => {
  const { database, stock_id, onHand, restock, takePart, story } = await stockroom(t, engine);

  await story("eight tabs with eight queries each have one stream, and a write lands", async (device, page) => {
    const others = await Promise.all(Array.from({ length: 7 }, () => device.open("ana")));
    const tabs = [page, ...others];
    const watchSeven = () => {
      const queries = Array.from({ length: 7 }, () =>
        tab.db.query.items_for_project({ project_id: crypto.randomUUID() }),
      );
      return Promise.all(queries.map((query) => when(query, ({ state }) => state === "success"))).then(() => {});
    };
    await Promise.all(tabs.map((each) => each.evaluate(watchSeven)));
    await restock(others[6]);
    for (const each of tabs) await reaches(each, "success", "2 confirmed");
    await poll(() => device.streams.size === 1, "one stream");
    assert.deepEqual([await page.evaluate(() => tab.db.inspect().queries.length), await onHand()], [8 * 7 + 1, 2]);
  });

  await story.inChromium("a frozen leader is taken over, and fenced when it thaws", async (device, page) => {
    const second = await device.open("ana");
    await shows(second, "success");
    // Its first act on thawing is a write, which it numbers as if it still led.
    const thaw = await freeze(page, `tab.db.mutate.restock({ stock_id: "${stock_id}" })`);
    await restock(second);
    assert.deepEqual([await queues(second, 0), await shows(second, "success")], [[], "2 confirmed"]);
    await thaw();
    for (const each of [page, second]) {
      await reaches(each, "success", "3 confirmed");
      assert.deepEqual([await queues(each, 0), await each.evaluate(() => tab.deadLetters)], [[], []]);
    }
    await poll(() => device.streams.size === 1, "one stream");
    assert.equal(await onHand(), 3);
  });

  await story("the disk refuses a leader that has not heard of its successor", async (device) => {
    const page = await device.blank();
    const outcome = await page.evaluate(async () => {
      const { diskStorage } = await import("/sync/runtime/storage/indexeddb/storage.js");
      const open = () => diskStorage("server", reportError).open("ana");
      const [old, next] = [await open(), await open()];
      const save = (store, client) => store.saveQueue({ client, settled: 0, records: [] }, []);
      await save(old, "before");
      // The lock stays with the old leader, so only the fence can stop it.
      await next.tabs.claim(0);
      const refused = await save(old, "after").then(
        () => false,
        () => true,
      );
      return [refused, await old.tabs.lead.isCurrent(), (await open()).queue.client];
    });
    assert.deepEqual(outcome, [true, false, "before"]);
  });

  await story("law 5: offline tabs show one queue, which outlasts its leader", async (device, page) => {
    device.online = false;
    await device.open("ana", page);
    const [second, third] = [await device.open("ana"), await device.open("ana")];
    for (const [at, writer] of [second, third, page].entries()) {
      await (writer === page ? restock : takePart)(writer);
      for (const each of [page, second, third]) await queues(each, at + 1);
    }
    await page.close();
    await restock(third);
    await queues(second, 4);
    await reaches(second, "stale", "1 pending");
    await device.reconnect();
    for (const each of [second, third]) assert.deepEqual(await queues(each, 0), ["refused"]);
    await third.evaluate(() => tab.db.writes.dismiss(tab.db.writes.get().failed[0].id));
    await reaches(second, "success", "2 confirmed");
    assert.equal(await onHand(), 2);
  });

  await story("another generated client keeps apart, and its queue is sent once it closes", async (device, page) => {
    device.online = false;
    const other = await device.blank();
    const restore = device.gateway.route("/sync/index.js", async (route) =>
      route.fulfill({ body: (await route.fetch()).replace(/BUILD = "\w+"/, 'BUILD = "other"') }),
    );
    await device.open("ana", other);
    restore();
    await shows(other, "stale");
    await restock(other);
    await queues(other, 1);
    await restock(page);
    assert.deepEqual([await queues(page, 1), await shows(other, "stale")], [[], "2 saving"]);
    await other.close();
    await queues(page, 2);
    await device.reconnect();
    assert.deepEqual([await queues(page, 0), await shows(page, "success"), await onHand()], [[], "3 confirmed", 3]);
  });

  await story("law 6: users share nothing, and a revocation reaches every tab", async (device, page) => {
    const [second, cleo] = [await device.open("ana"), await device.open("cleo")];
    assert.deepEqual([await shows(second, "success"), await shows(cleo, "success")], ["1 confirmed", undefined]);
    await database.sql("DELETE FROM crew_members WHERE user_id = 'ana'");
    for (const each of [page, second]) await reaches(each, "success", undefined);
    await poll(async () => !(await diskOf(page)).includes(stock_id), "the rows to leave the disk");
  });
});
