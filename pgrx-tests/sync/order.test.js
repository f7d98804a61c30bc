import assert from "node:assert/strict";
import { test } from "node:test";
import { CREWS, itemsOf, ON_HAND, onHand } from "../fixtures/index.js";
import { absentStandby, commitInvisibly } from "../fixtures/invisible.js";
import * as tenants from "../fixtures/tenants.js";
import { assertNeverSent, world } from "../harness/index.js";

test("a commit that began before the client's cursor still reaches it", async (t) => {
  const { sql, session, subscribe, settle } = await world(t, { schema: CREWS });
  const ana = await subscribe("ana", [itemsOf("harbor")]);
  const slow = await session();
  await slow.sql("BEGIN; INSERT INTO items VALUES ('slow', 'harbor', 'Began first')");
  await sql("INSERT INTO items VALUES ('quick', 'harbor', 'Committed first')");
  await settle(ana);
  assert.deepEqual(ana.column("id"), ["door", "quick"]);

  ana.leave();
  await slow.sql("COMMIT");
  await ana.connect();
  await settle(ana);
  assert.deepEqual(ana.column("id"), ["door", "quick", "slow"]);
});

test("a join made while a transaction is open gets its rows when it commits", async (t) => {
  const { session, subscribe, settle } = await world(t, { schema: CREWS });
  const slow = await session();
  await slow.sql("BEGIN; INSERT INTO items VALUES ('slow', 'harbor', 'Began first')");
  const ana = await subscribe("ana", [itemsOf("harbor")]);
  assert.deepEqual(ana.column("id"), ["door"]);

  await slow.sql("COMMIT");
  await settle(ana);
  assert.deepEqual(ana.column("id"), ["door", "slow"]);
});

test("an increment that is streamed but invisible counts once, for old and new subscribers", async (t) => {
  const site = await world(t, { schema: CREWS, settings: absentStandby });
  const { value, subscribe, settle } = site;
  const ana = await subscribe("ana", ["my_stock"]);
  const anaSaw = ana.watch(() => onHand(ana, "hinges"));

  const reveal = await commitInvisibly(site, "UPDATE stock SET on_hand = on_hand + 1 WHERE id = 'hinges'");
  await ana.until(() => onHand(ana, "hinges") === 6);
  assert.equal(await value(ON_HAND, ["hinges"]), 5);

  // A scope that nobody holds yet, so it needs a snapshot of its own.
  const ben = await subscribe("ben", [{ name: "low_stock", args: { below: 50 } }]);
  const benSaw = ben.watch(() => ben.column("on_hand"));
  await ana.connect();
  ana.replica.add({ name: "low_stock", args: { below: 7 } });
  await ana.connect();
  assert.deepEqual(ana.column("on_hand", "low_stock"), [6]);

  await reveal();
  await settle(ana, ben);
  assert.deepEqual(anaSaw, [5, 6]);
  assert.deepEqual(benSaw, [[6]]);
});

test("a revocation that is streamed but invisible keeps its user out", async (t) => {
  const site = await world(t, { schema: CREWS, settings: absentStandby });
  const { sql, subscribe, subscriber, settle } = site;
  const ana = await subscribe("ana", ["my_items"]);
  const ben = await subscribe("ben", ["my_items"]);

  const reveal = await commitInvisibly(site, "DELETE FROM crew_members WHERE user_id = 'ben'");
  await sql("INSERT INTO items VALUES ('safe', 'harbor', 'The combination')");
  await ana.until(() => ana.column("id").includes("safe"));

  // Postgres would still answer these as if Ben were a member.
  const newcomer = subscriber("ben", [itemsOf("harbor")]);
  newcomer.open();
  ben.replica.add({ name: "my_stock" });
  ben.open();
  // Resyncs that begin after Ben's, and end: Ben's have had their chance.
  await subscribe("cy", ["my_items"]);
  await subscribe("cy", ["my_stock"]);

  await reveal();
  await settle(ana, ben, newcomer);
  assert.deepEqual(ben.rows(), []);
  assertNeverSent(ben, "safe", "combination", "hinges");
  assertNeverSent(newcomer, "safe", "door");
});

test("rows that are streamed but invisible follow their parent out of a query, and into it", async (t) => {
  const site = await world(t, { schema: tenants.SCHEMA, settings: absentStandby });
  const { sql, subscribe, settle } = site;
  const ana = await subscribe("ana", [tenants.INCLUDED]);
  const reveal = await commitInvisibly(site, "INSERT INTO remarks VALUES (-1, 1), (-2, 2)");
  await ana.until(() => ana.rows().length === 2);

  const seen = ana.watch(() => ana.column("id"));
  await sql("UPDATE cards SET up = 2 WHERE id = 1");
  await ana.until(() => ana.rows().length === 0);
  await sql("UPDATE cards SET up = 1 WHERE id = 2");
  await reveal();
  await settle(ana);
  assert.deepEqual(seen, [[-1, 1], [], [-2, 2]]);
});

test("a fanout that starts after an invisible commit does not lose it", async (t) => {
  const site = await world(t, { schema: CREWS, settings: absentStandby });
  const { fanout, database, subscribe, settle } = site;
  const ana = await subscribe("ana", ["my_stock"]);
  const seen = ana.watch(() => onHand(ana, "hinges"));
  const reveal = await commitInvisibly(site, "UPDATE stock SET on_hand = on_hand + 1 WHERE id = 'hinges'");
  await ana.until(() => onHand(ana, "hinges") === 6);

  await fanout.kill();
  await fanout.listen();
  await database.reaches(
    "SELECT true FROM pg_stat_activity WHERE backend_type = 'walsender' AND wait_event_type = 'Lock'",
  );
  await reveal();
  await settle(ana);
  assert.deepEqual(seen, [5, 6]);
});

test("the tests' cluster has a later xid epoch and a linguistic collation, and replicas agree there", async (t) => {
  const { sql, value, subscribe, settle } = await world(t, { schema: CREWS });
  assert.equal(await value("SELECT pg_current_xact_id()::text::bigint >> 32"), "3");
  assert.equal(await value("SELECT 'a0' < 'Zz'"), true);

  const ana = await subscribe("ana", ["my_items"]);
  await sql("INSERT INTO items VALUES ('a0', 'harbor', 'Lower'), ('Zz', 'harbor', 'Upper'), ('A0', 'harbor', 'Twin')");
  await settle(ana, await subscribe("ben", [itemsOf("harbor")]));
  assert.equal(ana.rows().length, 5);
});

test("a text range syncs under the C collation, and is refreshed under one that only Postgres knows", async (t) => {
  const { sql, subscribe, settle } = await world(t, { schema: CREWS });
  await sql(`
    CREATE FUNCTION by_language() RETURNS SETOF items STABLE LANGUAGE sql AS $$ SELECT * FROM items WHERE title < 'b' $$;
    CREATE TABLE words (word text COLLATE "C" PRIMARY KEY);
    CREATE FUNCTION by_bytes() RETURNS SETOF words STABLE LANGUAGE sql AS $$ SELECT * FROM words WHERE word < 'b' $$;
    SELECT ship.sync('words', public => true), ship.live('by_bytes')`);
  await sql("SELECT ship.live('by_language')");
  const [{ strategy, reasons }] = await sql("SELECT * FROM ship.queries WHERE name = 'by_language'");
  assert.equal(strategy, "refresh");
  assert.match(String(reasons), /collat/i);

  const ana = await subscribe("ana", ["by_bytes", "by_language"]);
  await sql("INSERT INTO words VALUES ('a0'), ('Zz'), ('c')");
  await settle(ana);
  assert.deepEqual(ana.column("word"), ["Zz", "a0"]);
});

test("law 4: a commit arrives whole across queries, and commits arrive in order", async (t) => {
  const { sql, subscribe, settle } = await world(t, { schema: CREWS });
  const ana = await subscribe("ana", ["my_stock", itemsOf("harbor")]);
  const seen = ana.watch(() => [onHand(ana, "screws"), ana.rows("items_for_project").length]);
  for (let n = 0; n < 50; n++) {
    await sql(`
      UPDATE stock SET on_hand = on_hand - 1 WHERE id = 'screws';
      INSERT INTO items VALUES ('shelf ${n}', 'harbor', 'Uses one screw')`);
  }
  await settle(ana);
  assert.deepEqual(new Set(seen.map(([screws, items]) => screws + items)), new Set([101]));
  assert.deepEqual(
    seen,
    seen.toSorted(([a], [b]) => b - a),
  );
});
