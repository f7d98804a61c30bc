// Writes that share a transaction must behave as if each had its own.
import assert from "node:assert/strict";
import { test } from "node:test";
import { CREWS, ON_HAND, rename, takePart } from "../fixtures/index.js";
import { Writer, world } from "../harness/index.js";

test("writes that lock rows in opposite orders, through two nodes, all land", async (t) => {
  const { sql, value, fanout, startFanout } = await world(t, {
    schema: `${CREWS}
      UPDATE stock SET on_hand = 100;
      -- Holds each lock long enough for the other node to take its own.
      CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.01); RETURN NULL; END';
      CREATE TRIGGER dawdle AFTER UPDATE ON stock FOR EACH ROW EXECUTE FUNCTION dawdle();`,
  });
  const other = await startFanout();
  const swaps = (returned, taken, count) => Array(count).fill({ name: "swap_part", args: { returned, taken } });
  const refusals = await Promise.all([
    new Writer(fanout, "ana").write(swaps("hinges", "screws", 10)),
    new Writer(other, "ben").write(swaps("screws", "hinges", 7)),
    new Writer(other, "ana").write(swaps("screws", "hinges", 6)),
  ]);
  assert.deepEqual(refusals.flat().filter(Boolean), []);
  assert.deepEqual([await value(ON_HAND, ["hinges"]), await value(ON_HAND, ["screws"])], [97, 103]);
  assert.deepEqual(await sql("TABLE ship.outcomes"), []);
});

test("writes behind a long lock keep their order, and nobody else waits for them", async (t) => {
  const { value, session, database, fanout, subscribe } = await world(t, { schema: CREWS });
  const ana = await subscribe("ana", ["my_items"]);
  const holder = await session();
  await holder.sql("BEGIN; SELECT FROM stock WHERE id = 'screws' FOR UPDATE");
  const blocked = [
    ana.writer.write([rename("door", "Before"), takePart("screws"), rename("door", "After")]),
    // More than the fanout has connections for.
    ...Array.from({ length: 20 }, () => new Writer(fanout, "ben").write([takePart("screws")])),
  ];
  await database.reaches("SELECT true FROM pg_locks WHERE NOT granted");

  for (const title of ["One", "Two", "Three"]) {
    assert.deepEqual(await new Writer(fanout, "ben").write([rename("roof", title)]), [undefined]);
  }
  await ana.until(() => ana.column("title").join() === "Before,Three");

  await holder.sql("COMMIT");
  assert.deepEqual((await Promise.all(blocked)).flat().filter(Boolean), []);
  await ana.until(() => ana.column("title").join() === "After,Three");
  assert.equal(await value(ON_HAND, ["screws"]), 79);
});

const LOCKERS = `
  CREATE TABLE lockers (
    id text PRIMARY KEY, user_id text NOT NULL, number int NOT NULL UNIQUE DEFERRABLE INITIALLY DEFERRED);
  SELECT ship.sync('lockers', owner => 'user_id');
  CREATE FUNCTION claim_locker(id text, number int) RETURNS void
  BEGIN ATOMIC
    INSERT INTO lockers (id, user_id, number) VALUES (id, ship.user_id(), number);
  END;
  CREATE FUNCTION renumber(one text, one_number int, other text, other_number int) RETURNS void
  BEGIN ATOMIC
    UPDATE lockers SET number = one_number WHERE id = one;
    UPDATE lockers SET number = other_number WHERE id = other;
  END;
  SELECT ship.mutation('claim_locker'), ship.mutation('renumber');`;

const claim = (id, number) => ({ name: "claim_locker", args: { id, number } });

const writeTogether = (fanout, writesByUser) =>
  Promise.all(writesByUser.map(([user, writes]) => new Writer(fanout, user).write(writes)));

test("deferred keys are checked per write, and stay deferred for the next", async (t) => {
  const { value, fanout } = await world(t, { schema: LOCKERS });
  const story = (user, n) => [
    claim(`${user} a`, n),
    claim(`${user} b`, n + 1),
    claim(`${user} clash`, n),
    { name: "renumber", args: { one: `${user} a`, one_number: n + 1, other: `${user} b`, other_number: n } },
  ];
  const users = Array.from({ length: 12 }, (_, n) => `user ${n}`);
  const answers = await writeTogether(
    fanout,
    users.map((user, n) => [user, story(user, 10 * n)]),
  );

  for (const refusals of answers) {
    assert.deepEqual(
      refusals.map((refusal) => refusal?.constraint),
      [undefined, undefined, "lockers_number_key", undefined],
    );
  }
  assert.equal(await value("SELECT count(*)::int FROM lockers WHERE id LIKE '% a' AND number % 10 = 1"), 12);
});

test("users who share a commit each act as themselves, in deferred triggers too", async (t) => {
  const { sql, value, fanout } = await world(t, {
    schema: `${LOCKERS}
      CREATE TABLE audit (locker text, seen_user text);
      GRANT INSERT ON audit TO PUBLIC;
      CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN INSERT INTO public.audit VALUES (NEW.id, ship.user_id()); RETURN NULL; END $$;
      CREATE CONSTRAINT TRIGGER audit AFTER INSERT ON lockers INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION audit();`,
  });
  const users = Array.from({ length: 60 }, (_, n) => `user ${n}`);
  const answers = await writeTogether(
    fanout,
    users.map((user, n) => [user, [claim(user, n)]]),
  );

  assert.deepEqual(answers.flat().filter(Boolean), []);
  assert.deepEqual(await sql("SELECT id, user_id FROM lockers WHERE id <> user_id"), []);
  assert.equal(await value("SELECT count(*)::int FROM audit"), 60);
  assert.deepEqual(await sql("SELECT locker, seen_user FROM audit WHERE seen_user IS DISTINCT FROM locker"), []);
});

test("waiting users share commits, and none borrows another's access", async (t) => {
  const { sql, value, fanout } = await world(t, { schema: CREWS });
  const users = Array.from({ length: 60 }, (_, n) => (n % 2 ? "ana" : "cy"));
  const logged = await value("SELECT max(id) FROM ship.log");
  const add = (n) => ({ name: "add_item", args: { id: `new ${n}`, project_id: "harbor", title: users[n] } });
  const answers = await writeTogether(
    fanout,
    users.map((user, n) => [user, [add(n)]]),
  );

  assert.deepEqual(
    answers.map(([refusal]) => (refusal ? "cy" : "ana")),
    users,
  );
  assert.deepEqual(await sql("SELECT DISTINCT title FROM items WHERE id LIKE 'new %'"), [{ title: "ana" }]);
  const commits = await value("SELECT count(DISTINCT xid)::int FROM ship.log WHERE id > $1", [logged]);
  assert.ok(commits < 60, `60 writes took ${commits} commits`);
});
