import assert from "node:assert/strict";
import { test } from "node:test";
import { drained, liveWorld, loaded, valuesOf, when } from "../../client/tests/support/live.js";
import { gate } from "../../client/tests/support/proxy.js";
import { poll, secondsFromNow, tokenFor } from "../harness/index.js";

const SCHEMA = `
  CREATE TABLE parts (
    id integer PRIMARY KEY, owner text NOT NULL, name text NOT NULL, on_hand integer NOT NULL CHECK (on_hand >= 0)
  );
  CREATE INDEX ON parts (owner);
  INSERT INTO parts VALUES (1, 'ana', 'hinge', 5), (2, 'ana', 'latch', 0), (3, 'ben', 'pipe', 1);
  SELECT ship.sync('parts', owner => 'owner');

  CREATE FUNCTION in_stock() RETURNS SETOF parts STABLE
  BEGIN ATOMIC SELECT part FROM parts part WHERE on_hand > 0; END;
  CREATE FUNCTION my_parts() RETURNS SETOF parts STABLE
  BEGIN ATOMIC SELECT part FROM parts part ORDER BY on_hand DESC; END;
  SELECT ship.live('in_stock'), ship.live('my_parts');

  CREATE FUNCTION restock(part integer) RETURNS void
  BEGIN ATOMIC UPDATE parts SET on_hand = on_hand + 1 WHERE id = part; END;
  CREATE FUNCTION take(part integer) RETURNS void
  BEGIN ATOMIC UPDATE parts SET on_hand = on_hand - 1 WHERE id = part; END;
  CREATE FUNCTION rename(part integer, new_name text) RETURNS void
  BEGIN ATOMIC UPDATE parts SET name = new_name WHERE id = part; END;
  SELECT ship.mutation('restock'), ship.mutation('take'), ship.mutation('rename');`;

const settledAs = (name) => (synced) => synced.data[0].state === "confirmed" && synced.data[0].value.name === name;

/** Each arranges when the POST's answer comes, and returns what to do once the write has been made. */
const ANSWERS = {
  "before the fact": (proxy, db) => {
    const { opened, open } = gate();
    proxy.beforeChunk = () => opened;
    return async () => {
      // One POST is in flight at a time, so a second shows that the client has had the first one's answer.
      await poll(() => proxy.answers === 1, "the answer");
      db.mutate.restock({ part: 2 });
      await poll(() => proxy.answers === 2, "the next answer");
      open();
    };
  },
  "after the fact": (proxy, db) => {
    proxy.beforeAnswer = () => drained(db);
    return () => {};
  },
  "never, so that the write is sent again": (proxy) => {
    const { opened, open } = gate();
    proxy.beforeChunk = () => opened;
    proxy.beforeAnswer = () => proxy.answers === 1 && "lose";
    return () => poll(() => proxy.answers === 2, "the repeat").then(open);
  },
};

for (const [timing, arrange] of Object.entries(ANSWERS)) {
  test(`law 4: an increment never shows the old value or counts twice when its answer comes ${timing}`, async (t) => {
    const { connect, proxy, sql, value } = await liveWorld(t, SCHEMA);
    const db = connect("ana");
    const parts = await loaded(db.query.my_parts());
    const proceed = arrange(proxy, db);
    await sql("UPDATE parts SET name = 'brass hinge' WHERE id = 1");
    db.mutate.restock({ part: 1 });
    const counts = new Set();
    parts.subscribe(({ data }) => counts.add(data[0].value.on_hand));
    await proceed();
    await when(parts, settledAs("brass hinge"));
    await sql("UPDATE parts SET name = 'last' WHERE id = 1");
    await when(parts, settledAs("last"));
    assert.deepEqual([[...counts], await value("SELECT on_hand FROM parts WHERE id = 1")], [[6], 6]);
  });
}

test("law 5: a write settles when it changes nothing, or only rows outside its author's queries", async (t) => {
  const { connect, database } = await liveWorld(t, SCHEMA);
  const [db, blind] = [connect("ana"), connect("ana")];
  const inStock = await loaded(db.query.in_stock());
  db.mutate.rename({ part: 1, new_name: "hinge" });
  db.mutate.rename({ part: 2, new_name: "bolt" });
  blind.mutate.restock({ part: 1 });
  for (const client of [db, blind]) assert.deepEqual(await drained(client), { queued: [], failed: [], dead: [] });
  await when(inStock, ({ data }) => data[0].value.on_hand === 6);
  assert.equal(inStock.get().data[0].state, "confirmed");
  await database.reaches("SELECT name = 'bolt' FROM parts WHERE id = 2");
});

test("law 1: a refused request fails, a write to another's row is a dead letter, and the rest land", async (t) => {
  const db = (await liveWorld(t, SCHEMA)).connect("ana");
  const parts = await loaded(db.query.my_parts());
  db.mutate.take({ part: 2 });
  db.mutate.restock({ part: 3 });
  db.mutate.take({ part: 1 });
  const { failed, dead } = await drained(db);
  assert.deepEqual([failed[0].failure.constraint, dead[0].name], ["parts_on_hand_check", "restock"]);
  const shown = parts.get().data.map(({ state, value, base }) => [state, (base ?? value).on_hand]);
  assert.deepEqual(shown, [
    ["confirmed", 4],
    ["failed", 0],
  ]);
});

test("law 5: 2,000 writes made while the fanout is down each apply once", async (t) => {
  const { connect, database, fanout } = await liveWorld(t, SCHEMA);
  const db = connect("ana");
  const parts = await loaded(db.query.my_parts());
  await fanout.kill();
  await when(parts, ({ state }) => state === "stale");
  for (let write = 0; write < 2000; write++) db.mutate.restock({ part: 1 });
  await fanout.start();
  await drained(db);
  assert.equal(valuesOf(parts)[0].on_hand, 2005);
  await database.reaches("SELECT on_hand = 2005 FROM parts WHERE id = 1");
});

test("law 7: after a restart, hashes spare all but the rows that changed", async (t) => {
  const { connect, fanout, proxy, sql } = await liveWorld(t, SCHEMA);
  await sql("INSERT INTO parts SELECT n, 'ana', 'é\"😀' || n, n % 7 FROM generate_series(10, 20000) n");
  const parts = await loaded(connect("ana").query.my_parts());
  const [whole, before] = [proxy.streamed.length, new Set(parts.get().data)];
  await fanout.kill();
  await when(parts, ({ state }) => state === "stale");
  await sql("UPDATE parts SET on_hand = 99 WHERE id = 500; DELETE FROM parts WHERE id = 600");
  await fanout.start();
  const { data } = await when(parts, ({ state }) => state === "success");
  assert.deepEqual(valuesOf(parts), await sql("SELECT * FROM parts WHERE owner = 'ana' ORDER BY on_hand DESC, id"));
  assert.equal(data.filter((entry) => !before.has(entry)).length, 1);
  assert.ok(proxy.streamed.length - whole < whole / 100, `${proxy.streamed.length - whole} of ${whole} were resent`);
});

test("a token that expires is replaced, and the query stays current", async (t) => {
  const { connect, sql } = await liveWorld(t, SCHEMA);
  let tokens = 0;
  const db = connect("ana", { token: () => tokenFor("ana", { exp: secondsFromNow(++tokens === 1 ? 3 : 3600) }) });
  const parts = await loaded(db.query.my_parts());
  const states = new Set();
  parts.subscribe(({ state }) => states.add(state));
  await poll(() => tokens === 2, "a second token");
  await sql("UPDATE parts SET name = 'later' WHERE id = 1");
  await when(parts, settledAs("later"));
  assert.deepEqual([...states], ["success"]);
});

test("a client from before a migration keeps working, query by query", async (t) => {
  const { connect, sql } = await liveWorld(t, SCHEMA);
  const db = connect("ana");
  const parts = await loaded(db.query.my_parts());
  await sql(`
    ALTER TABLE parts ADD COLUMN colour text DEFAULT 'red';
    SELECT ship.sync('parts', owner => 'owner');
    UPDATE parts SET name = 'migrated' WHERE id = 1;
    DROP FUNCTION in_stock`);
  await when(parts, settledAs("migrated"));
  const { failure } = await when(db.query.in_stock(), ({ state }) => state === "failure");
  assert.equal(failure.code, "query_refused");
  await sql("UPDATE parts SET name = 'still live' WHERE id = 1");
  await when(parts, settledAs("still live"));
  assert.deepEqual(valuesOf(parts)[0], { id: 1, owner: "ana", name: "still live", on_hand: 5 });
});
