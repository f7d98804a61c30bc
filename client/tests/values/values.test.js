import assert from "node:assert/strict";
import { test } from "node:test";
import * as sql from "../../compiled/runtime/values/sql.js";

const money = sql.decimal(5, 2);

/** A type, an argument, and how Postgres spells it. */
const SPELLINGS = [
  [sql.uuid, "{A0EEBC999C0B4EF8-BB6D-6BB9BD380A11}", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"],
  [sql.integer, -0, 0],
  [sql.bigint, 7, 7n],
  [sql.real, 0.123456789, 0.12345679],
  [sql.numeric, "+001.50", "1.50"],
  [sql.numeric, 1e21, "1000000000000000000000"],
  [sql.numeric, "-.0e-1", "0.00"],
  [money, "-1.005", "-1.01"],
  [money, "-0.004", "0.00"],
  [sql.decimal(3, -2), 1250, "1300"],
  [sql.varchar(2), "😀😀", "😀😀"],
  [sql.time, "24:00", "24:00:00.000000"],
  [sql.timestamp, "2027-01-31 09:30:00.13", "2027-01-31T09:30:00.130000"],
  [sql.timestamptz, "0001-01-01T01:00:00.000001+05:30", "+000000-12-31T19:30:00.000001Z"],
  [sql.timestamptz, new Date(1), "1970-01-01T00:00:00.001000Z"],
  [sql.date, "+5874897-12-31", "+5874897-12-31"],
  [sql.json, ' { "b":1e2,"b":"\\u0000" }\n', '{ "b":1e2,"b":"\\u0000" }'],
  [sql.interval, "P14M2W-1DT90M-0.25S", "P1Y2M13DT1H29M59.75S"],
  [sql.interval, "P0D", "PT0S"],
  [sql.jsonb, '{"bb":1e2,"c":[ "\\u00e9",null ],"bb":1.0}', '{"c": ["é", null], "bb": 1.0}'],
  [sql.array(sql.bigint), [[1], [null]], [[1n], [null]]],
];

const REFUSED = [
  [sql.boolean, ["true", 1]],
  [sql.smallint, [32768, 1.5, "1", Number.NaN]],
  [sql.bigint, [2 ** 53, 2n ** 63n]],
  [sql.real, [1e39, 1e-50, "1"]],
  [sql.numeric, ["", ".", "1e", "0x10", "1e200000", {}]],
  [money, ["999.995", "Infinity"]],
  [sql.uuid, ["a0eebc99", 1]],
  [sql.date, ["2027-02-29", "2027-13-01", "today", "-004713-11-23", new Date(0)]],
  [sql.time, ["24:00:01", "9:30", "09:30:00.1234567"]],
  [sql.timestamptz, [new Date(Number.NaN), "+294277-01-01T00:00:00Z"]],
  [sql.bytea, ["\\x00", [0]]],
  [sql.interval, ["1 day", "P", "P1DT", "P1.5D", "P2147483648D", "P2147483647M2147483647DT2562047788H54.775807S", 1]],
  [sql.json, [{}, "{", " null", '"\ud800"']],
  [sql.jsonb, [{}, "{", '"\\u0000"', '"\\ud800"']],
  [sql.array(sql.json), [[["1"]]]],
  [sql.array(sql.integer), [1, [[1], [2, 3]], [1, [2]], [undefined]]],
];

/** Values of each type in Postgres's order. */
const ORDERS = [
  [sql.text, ["", "Zz", "a", "a0", "a\x7fz", "aéz", "aüa", "\uff5e", "😀", "😁"]],
  [sql.double, [-Infinity, -1, 0, 5e-324, Infinity, Number.NaN]],
  [sql.bigint, [-1n, 9007199254740992n, 9007199254740993n]],
  [sql.numeric, ["-Infinity", `-1${"0".repeat(400)}`, "-2", "0.1", `0.1${"0".repeat(30)}1`, "Infinity", "NaN"]],
  [sql.date, ["-infinity", "-000044-12-31", "-000043-03-15", "0001-01-01", "2027-10-01", "+012000-01-01", "infinity"]],
  [sql.timestamp, ["2027-01-31T09:30:00.130000", "2027-01-31T09:30:00.131000", "2027-02-01T00:00:00.000000"]],
  [sql.enumeration(["open", "blocked", "done"]), ["open", "blocked", "done"]],
  [sql.bytea, [Uint8Array.of(), Uint8Array.of(0), Uint8Array.of(0, 255), Uint8Array.of(16)]],
  [sql.array(sql.integer), [[], [1], [1, 2], [1, null], [2], [null]]],
];

test("arguments are spelled as Postgres will return them", () => {
  for (const [type, given, spelled] of SPELLINGS) assert.deepEqual(type.parse(given), spelled);
});

test("what Postgres would refuse or cut short is refused", () => {
  for (const [type, values] of REFUSED) {
    for (const value of values) assert.throws(() => type.parse(value), /expected|JSON/i, String(value));
  }
});

test("values compare in Postgres's order, which their estimates never contradict", () => {
  for (const [type, values] of ORDERS) {
    for (const [i, a] of values.entries()) {
      for (const [j, b] of values.entries()) {
        assert.equal(Math.sign(type.compare(a, b)), Math.sign(i - j), `${a} and ${b}`);
        if (type.estimate && i <= j) assert.ok(type.estimate(a) <= type.estimate(b), `${a} and ${b}`);
      }
    }
  }
});

test("sums are exact", () => {
  assert.equal(sql.bigint.add(9007199254740992n, 1, 1), 9007199254740993n);
  assert.equal(sql.numeric.add("0.10", "0.3", -1), "-0.20");
  assert.equal(money.add("1.00", "0.005", 1), "1.01");
  assert.equal(sql.numeric.add("Infinity", "Infinity", -1), "NaN");
  assert.throws(() => sql.smallint.add(32767, 1, 1), /expected an integer/);
});
