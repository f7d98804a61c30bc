// Column types, each with the values at its edges. A value is Postgres's text for it, null, or an array of values.

const same = (value) => value;
const words = (text) => text.split(" ");

/**
 * `family` names the types that compare with it, and `amounts` is what it may be incremented by.
 * `cell` respells Postgres's text as the protocol does, and `app` turns such a cell into what an app passes.
 */
function type(sql, values, more = {}) {
  return { sql, base: sql, values, cell: same, app: same, json: JSON.stringify, text: (of) => `${of}::text`, ...more };
}

function whole(sql, bits, more) {
  const limit = 1n << (bits - 1n);
  const values = [...words("0 1 2 3 5 7 -1 -4 100"), `${limit - 1n}`, `${-limit}`];
  return type(sql, values, { family: "integer", amounts: words("1 2 0 -1 -3 50"), limit, cell: Number, ...more });
}

function float(sql, edges) {
  const values = words(`0 -0 0.1 0.5 1 -2.5 16777217 NaN Infinity -Infinity ${edges}`);
  return type(sql, values, { family: "float", amounts: words("1 0.1 -0.5"), app: Number });
}

function moment(sql, times, zone = "") {
  const days = words("2027-01-31 2027-02-01 1999-12-31 2024-02-29 0001-01-01 10000-01-01");
  const values = [...days.flatMap((day) => times.map((at) => day + at)), `0044-03-15${times[0]} BC`];
  const cell = (text) => {
    const [, digits, day, at, offset, era] = /^(\d+)(-\d+-\d+)(?: ([\d:.]+))?([+-][\d:]+)?( BC)?$/.exec(text) ?? [];
    if (!digits) return text;
    const year = era ? signed(1 - digits) : digits > 9999 ? signed(digits) : digits;
    return `${year}${day}${at ? `T${micros(at)}` : ""}${offset === "+00" ? zone : (offset ?? "")}`;
  };
  return type(sql, [...values, "infinity", "-infinity"], { family: sql, cell });
}

const signed = (year) => (year < 0 ? "-" : "+") + String(Math.abs(year)).padStart(6, "0");
const micros = (time) => (time.includes(".") ? time : `${time}.`).padEnd(15, "0");

/** A type with a modifier, which a parameter cannot have. Only its `own` values are sure to fit. */
function narrow(wide, sql, own, more) {
  return { ...wide, sql, values: own, wide, ...more };
}

export function arrayOf(element, values) {
  const each = (change) => (items) =>
    items.map((item) => (Array.isArray(item) ? each(change)(item) : item === null ? null : change(item)));
  const json = (item) => (Array.isArray(item) ? `[${item.map(json)}]` : item === null ? "null" : element.json(item));
  return type(`${element.sql}[]`, values, {
    cell: each(element.cell),
    app: each(element.app),
    json,
    text: (of) => `${of}::text[]`,
    element,
    base: `${element.base}[]`,
  });
}

export const USER = "ana";
export const MOODS = ["sad", "ok", "happy", "Angry"];

export const boolean = type("boolean", ["true", "false"], { family: "boolean", cell: (text) => text === "true" });
export const bigint = whole("bigint", 64n, { cell: same, app: BigInt });
bigint.values.push("9007199254740992", "9007199254740993");
export const integer = whole("integer", 32n, { wide: bigint });
export const numeric = type(
  "numeric",
  words("0 0.00 1 1.0 1.005 -1.005 2.5 7 -3 999.994 999.995 1e3 1.000000000000000000001 NaN Infinity -Infinity"),
  { family: "numeric", amounts: words("1 0.5 0.004 0.005 -0.005 -2 0 600") },
);
export const text = type(
  "text",
  ["", "a", "A", "ab", "abc", "abcd", "ab   ", "Z", USER, "é", "e\u0301", "～", "😀😀😀", "it's", '"\\', "NULL"],
  { family: "text" },
);
export const uuid = type(
  "uuid",
  ["00000000", "7fffffff", "80000000", "A0EEBC99", "a0eebc99", "ffffffff"].map(
    (head) => `${head}-0000-4000-8000-00000000000a`,
  ),
  { family: "uuid" },
);
export const timestamptz = moment("timestamptz", [" 00:00:00+00", " 23:59:59.999999+00", " 01:30:00+05:30"], "Z");
/** `ship.mutate` takes its arguments as jsonb, so a `json` column gets only what jsonb leaves as it is. */
const documents = ['{"a": [1.50, null], "b": 1}', "[]", '"x"', "100", "true"];

export const TYPES = [
  boolean,
  whole("smallint", 16n, { wide: integer }),
  integer,
  bigint,
  float("real", "3.4028235e38 1e-45"),
  float("double precision", "1.7976931348623157e308 5e-324 0.10000000149011612"),
  numeric,
  narrow(numeric, "numeric(5,2)", words("0 1 1.005 2.5 7 -3 999.99 -999.99 NaN"), { bound: 999.995 }),
  text,
  narrow(text, "varchar(3)", ["", "a", "A", "ab", "abc", "😀😀😀", USER], { base: "varchar", length: 3 }),
  uuid,
  moment("date", [""]),
  type("time", words("00:00:00 09:30:00 09:30:00.000001 23:59:59.5 24:00:00"), { family: "time", cell: micros }),
  moment("timestamp", [" 00:00:00", " 12:00:00.25"]),
  timestamptz,
  type("bytea", ["\\x", "\\x00", "\\x00ff", "\\x10", "\\xff"], {
    family: "bytea",
    app: (cell) => Uint8Array.from(Buffer.from(cell.slice(2), "hex")),
  }),
  type("mood", MOODS, { family: "mood" }),
  type("jsonb", [...documents, '{"bb":1,"c":2,"c":3}', "1e2"], { json: same }),
  type("json", documents, { json: same }),
  type("interval", words("PT0S P1D PT24H P1Y2M PT-1.5S P14M")),
  type("citext", ["a", "A", "É"]),
  type("int4range", ["[1,3)", "[1,3]", "empty"]),
  type("char(3)", ["a", "abc", ""], { base: "bpchar", text: (of) => `textin(bpcharout(${of}))` }),
  arrayOf(integer, [
    [],
    ["1"],
    ["2", null],
    [
      ["1", "2"],
      ["3", "4"],
    ],
  ]),
  arrayOf(text, [[], [""], ["NULL", null], ['"\\', "a,b", "{"]]),
];

/** The value as the protocol spells it in a row. */
export const cellOf = (type, value) => (value === null ? null : type.cell(value));

/** The value as an argument of the generated client. */
export const appOf = (type, value) => (value === null ? null : type.app(type.cell(value)));

/** The value as an argument of `ship.mutate`, untouched by any client. */
export const jsonOf = (type, value) => (value === null ? "null" : type.json(type.cell(value)));

/** The value as an SQL constant of no type. */
export function quote(value) {
  return value === null ? "NULL" : `'${(Array.isArray(value) ? arrayText(value) : value).replaceAll("'", "''")}'`;
}

/** The value as an SQL constant, spelled as people spell it: numbers bare, and the rest cast or left to inference. */
export function constant(random, type, value = random.pick(type.values)) {
  if (value !== null && type.amounts && /^-?[\d.]+$/.test(value) && random.chance(0.7)) return `(${value})`;
  return random.chance(0.5) ? quote(value) : `${quote(value)}::${type.base}`;
}

function arrayText(value) {
  if (Array.isArray(value)) return `{${value.map(arrayText)}}`;
  return value === null ? "NULL" : `"${value.replace(/["\\]/g, "\\$&")}"`;
}
