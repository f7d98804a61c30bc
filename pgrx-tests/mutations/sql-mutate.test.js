import assert from "node:assert/strict";
import { test } from "node:test";
import { CREWS, ON_HAND, onHand } from "../fixtures/index.js";
import { world } from "../harness/index.js";

const MUTATE = "SELECT ship.mutate($1, $2, key => $3)";
const HINGES = { stock_id: "hinges" };

async function crews(t, options) {
  const site = await world(t, { schema: CREWS, fanout: false, ...options });
  const mutate = (user, name, args, key) => site.database.as(user, (client) => client.query(MUTATE, [name, args, key]));
  return { ...site, mutate, hinges: () => site.value(ON_HAND, ["hinges"]) };
}

test("ship.mutate applies as its caller, and syncs", async (t) => {
  const { mutate, subscribe, settle } = await crews(t, { fanout: true });
  const ben = await subscribe("ben", ["my_stock"]);
  await mutate("ana", "take_part", HINGES);
  await mutate("ana", "take_part", HINGES);
  await assert.rejects(mutate("cy", "take_part", HINGES), /no such row/);
  await settle(ben);
  assert.equal(onHand(ben, "hinges"), 3);
});

test("a key makes ship.mutate apply once, for each user, and only for one body", async (t) => {
  const { mutate, hinges } = await crews(t);
  await mutate("ana", "take_part", HINGES, "order 1");
  await mutate("ana", "take_part", HINGES, "order 1");
  assert.equal(await hinges(), 4);

  await assert.rejects(mutate("ana", "take_part", { stock_id: "screws" }, "order 1"), /key/);
  await assert.rejects(mutate("ana", "restock", HINGES, "order 1"), /key/);
  await mutate("ben", "take_part", HINGES, "order 1");
  assert.equal(await hinges(), 3);
});

for (const ending of ["COMMIT", "ROLLBACK"]) {
  test(`a second call with a key waits for the first's ${ending}, and one of them applies`, async (t) => {
    const { sql, session, database, hinges } = await crews(t);
    const first = await session();
    await first.sql("BEGIN");
    await first.sql(MUTATE, ["take_part", HINGES, "once"]);
    const second = sql(MUTATE, ["take_part", HINGES, "once"]);
    await database.reaches("SELECT true FROM pg_locks WHERE NOT granted");
    await first.sql(ending);
    await second;
    assert.equal(await hinges(), 4);
  });
}

test("a refusal is an ordinary SQL error, and leaves its key free", async (t) => {
  const { sql, mutate, hinges } = await crews(t);
  await sql("UPDATE stock SET on_hand = 0");
  await assert.rejects(mutate("ana", "take_part", HINGES, "retry"), {
    code: "23514",
    constraint: "stock_on_hand_check",
  });
  await sql("UPDATE stock SET on_hand = 2");
  await mutate("ana", "take_part", HINGES, "retry");
  assert.equal(await hinges(), 1);
});

test("keys survive dump and restore", async (t) => {
  const { sql, cluster, database } = await crews(t);
  await sql(MUTATE, ["take_part", HINGES, "once"]);
  const restored = await cluster.createDatabase();
  t.after(() => restored.close());
  await cluster.psql(restored, await cluster.client("pg_dump", [database.url]));
  await restored.sql(MUTATE, ["take_part", HINGES, "once"]);
  assert.equal(await restored.value(ON_HAND, ["hinges"]), 4);
});

test("ship.mutate names what is wrong with a call, and changes nothing", async (t) => {
  const { mutate, hinges } = await crews(t);
  for (const [name, args, cause] of [
    ["take_prat", HINGES, /take_prat/],
    ["my_stock", {}, /my_stock/],
    [null, HINGES, /name|null/i],
    ["take_part", {}, /stock_id/],
    ["take_part", { stock_id: null }, /stock_id/],
    ["take_part", { ...HINGES, count: 2 }, /count/],
    ["take_part", '["hinges"]', /object/],
    ["restock", { ...HINGES, amount: "many" }, /amount/],
  ]) {
    await assert.rejects(mutate("ana", name, args), cause);
  }
  assert.equal(await hinges(), 5);
});
