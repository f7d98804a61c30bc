import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { drained, liveWorld, loaded, valuesOf, when } from "../../client/tests/support/live.js";
import { ROOT, run } from "../harness/index.js";

const bytes = (...values) => Uint8Array.from(values);

/** For each type, arguments that test its edges, in no order. */
const VALUES = {
  boolean: [true, false],
  smallint: [32767, -32768],
  integer: [2147483647, -2147483648, 0],
  bigint: [9007199254740993n, 9007199254740992n, -(2n ** 63n), 7],
  real: [0.1, 0.123456789, 16777217, 3.4e38, 1e-45, Number.NaN, -Infinity],
  "double precision": [0.1, -0, 1e21, 5e-324, Number.NaN, Infinity],
  numeric: ["123456789012345678901234567890.10", "1e-3", 1e21, "-0.0", "NaN", "Infinity", "-Infinity"],
  "numeric(6, 2)": [1, "1.005", "-0.004", "9999.99"],
  'text COLLATE "C"': ["", "Zz", "a0", "\uff5e", "😀", "</script>\ndata: \u2028\x7f\x01'); DROP", 'q"\\'],
  'varchar(2) COLLATE "C"': ["😀😀", "a "],
  uuid: ["A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", "{00000000000000000000000000000001}"],
  date: ["2028-02-29", "-000043-03-15", "+000000-01-01", "+012000-01-01", "+5874897-12-31", "infinity", "-infinity"],
  time: ["09:30", "24:00:00", "23:59:59.999999"],
  timestamp: ["2027-01-31 09:30:00.13", "2027-01-31T09:30:00.131", "-004713-11-24", "infinity"],
  timestamptz: [new Date(1), "2027-01-01T00:30:00.000001+05:30", "+294276-12-31T23:59:59.999999Z", "-infinity"],
  bytea: [bytes(0, 255), bytes(), bytes(16)],
  mood: ["sad", "glad", "fine"],
  "text[]": [["NULL", null, "", "a,b", 'q"', "e\\"], [], [["a"], ["b"]]],
  "bigint[]": [[9007199254740993n, null], [1]],
  json: ['{"a": 9007199254740993}', '"text"', "[1, [null]]"],
  jsonb: ['{"zz":1e400,"é":[1.10,"\\u00e9\\n"],"b":{},"b":null}', '"text"', "1", "[]"],
  inet: ["192.0.2.1"],
};
const UNORDERED = /^(json|inet)|\[/;

function declare(type, at) {
  const order = UNORDERED.test(type) ? "" : "ORDER BY cell DESC";
  return `
    CREATE TABLE t${at} (id integer PRIMARY KEY, owner text NOT NULL, cell ${type});
    SELECT ship.sync('t${at}', owner => 'owner');
    CREATE FUNCTION all${at}() RETURNS SETOF t${at} STABLE BEGIN ATOMIC SELECT t FROM t${at} t ${order}; END;
    CREATE FUNCTION put${at}(id integer, cell ${type.replace(/ COLLATE.*/, "")} DEFAULT NULL) RETURNS void
    BEGIN ATOMIC INSERT INTO t${at} VALUES (id, ship.user_id(), cell); END;
    SELECT ship.live('all${at}'), ship.mutation('put${at}');`;
}

test("law 1: every type is predicted as Postgres stores it, sorts as it does, and hashes as it does", async (t) => {
  const types = Object.keys(VALUES);
  const schema = `CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad'); ${types.map(declare).join("")}`;
  const { connect, database, sql, fanout, proxy } = await liveWorld(t, schema);
  const db = connect("ana");
  const queries = await Promise.all(types.map((_, at) => loaded(db.query[`all${at}`]())));
  for (const [at, type] of types.entries()) {
    await t.test(type, async () => {
      for (const [id, cell] of [...VALUES[type], null].entries()) db.mutate[`put${at}`]({ id, cell });
      const predicted = valuesOf(queries[at]);
      assert.equal(predicted.length, VALUES[type].length + 1);
      const { failed, dead } = await drained(db);
      assert.deepEqual(
        [...failed, ...dead].filter(({ name }) => name === `put${at}`),
        [],
      );
      assert.deepEqual(
        queries[at].get().data,
        predicted.map((value) => ({ state: "confirmed", value })),
      );
      // A commit can reach the stream a moment before other sessions see it.
      await database.reaches(`SELECT count(*) = $1 FROM t${at}`, [predicted.length]);
      const ids = await sql(`SELECT id FROM t${at} ORDER BY ${UNORDERED.test(type) ? "" : "cell DESC,"} id`);
      assert.deepEqual(
        predicted.map(({ id }) => ({ id })),
        ids,
      );
    });
  }
  await fanout.kill();
  await when(queries[0], ({ state }) => state === "stale");
  proxy.streamed = "";
  await fanout.start();
  await when(queries[0], ({ state }) => state === "success");
  assert.doesNotMatch(proxy.streamed, /"put":\[\[/);
});

const NAMES = `
  CREATE SCHEMA "My App";
  GRANT USAGE ON SCHEMA "My App" TO ship_user;
  CREATE TYPE state AS ENUM ('</script>', 'it''s');
  CREATE TABLE "Order" (id integer PRIMARY KEY, owner text NOT NULL);
  CREATE TABLE "My App"."Order" (
    "a""b" bigint, "__proto__" text NOT NULL, owner text NOT NULL, "class" state NOT NULL DEFAULT 'it''s',
    made timestamptz NOT NULL DEFAULT clock_timestamp(), PRIMARY KEY ("a""b", "__proto__")
  );
  INSERT INTO "Order" VALUES (1, 'ana');
  SELECT ship.sync('"Order"', owner => 'owner'), ship.sync('"My App"."Order"', owner => 'owner');
  CREATE FUNCTION "new"() RETURNS SETOF "Order" STABLE BEGIN ATOMIC SELECT o FROM "Order" o; END;
  CREATE FUNCTION "__proto__"("default" state) RETURNS SETOF "My App"."Order" STABLE
  BEGIN ATOMIC SELECT o FROM "My App"."Order" o WHERE o."class" = "default" AND o."__proto__" <> '</script>'; END;
  CREATE FUNCTION "*/ \`\${x}"("toString" bigint, "__proto__" text) RETURNS void
  BEGIN ATOMIC INSERT INTO "My App"."Order" VALUES ($1, $2, ship.user_id()); END;
  SELECT ship.live('"new"'), ship.live('"__proto__"'), ship.mutation('"*/ \`\${x}"');`;
const INSERT = "*/ `$" + "{x}";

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

test("the generated types admit what is right and nothing else", async (t) => {
  const { folder } = await liveWorld(t, NAMES);
  const program = `
    import { connect, Entry, type Rows, Synced } from "./index.js";
    const db = connect({ url: "", token: async () => "" });
    const synced = db.query.__proto__({ default: "</script>" }).get();
    if (synced.state === "success") {
      for (const entry of synced.data) {
        const key: bigint = entry.value['a"b'];
        if (entry.state === "confirmed") entry.value.made satisfies string;
        // @ts-expect-error: only the server fills this column
        entry.value.made satisfies string;
        // @ts-expect-error: a state is missing
        Entry.match(entry, { confirmed: () => key, saving: () => key, pending: () => key, corrected: () => key });
      }
    }
    const none = () => 0;
    Synced.match(db.query.new().get(), {
      idle: none, loading: none, refreshing: none, failure: none, stale: none, success: ({ data }) => data[0].value.id,
    }) satisfies number;
    ({ id: 1, owner: "" }) satisfies Rows["public.Order"];
    // @ts-expect-error: not a label
    db.query.__proto__({ default: "other" });
    // @ts-expect-error: an argument is missing
    db.mutate[${JSON.stringify(INSERT)}]({ toString: 1n });`;
  await writeFile(join(folder, "use.ts"), program);
  const options = ["--ignoreConfig", "--strict", "--noEmit", "--module", "nodenext", "--target", "es2022"];
  const stdout = await run(join(ROOT, "node_modules/.bin/tsc"), [...options, join(folder, "use.ts")]);
  assert.equal(stdout, "");
});
