import assert from "node:assert/strict";
import { test } from "node:test";
import { call, queues, shows, stockroom } from "../../client/tests/support/stockroom.js";

/** Replaces `restock`, whose parameter gets this name. */
const restockWith = (parameter) => `
  DROP FUNCTION restock;
  CREATE FUNCTION restock(${parameter} uuid) RETURNS void
  BEGIN ATOMIC UPDATE stock SET on_hand = on_hand + 1 WHERE id = ${parameter}; END;
  SELECT ship.mutation('restock');`;

const asksForReload = (page) => page.evaluate(() => tab.db.status.get().reload);

test("across a deploy, in Chromium", async (t) => {
  const { database, stock_id, item_id, onHand, story } = await stockroom(t);
  const contract = () => database.value("SELECT contract_hash FROM ship.mutations WHERE name = 'restock'");

  /** Queues a restock and a rename offline in `old`, deploys, and opens a tab with the new code beside it. */
  async function deploy(device, old, parameter, migration) {
    device.online = false;
    await call(old, "restock", { [parameter]: stock_id });
    await call(old, "rename_item", { id: item_id, title: `After ${parameter}` });
    await queues(old, 2);
    await database.sql(migration);
    const fresh = await device.open("ana");
    await device.reconnect();
    return fresh;
  }

  await story("with a migration, the writes of a renamed parameter apply once", async (device, old) => {
    const fresh = await deploy(
      device,
      old,
      "stock_id",
      `${restockWith("part")}
       CREATE FUNCTION to_part(contract text, args jsonb) RETURNS jsonb IMMUTABLE
       RETURN jsonb_build_object('part', args -> 'stock_id');
       SELECT ship.migrate('to_part', contracts => '{${await contract()}}', mutation => 'restock');`,
    );
    assert.deepEqual(await queues(old, 0), []);
    await call(old, "restock", { stock_id });
    await call(fresh, "restock", { part: stock_id });
    assert.deepEqual([await queues(old, 0), await queues(fresh, 0), await onHand()], [[], [], 4]);
    assert.equal(await asksForReload(old), false);
  });

  await story("with none, they are dead letters that outlast the reload, and the rest land", async (device, old) => {
    const fresh = await deploy(device, old, "part", restockWith("bin"));
    assert.deepEqual([await queues(old, 0), await asksForReload(old)], [["contract_changed"], true]);
    assert.equal(await database.value("SELECT title FROM items WHERE id = $1", [item_id]), "After part");
    await old.close();
    const { dead } = await fresh.evaluate(() => when(tab.db.writes, ({ dead }) => dead.length));
    assert.deepEqual([dead[0].args, await asksForReload(fresh), await onHand()], [{ part: stock_id }, false, 1]);
  });

  await story(
    "a write is not reinterpreted when its arguments fit and its meaning has changed",
    async (device, old) => {
      device.online = false;
      await call(old, "restock", { bin: stock_id });
      await queues(old, 1);
      await database.sql(restockWith("bin").replace("+ 1", "+ 100"));
      device.online = true;
      await device.open("ana", old);
      assert.deepEqual([await queues(old, 0), await shows(old, "success")], [["contract_changed"], "1 confirmed"]);
    },
  );

  await story("law 5: behind the fence, a tab asks for a reload, which sends its queue", async (device, old) => {
    await old.route("**/v1/*", (route) => route.continue({ url: route.request().url().replace("/v1/", "/v0/") }));
    await device.open("ana", old);
    await call(old, "restock", { bin: stock_id });
    await shows(old, "stale");
    assert.deepEqual([await queues(old, 1), await asksForReload(old), await onHand()], [[], true, 1]);
    await old.unrouteAll();
    await device.open("ana", old);
    assert.deepEqual([await queues(old, 0), await onHand()], [[], 101]);
  });
});
