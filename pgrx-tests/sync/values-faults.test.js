// Values that have broken other sync engines.

import assert from "node:assert/strict";
import { test } from "node:test";
import { drained, liveWorld, loaded, valuesOf, when } from "../../client/tests/support/live.js";
import { INSERT, NAMES } from "../../client/tests/support/names.js";
import { tokenFor } from "../harness/index.js";

const NOTHING_LEFT = { queued: [], failed: [], dead: [] };

/** Ana's table `things`, of these columns, with a query `things` and a mutation `put` that takes them all. */
async function things(t, columns, { key = "id", order = key, before = "", after = "" } = {}) {
  const names = Object.keys(columns);
  const definitions = Object.entries(columns).map((column) => column.join(" "));
  const made = await liveWorld(
    t,
    `${before};
    CREATE TABLE things (owner text NOT NULL DEFAULT 'ana', ${definitions}, PRIMARY KEY (${key}));
    SELECT ship.sync('things', owner => 'owner');
    CREATE FUNCTION things() RETURNS SETOF things STABLE BEGIN ATOMIC SELECT t FROM things t ORDER BY ${order}; END;
    CREATE FUNCTION put(${definitions.map((text) => text.replace(/ COLLATE.*/, ""))}) RETURNS void
    BEGIN ATOMIC INSERT INTO things (${names}) VALUES (${names}); END;
    SELECT ship.live('things'), ship.mutation('put');
    ${after}`,
  );
  const db = made.connect("ana");
  const all = await loaded(db.query.things());
  const column = (name) => valuesOf(all).map((row) => row[name]);

  /** Waits for the writes, and checks that the prediction, the deltas and a fresh snapshot are the same. */
  async function assertAgree() {
    const predicted = valuesOf(all).map((value) => ({ state: "confirmed", value }));
    assert.deepEqual(await drained(db), NOTHING_LEFT);
    assert.deepEqual(all.get().data, predicted);
    await made.database.reaches("SELECT count(*) = $1 FROM things", [predicted.length]);
    assert.deepEqual((await loaded(made.connect("ana").query.things())).get().data, predicted);
  }
  return { ...made, db, all, column, assertAgree };
}

test("big integers, long numerics and numbers inside jsonb are exact, both ways", async (t) => {
  const { db, column, assertAgree, database } = await things(
    t,
    { id: "bigint", n: "bigint", amount: "numeric", data: "jsonb" },
    {
      after: `CREATE FUNCTION bump(k bigint) RETURNS void BEGIN ATOMIC UPDATE things SET n = n + 1 WHERE id = k; END;
        SELECT ship.mutation('bump');`,
    },
  );
  const [low, high, amount] = [9007199254740992n, 9007199254740993n, "123456789012345678901234567890"];
  for (const id of [high, low]) db.mutate.put({ id, n: low, amount, data: "[1e400]" });
  db.mutate.bump({ k: high });
  await assertAgree();
  assert.deepEqual(
    [column("id"), column("n")],
    [
      [low, high],
      [low, high],
    ],
  );
  assert.deepEqual([column("amount")[0], column("data")[0]], [amount, `[1${"0".repeat(400)}]`]);
  await database.reaches(`SELECT bool_and(n = id AND amount = ${amount} AND data = '[1e400]') FROM things`);
});

test("NaN, infinities, far years and microseconds round-trip, in Postgres's order", async (t) => {
  const { db, column, assertAgree, sql } = await things(
    t,
    { id: "integer", x: "float8", at: "timestamptz" },
    { order: "x, at" },
  );
  const seconds = ["13", "131", "130001"].map((fraction) => `2027-01-01T00:00:00.${fraction}Z`);
  const moments = ["infinity", "+012000-01-01", ...seconds, "-000043-03-15", "-infinity"];
  const rows = [Number.NaN, Infinity, 0, -Infinity].flatMap((x) => moments.map((at) => ({ x, at })));
  for (const [id, row] of rows.entries()) db.mutate.put({ id, ...row });
  await assertAgree();
  const ids = async (text) => (await sql(text)).map(({ id }) => id);
  assert.deepEqual(column("id"), await ids("SELECT id FROM things ORDER BY x, at"));
  assert.deepEqual(await ids("SELECT id FROM things WHERE x = 'NaN' AND at = '0044-03-15 00:00Z BC'"), [5]);
});

test("the writer's settings change nothing in a snapshot or a delta", async (t) => {
  const columns = { id: "integer", day: "date", at: "timestamptz", took: "interval", raw: "bytea", x: "float8" };
  const { all, assertAgree, sql } = await things(t, { ...columns, span: "tstzrange", spot: "point" });
  await sql(`
    SET LOCAL DateStyle = 'SQL, DMY'; SET LOCAL TimeZone = 'Asia/Kolkata'; SET LOCAL IntervalStyle = sql_standard;
    SET LOCAL bytea_output = escape; SET LOCAL extra_float_digits = 0;
    INSERT INTO things VALUES ('ana', 1, '01/02/2027', '01/02/2027 05:30', '1 day 2 hours', '\\x00ff',
      0.30000000000000004, '[01/02/2027 05:30,)', '(0.30000000000000004,1)')`);
  await when(all, ({ data }) => data.length === 1);
  await assertAgree();
  assert.deepEqual(valuesOf(all)[0], {
    owner: "ana",
    id: 1,
    day: "2027-02-01",
    at: "2027-02-01T00:00:00.000000Z",
    took: "P1DT2H",
    raw: Uint8Array.of(0, 255),
    x: 0.1 + 0.2,
    span: '["2027-02-01 00:00:00+00",)',
    spot: "(0.30000000000000004,1)",
  });
});

test("text that Postgres cannot store whole throws at the call, and fails alone if it is posted", async (t) => {
  const { db, all, column, fanout } = await things(t, { id: "integer", title: "varchar(4)" });
  const bad = ["a\0", "\ud83d", "toolong"];
  for (const title of [...bad, "abcd "])
    assert.throws(() => db.mutate.put({ id: 1, title }), { name: "InvalidArgument" });
  db.mutate.put({ id: 1, title: "😀😀😀😀" });
  const writes = [...bad, "fine"].map((title) => ({ name: "put", args: { id: 2, title } }));
  const body = { client: "raw", first: 1, writes };
  const { json } = await fanout.request("POST", "/v1/mutate", { token: tokenFor("ana"), body });
  assert.deepEqual([json.settled, json.refusals.map(({ n }) => n)], [4, [1, 2, 3]]);
  await when(all, ({ data }) => data.length === 2);
  assert.deepEqual([await drained(db), column("title")], [NOTHING_LEFT, ["😀😀😀😀", "fine"]]);
});

test("a query's arguments match as in Postgres, however they are spelled, or only Postgres matches them", async (t) => {
  const { db, connect, sql } = await things(
    t,
    { id: "integer", ref: "uuid", size: "numeric", mood: "mood", grade: "grade", name: "citext" },
    {
      before: `CREATE EXTENSION citext; CREATE TYPE mood AS ENUM ('sad', 'glad');
        CREATE DOMAIN grade AS integer CHECK (VALUE > 0)`,
      after: `CREATE FUNCTION find(r uuid, s numeric, m mood, g grade) RETURNS SETOF things STABLE
        BEGIN ATOMIC SELECT t FROM things t WHERE ref = r AND size = s AND mood > m AND grade = g; END;
        SELECT ship.live('find');
        CREATE FUNCTION named(n citext) RETURNS SETOF things STABLE
        BEGIN ATOMIC SELECT t FROM things t WHERE name = n; END;`,
    },
  );
  const ref = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
  const find = (client) => loaded(client.query.find({ r: ref.toUpperCase(), s: "1.0", m: "sad", g: 2 }));
  const found = await find(db);
  const row = { ref, size: "1.00", mood: "glad", grade: 2, name: "Ana" };
  for (const [id, change] of [{}, { size: 1 }, { size: "1.01" }, { mood: "sad" }, { grade: 1 }].entries()) {
    db.mutate.put({ ...row, ...change, id });
  }
  const overlay = valuesOf(found);
  await drained(db);
  assert.deepEqual([valuesOf(found), valuesOf(await find(connect("ana")))], [overlay, overlay]);
  assert.deepEqual(
    overlay.map(({ id }) => id),
    [0, 1],
  );
  assert.throws(() => db.mutate.put({ ...row, id: 9, grade: 0 }), { constraint: "grade_check" });
  await assert.rejects(sql("SELECT ship.live('named', strategy => 'rows')"), { detail: /citext/ });
});

test("array elements are exact, and the parts of a key do not run together", async (t) => {
  const { db, column, assertAgree, value } = await things(
    t,
    { a: 'text COLLATE "C"', b: 'text COLLATE "C"', list: "text[]" },
    { key: "a, b" },
  );
  const list = ["NULL", null, "", "a,b", 'q"', "e\\"];
  db.mutate.put({ a: "ab", b: "c", list });
  db.mutate.put({ a: "a", b: "bc", list });
  await assertAgree();
  assert.deepEqual(
    [column("a"), column("list")],
    [
      ["a", "ab"],
      [list, list],
    ],
  );
  assert.deepEqual(await value("SELECT to_json(list) FROM things"), list);
});

test("text sorts as in Postgres, and ties break on the key", async (t) => {
  const { db, column, assertAgree, value } = await things(
    t,
    { id: "integer", place: 'text COLLATE "C"' },
    { order: "place" },
  );
  for (const [at, place] of ["😀", "a0", "\uff5e", "a0", "Zz"].entries()) db.mutate.put({ id: 5 - at, place });
  await assertAgree();
  assert.deepEqual(column("id"), [1, 2, 4, 3, 5]);
  assert.deepEqual(column("id"), await value("SELECT array_agg(id ORDER BY place, id) FROM things"));
});

test("any value stays text, in a key as well", async (t) => {
  const { db, column, assertAgree } = await things(t, { id: 'text COLLATE "C"', data: "jsonb" });
  const texts = ["\n\nevent: commit\ndata: {}\n\n", "'); DROP TABLE things; --", "</script>", "__proto__"];
  for (const id of texts) db.mutate.put({ id, data: `{"__proto__":${JSON.stringify(id)}}` });
  await assertAgree();
  assert.deepEqual([column("id"), column("data")[3]], [texts, '{"__proto__": "__proto__"}']);
});

test("any name stays text", async (t) => {
  const db = (await liveWorld(t, NAMES)).connect("ana");
  const { ["__proto__"]: odd } = db.query;
  const [twins, orders] = await Promise.all([loaded(db.query.new()), loaded(odd({ default: "it's" }))]);
  db.mutate[INSERT]({ toString: 1n, ["__proto__"]: "x" });
  const predicted = { 'a"b': 1n, ["__proto__"]: "x", owner: "ana", class: "it's" };
  assert.deepEqual(valuesOf(orders), [predicted]);
  await drained(db);
  const [
    {
      state,
      value: { made, ...rest },
    },
  ] = orders.get().data;
  assert.deepEqual([state, rest, valuesOf(twins)], ["confirmed", predicted, [{ id: 1, owner: "ana" }]]);
  assert.match(made, /\.\d{6}Z$/);
});
