import assert from "node:assert/strict";
import { test } from "node:test";
import { drained, liveWorld, loaded, valuesOf, when } from "../../client/tests/support/live.js";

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
  interval: [
    "P14M2W-1DT90M-0.25S",
    "P0D",
    "PT-0.000001S",
    "P-13M",
    "PT2562047788H54.775807S",
    "PT36H",
    "P-2147483648M-2147483647DT-2562047788H-54.775808S",
  ],
  citext: ["MiXed", "É"],
  positive: [1, 2147483647],
  "positive[]": [[1, null]],
  "mood[]": [["glad", "sad"]],
  "numeric(4, 1)[]": [[1, "2.25"]],
  "timestamptz[]": [[new Date(1), "infinity"]],
  "interval[]": [["PT61M"]],
  "jsonb[]": [['{"b":1,"a":[2]}', "[1]", null]],
  "json[]": [['{"b":1,  "a":"\\\\"}']],
  json: ['{"b":1e2,  "a":9007199254740993,\n"b":"\\u00e9"}', '"\\u0000\\ud800"', '"text"', "[1, [null]]"],
  jsonb: ['{"zz":1e400,"é":[1.10,"\\u00e9\\n"],"b":{},"b":null}', '"text"', "1", "[]"],
  inet: ["192.0.2.1"],
};
const UNORDERED = /^(json|inet|macaddr|interval|citext)|\[/;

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
  const schema = `
    CREATE EXTENSION citext;
    CREATE DOMAIN positive AS integer CHECK (VALUE > 0);
    CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
    ${types.map(declare).join("")}`;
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

test("law 1: a value that Postgres respells in a way that the client cannot know is no correction", async (t) => {
  const db = (await liveWorld(t, declare("macaddr", 0))).connect("ana");
  const all = await loaded(db.query.all0());
  db.mutate.put0({ id: 1, cell: "0800.2B01.0203" });
  await drained(db);
  assert.deepEqual(all.get().data, [{ state: "confirmed", value: { id: 1, owner: "ana", cell: "08:00:2b:01:02:03" } }]);
});
