import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { drained, failsWith, liveWorld, loaded, valuesOf, when } from "../../client/tests/support/live.js";

const SCHEMA = `
  CREATE TABLE notes (
    id uuid PRIMARY KEY, owner text NOT NULL, body text NOT NULL CHECK (body <> ''), votes integer NOT NULL DEFAULT 0,
    touched timestamptz NOT NULL
  );
  CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.touched := clock_timestamp(); RETURN NEW; END';
  CREATE TRIGGER touch BEFORE INSERT OR UPDATE ON notes FOR EACH ROW EXECUTE FUNCTION touch();
  CREATE TABLE bins (
    owner text, slot bigint, label varchar(5), qty integer NOT NULL DEFAULT 0 CHECK (qty >= 0), PRIMARY KEY (owner, slot)
  );
  INSERT INTO bins VALUES ('ana', 1, 'nuts', 5);
  SELECT ship.sync('notes', owner => 'owner', server_fills => '{touched}', writable => '{body,votes}');
  SELECT ship.vouch('notes', 'touch');
  SELECT ship.sync('bins', owner => 'owner', writable => '{label,qty}');
  CREATE FUNCTION notes() RETURNS SETOF notes STABLE BEGIN ATOMIC SELECT note FROM notes note ORDER BY votes; END;
  CREATE FUNCTION bins() RETURNS SETOF bins STABLE BEGIN ATOMIC SELECT bin FROM bins bin; END;
  SELECT ship.live('notes'), ship.live('bins');

  CREATE FUNCTION add_notes(ids uuid[], bodies text[]) RETURNS void BEGIN ATOMIC
    INSERT INTO notes (id, owner, body) SELECT id, ship.user_id(), body FROM unnest(ids, bodies) AS given (id, body);
  END;
  CREATE FUNCTION vote(ids uuid[]) RETURNS void BEGIN ATOMIC UPDATE notes SET votes = votes + 1 WHERE id = ANY (ids); END;
  CREATE FUNCTION burn(ids uuid[]) RETURNS void BEGIN ATOMIC DELETE FROM notes WHERE id = ANY (ids); END;
  CREATE FUNCTION fill(at bigint) RETURNS void BEGIN ATOMIC
    INSERT INTO bins (owner, slot, qty) VALUES (ship.user_id(), at, 1)
    ON CONFLICT (owner, slot) DO UPDATE SET qty = bins.qty + 1;
  END;
  CREATE FUNCTION reserve(at bigint) RETURNS void BEGIN ATOMIC
    INSERT INTO bins (owner, slot, label) VALUES (ship.user_id(), at, 'mine') ON CONFLICT DO NOTHING;
  END;
  CREATE FUNCTION seal(at bigint) RETURNS void
  BEGIN ATOMIC UPDATE bins SET label = 'shut' WHERE owner = ship.user_id() AND slot = at; END;
  SELECT ship.mutation(name) FROM unnest('{add_notes,vote,burn,fill,reserve}'::text[]) name;
  SELECT ship.mutation('seal', offline => 'unavailable');`;

const NOTHING_LEFT = { queued: [], failed: [], dead: [] };
const BIN = { owner: "ana", slot: 1n };

async function anas(t) {
  const made = await liveWorld(t, SCHEMA);
  const db = made.connect("ana");
  const [notes, bins] = await Promise.all([loaded(db.query.notes()), loaded(db.query.bins())]);
  return { ...made, db, notes, bins };
}

const states = (query) => [...new Set(query.get().data.map(({ state }) => state))];
const votes = (notes) => valuesOf(notes).map(({ body, votes }) => `${body} ${votes}`);

test("law 1: array parameters insert, update and delete many rows, and a key listed twice counts once", async (t) => {
  const { db, notes } = await anas(t);
  const [a, b, c] = [randomUUID(), randomUUID(), randomUUID()];
  db.mutate.add_notes({ ids: [a, b, c], bodies: ["a", "b", "c"] });
  db.mutate.vote({ ids: [b, b.toUpperCase()] });
  db.mutate.burn({ ids: [c] });
  assert.deepEqual(votes(notes), ["a 0", "b 1"]);
  assert.deepEqual(await drained(db), NOTHING_LEFT);
  assert.deepEqual([votes(notes), states(notes)], [["a 0", "b 1"], ["confirmed"]]);
});

test("a check holds at every position of the arrays, of which a short one is padded with nulls", async (t) => {
  const { db } = await anas(t);
  const ids = [randomUUID(), randomUUID()];
  assert.throws(() => db.mutate.add_notes({ ids, bodies: ["a", ""] }), { constraint: "notes_body_check" });
  assert.throws(() => db.mutate.add_notes({ ids, bodies: ["a"] }), { name: "InvalidArgument" });
  assert.throws(() => db.mutate.add_notes({ ids: [ids[0], ids[0]], bodies: ["a", "b"] }), { name: "InvalidArgument" });
  assert.deepEqual(db.writes.get(), NOTHING_LEFT);
});

test("law 4: a mutation of 3 MB folds as one, and one row over 256 KB is refused at the call", async (t) => {
  const { db, notes } = await anas(t);
  const ids = Array.from({ length: 10_000 }, () => randomUUID());
  const lengths = new Set();
  notes.subscribe(({ data }) => lengths.add(`${data.length} ${states(notes)}`));
  db.mutate.add_notes({ ids, bodies: ids.map((id) => id.repeat(8)) });
  assert.deepEqual(await drained(db), NOTHING_LEFT);
  assert.deepEqual([...lengths], ["0 ", "10000 saving", "10000 confirmed"]);
  assert.throws(
    () => db.mutate.add_notes({ ids: [randomUUID()], bodies: ["é".repeat(2 ** 17)] }),
    /to one row is limited/,
  );
});

test("law 1: a column that the server fills is missing until it is confirmed, and is no correction", async (t) => {
  const { db, notes } = await anas(t);
  const id = randomUUID();
  db.mutate.add_notes({ ids: [id], bodies: ["a"] });
  assert.deepEqual(notes.get().data, [{ state: "saving", value: { id, owner: "ana", body: "a", votes: 0 } }]);
  await drained(db);
  const [{ touched }] = valuesOf(notes);
  db.mutate.vote({ ids: [id] });
  await drained(db);
  assert.deepEqual([states(notes), valuesOf(notes)[0].touched > touched], [["confirmed"], true]);
});

test("law 1: an upsert is predicted as an insert or as its other branch", async (t) => {
  const { db, bins } = await anas(t);
  for (const at of [1, 2, 2]) db.mutate.fill({ at });
  for (const at of [1, 3]) db.mutate.reserve({ at });
  const predicted = valuesOf(bins);
  assert.deepEqual(
    predicted.map(({ label, qty }) => `${label} ${qty}`),
    ["nuts 6", "null 2", "mine 0"],
  );
  assert.deepEqual(await drained(db), NOTHING_LEFT);
  assert.deepEqual([valuesOf(bins), states(bins)], [predicted, ["confirmed"]]);
});

test("a patch sets and increments by a composite key, with the kind of its weakest field", async (t) => {
  const { db, bins, module, database } = await anas(t);
  const { set, inc } = module;
  db.table.bins.update(BIN, { label: set(null) });
  assert.deepEqual(states(bins), ["saving"]);
  db.table.bins.update(BIN, { label: set("bolts"), qty: inc(-2) });
  assert.deepEqual(bins.get().data, [
    { state: "pending", value: { ...BIN, label: "bolts", qty: 3 }, filtered_out: false },
  ]);
  db.table.bins.update(BIN, { qty: inc(-4) });
  const { failed } = await drained(db);
  assert.deepEqual([failed[0].failure.constraint, bins.get().data[0].base.qty], ["bins_qty_check", 3]);

  db.table.bins.update(BIN, { qty: set(10) });
  db.writes.retry(failed[0].id);
  assert.equal(valuesOf(bins)[0].qty, 6);
  assert.deepEqual(await drained(db), NOTHING_LEFT);
  await database.reaches("SELECT label = 'bolts' AND qty = 6 FROM bins");
});

test("an invalid patch throws at the call", async (t) => {
  const { db, module } = await anas(t);
  const { set, inc } = module;
  const cases = [
    [BIN, { slot: set(2) }, /"slot" is not writable/],
    [BIN, { label: "bare" }, /takes set\(…\)$/],
    [BIN, { label: inc(1) }, /takes set\(…\)$/],
    [BIN, { label: set("too long") }, /at most 5/],
    [BIN, { qty: set(null) }, /cannot be null/],
    [BIN, { qty: set(-1) }, /bins_qty_check/],
    [BIN, { label: undefined }, /expected a change/],
    [{ slot: 1 }, { qty: inc(1) }, /"owner" is missing/],
  ];
  for (const [key, changes, message] of cases) {
    assert.throws(() => db.table.bins.update(key, changes), { name: "InvalidArgument", message });
  }
  assert.throws(() => db.table.notes.update("not a uuid", { votes: inc(1) }), /expected a uuid/);
  assert.deepEqual(db.writes.get(), NOTHING_LEFT);
});

test("a write that is unavailable offline throws its reason, and works again online", async (t) => {
  const { db, bins, fanout } = await anas(t);
  await fanout.kill();
  await when(bins, ({ state }) => state === "stale");
  assert.throws(() => db.mutate.seal({ at: 1 }), failsWith("offline"));
  assert.deepEqual([db.writes.get(), valuesOf(bins)[0].label], [NOTHING_LEFT, "nuts"]);
  await fanout.start();
  await when(bins, ({ state }) => state === "success");
  db.mutate.seal({ at: 1 });
  assert.deepEqual([await drained(db), valuesOf(bins)[0].label], [NOTHING_LEFT, "shut"]);
});
