// Totals that follow each commit, compared with what Postgres gives the same user.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { isDeepStrictEqual } from "node:util";
import { Random } from "../battery/random.js";
import { CREWS } from "../fixtures/index.js";
import { assertNeverSent, generateClient, oracle, world } from "../harness/index.js";
import { sorted } from "../harness/oracle.js";

const SEED = Number(process.env.SEED ?? 1);

const SALES = `${CREWS}
  CREATE TYPE stage AS ENUM ('new', 'won', 'lost');
  CREATE DOMAIN phase AS stage;
  CREATE TYPE rounded AS (crew_id text, mean numeric(30, 3));
  CREATE TABLE sales (
    id int PRIMARY KEY, crew_id text NOT NULL DEFAULT 'north' REFERENCES crews, stage stage NOT NULL DEFAULT 'new',
    phase phase, small smallint, units int, big bigint, price numeric(12, 2), amount numeric, weight float8,
    code varchar(9) COLLATE "C", title text COLLATE "en-x-icu", day date, due timestamptz, paid boolean, note jsonb,
    trashed timestamptz);
  CREATE TABLE tags (id int PRIMARY KEY, sale_id int NOT NULL, crew_id text NOT NULL REFERENCES crews, name text NOT NULL);
  CREATE INDEX ON sales (crew_id);
  CREATE INDEX ON tags (sale_id);
  SELECT ship.sync('sales', via => 'crew_id', soft_delete => 'trashed'), ship.sync('tags', via => 'crew_id');`;

/** `head` is the name with the parameters. */
const live = (head, returns, body, strategy = "'aggregate'") => `
  CREATE FUNCTION ${head} RETURNS ${returns} STABLE BEGIN ATOMIC ${body}; END;
  SELECT ship.live('${head.split("(")[0]}', strategy => ${strategy});`;

const PER_STAGE = live("per_stage()", "TABLE (stage stage, n bigint)", "SELECT stage, count(*) FROM sales GROUP BY 1");

/** Floats are compared by value, since the protocol does not print them as Postgres does. */
const comparable = ([name, value]) => [
  name,
  name.startsWith("float") && value !== null ? String(Number(value)) : value,
];

/** The rows without the totals that only travel. */
const shown = (rows) =>
  sorted(
    rows.map((row) =>
      Object.fromEntries(
        Object.entries(row)
          .filter(([name]) => !name.startsWith("$"))
          .map(comparable),
      ),
    ),
  );

/** Asserts that the subscriber has what Postgres gives them, once all commits so far have arrived. */
async function assertCurrent(database, subscriber, context = "") {
  await subscriber.mutate("a write that marks the end of the stream");
  for (const scope of subscriber.replica.scopes) {
    const expected = shown(await oracle(database, subscriber.user, scope.expected));
    assert.deepEqual({ [scope.query.name]: shown(scope.rows()), context }, { [scope.query.name]: expected, context });
  }
}

const QUERIES = [
  ["total()", "bigint", "SELECT count(*) FROM sales"],
  ["as_int()", "int", "SELECT count(1) FROM sales s WHERE s.paid"],
  [
    "integers()",
    "TABLE (a int, b bigint, c bigint, d numeric, e numeric, f numeric, g numeric, h numeric, i bigint)",
    `SELECT count(*)::int, sum(small), sum(units), sum(big), avg(small), avg(units), avg(big), sum(units::bigint),
       count(note) FROM sales`,
  ],
  [
    "decimals()",
    "TABLE (stage text, a numeric, b numeric, c numeric, d numeric, e numeric)",
    `SELECT stage, sum(price), avg(price), sum(amount), avg(amount), sum(amount) FILTER (WHERE paid)
     FROM sales GROUP BY stage ORDER BY stage DESC`,
  ],
  [
    "converted()",
    "TABLE (paid boolean, a numeric, b bigint, c numeric, d int, e numeric, float_a float8, float_b real)",
    `SELECT paid, round(avg(amount), 2), coalesce(sum(units), 0), round(sum(price), -1), avg(small)::int,
       avg(units)::numeric(14, 1), avg(price)::float8, sum(big)::real FROM sales GROUP BY paid`,
  ],
  ["composite()", "SETOF rounded", "SELECT crew_id, avg(big) FROM sales GROUP BY crew_id"],
  [
    "extremes()",
    `TABLE (phase stage, paid boolean, a stage, b stage, c int, d bigint, e numeric, f text, g text, h date,
       i timestamptz, float_a float8)`,
    `SELECT phase::stage, paid, min(stage), max(phase::stage), min(units), max(small::bigint), max(price), min(code),
       max(title COLLATE "C"), min(day), max(due), max(weight) FROM sales GROUP BY phase::stage, paid`,
  ],
  [
    "by_many()",
    "TABLE (code text, day date, price numeric, most int)",
    "SELECT code, day, price, max(units) FROM sales GROUP BY code, day, price",
  ],
  [
    "crowded(least_n int DEFAULT 2)",
    "TABLE (n bigint)",
    `SELECT count(*) FROM sales GROUP BY stage, paid
     HAVING count(*) >= least_n AND (avg(small) > 0.5 OR stage > 'new' OR sum(units) IS NULL) ORDER BY min(day)`,
  ],
  ["any_won()", "SETOF bigint", "SELECT count(*) FROM sales WHERE stage = 'won' HAVING count(*) > 1"],
  ["stages()", "SETOF stage", "SELECT stage FROM sales GROUP BY stage"],
  ["by_key()", "TABLE (id int, code text, n bigint)", "SELECT id, code, count(s) FROM sales s GROUP BY id"],
  [
    "tagged(tag text DEFAULT 'a')",
    "TABLE (stage stage, n bigint, amount numeric, most int)",
    `SELECT stage, count(*), sum(amount), max(units) FROM sales s
     WHERE tag IS NULL OR EXISTS (SELECT FROM tags t WHERE t.sale_id = s.id AND t.name = tag) GROUP BY stage`,
  ],
  ["untagged()", "bigint", "SELECT count(*) FROM sales s WHERE NOT EXISTS (SELECT FROM tags t WHERE t.sale_id = s.id)"],
  [
    "tags_won()",
    "TABLE (name text, n bigint, first bigint)",
    `SELECT t.name, count(*), count(*) FILTER (WHERE t.id < 5) FROM sales s JOIN tags t ON t.sale_id = s.id
     WHERE s.stage = 'won' GROUP BY t.name`,
  ],
];

const VALUES = {
  crew_id: "north north south",
  stage: "new won lost",
  phase: "NULL new won lost",
  small: "NULL 0 1 -32768 32767",
  units: "NULL 0 3 7 2147483647 -2147483648",
  big: "NULL 1 -1 9223372036854775807 9223372036854775806 -9223372036854775808",
  price: "NULL 0 0.01 -0.05 19.99 9999999999.99 15 NaN",
  amount: `NULL 0 0.000 1 1.0 -1.00 0.005 1e-30 9999 10000 123456789012345678901234567890.5 -0.00004 1e-1002 3 3 3
           NaN Infinity -Infinity`,
  weight: "NULL 0.1 -1e300 NaN Infinity",
  code: 'NULL a B é "{,}\\',
  title: "NULL a B é 😀",
  day: "NULL 2024-02-29 1999-12-31 infinity",
  due: "NULL 2024-02-29T10:00:00.000001Z 2024-02-29T10:00Z -infinity",
  paid: "NULL true false",
  note: "NULL null {}",
};

test("every kind of total has Postgres's digits, when first read and after each commit", async (t) => {
  t.diagnostic(`SEED=${SEED}`);
  const schema = SALES + QUERIES.map((query) => live(...query)).join("");
  const { database, sql, subscribe } = await world(t, { schema });
  const random = new Random(SEED);
  const [below, pick] = [(limit) => random.below(limit), (items) => random.pick(items)];
  const value = (column) => `'${pick(VALUES[column].split(/\s+/))}'`.replace("'NULL'", "NULL");
  const columns = Object.keys(VALUES);
  const set = (column) => `${column} = ${value(column)}`;
  const insert = () =>
    `INSERT INTO sales (id, ${columns}) VALUES (${below(14)}, ${columns.map(value)}) ON CONFLICT DO NOTHING`;
  const writes = [
    insert,
    insert,
    insert,
    () => `UPDATE sales SET ${set(pick(columns))} WHERE id % 5 = ${below(5)}`,
    () => `UPDATE sales SET ${set("amount")}, ${set("stage")} WHERE id = ${below(14)}`,
    () => `DELETE FROM sales WHERE id = ${below(14)}`,
    () =>
      `INSERT INTO tags VALUES (${below(10)}, ${below(14)}, ${value("crew_id")}, '${pick("ab")}')
       ON CONFLICT (id) DO UPDATE SET sale_id = excluded.sale_id, name = excluded.name`,
    () => `DELETE FROM tags WHERE id = ${below(20)}`,
  ];

  const names = QUERIES.map(([head]) => head.split("(")[0]);
  const [ana, cy] = await Promise.all([subscribe("ana", names), subscribe("cy", names)]);
  await assertCurrent(database, ana);
  for (let step = 1; step <= Number(process.env.SHIP_STEPS ?? 60); step++) {
    const commit = Array.from({ length: 1 + below(4) }, () => pick(writes)()).join("; ");
    await sql(commit);
    await assertCurrent(database, ana, commit);
    if (step % 15 > 0) continue;
    const ben = await subscribe("ben", names);
    await assertCurrent(database, ben);
    await assertCurrent(database, cy);
    ben.leave();
  }
  await sql("TRUNCATE sales");
  await assertCurrent(database, ana);
});

test("a group's key is spelled as one of its rows spells it", async (t) => {
  const query = live("by_amount()", "TABLE (amount numeric, n int)", "SELECT amount, count(*) FROM sales GROUP BY 1");
  const rows = "INSERT INTO sales (id, amount) VALUES (1, 1.00), (2, 1.0), (3, 1.000);";
  const { database, sql, subscribe } = await world(t, { schema: SALES + query + rows });
  const ana = await subscribe("ana", ["by_amount"]);
  assert.deepEqual(shown(ana.rows()), [{ amount: "1.0", n: 3 }]);
  for (const write of ["DELETE FROM sales WHERE id < 3", "UPDATE sales SET amount = 1", "DELETE FROM sales"]) {
    await sql(write);
    await assertCurrent(database, ana, write);
  }
});

test("a commit's totals arrive with its rows, and need no resync", async (t) => {
  const rows = live("all_sales()", "SETOF sales", "SELECT * FROM sales", "'rows'");
  const { database, fanout, sql, subscribe } = await world(t, { schema: SALES + PER_STAGE + rows });
  const ana = await subscribe("ana", ["per_stage", "all_sales"]);
  const counted = () => ana.rows("per_stage").reduce((sum, { n }) => sum + Number(n), 0);
  const seen = ana.watch(() => [counted(), ana.rows("all_sales").length]);

  const resyncs = await fanout.metric("ship_joins_total");
  for (const write of [
    "INSERT INTO sales (id) VALUES (1), (2)",
    "UPDATE sales SET stage = 'won'",
    "DELETE FROM sales WHERE id = 1",
  ]) {
    await sql(write);
  }
  await assertCurrent(database, ana);
  assert.deepEqual(seen, [
    [0, 0],
    [2, 2],
    [1, 1],
  ]);
  assert.equal(await fanout.metric("ship_joins_total"), resyncs);
});

test("totals are right after an absence, and after their query is redefined", async (t) => {
  const { database, sql, subscribe } = await world(t, { schema: SALES + PER_STAGE });
  await sql("INSERT INTO sales (id, stage, units) VALUES (1, 'new', 5), (2, 'won', 7)");
  const ana = await subscribe("ana", ["per_stage"]);
  ana.leave();
  await sql("UPDATE sales SET stage = 'lost' WHERE id = 1");
  await assertCurrent(database, await ana.connect());
  await sql(`CREATE OR REPLACE FUNCTION per_stage() RETURNS TABLE (stage stage, n bigint) STABLE
    BEGIN ATOMIC SELECT stage, sum(units) FROM sales GROUP BY 1; END;
    INSERT INTO sales (id, stage, units) VALUES (3, 'won', 11)`);
  await assertCurrent(database, ana);
});

test("totals follow the parents that decide access, however many those are", async (t) => {
  const schema = `${CREWS}
    INSERT INTO projects SELECT 'p' || n, 'north' FROM generate_series(1, 2000) n;
    INSERT INTO projects VALUES ('far', 'south');
    INSERT INTO items SELECT 'i' || n, 'p' || (n % 50 + 1), 'title ' || n % 3 FROM generate_series(1, 300) n;
    ${live("titles()", "TABLE (title text, n bigint)", "SELECT title, count(*) FROM items GROUP BY title")}`;
  const { database, sql, subscribe } = await world(t, { schema });
  const users = await Promise.all(["ana", "cy"].map((user) => subscribe(user, ["titles"])));
  for (const write of [
    "INSERT INTO items VALUES ('new', 'p900', 'fresh'), ('hidden', 'far', 'of the south')",
    "UPDATE projects SET crew_id = 'south' WHERE id = 'p1'; UPDATE items SET title = 'moved' WHERE project_id = 'p1'",
    "UPDATE items SET project_id = 'far' WHERE project_id = 'p2'",
    "DELETE FROM projects WHERE id IN ('p3', 'far')",
  ]) {
    await sql(write);
    for (const user of users) await assertCurrent(database, user, write);
  }
  assertNeverSent(users[0], "of the south", "moved");
  assertNeverSent(users[1], "fresh");
});

test("no total covers a row that the user may not read, or one written as they lose it", async (t) => {
  const sum = live("sum_units()", "bigint", "SELECT coalesce(sum(units), 0) FROM sales");
  const big = live(
    "big_codes()",
    "TABLE (code text, n bigint)",
    "SELECT code, count(*) FROM sales GROUP BY code HAVING count(*) > 1",
  );
  const { database, sql, subscribe } = await world(t, { schema: SALES + sum + big });
  await sql(
    "INSERT INTO sales (id, crew_id, units, code) VALUES (1, 'north', 5, 'lonely'), (2, 'south', 700000, 'far')",
  );
  const [ana, ben] = await Promise.all(["ana", "ben"].map((user) => subscribe(user, ["sum_units", "big_codes"])));
  const seen = ana.watch(() => ana.rows("sum_units")[0].sum_units);

  await sql("DELETE FROM crew_members WHERE user_id = 'ana'; INSERT INTO sales (id, units) VALUES (3, 31000000)");
  await assertCurrent(database, ana);
  await assertCurrent(database, ben);
  await sql("INSERT INTO crew_members VALUES ('south', 'ana')");
  await assertCurrent(database, ana);
  assert.deepEqual(seen, ["5", "0", "700000"]);
  assertNeverSent(ana, '"31000005"', '"700005"', "lonely");
  assertNeverSent(ben, '"700000"', '"700005"', '"31700005"', "lonely");
});

test("totals are right under a policy that only Postgres can evaluate", async (t) => {
  const schema = `
    CREATE TABLE notes (id int PRIMARY KEY, owner text NOT NULL, kind int NOT NULL);
    ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON notes USING (lower(owner) = ship.user_id());
    GRANT SELECT ON notes TO ship_user;
    SELECT ship.sync('notes');
    ${live("kinds()", "TABLE (kind int, n bigint)", "SELECT kind, count(*) FROM notes GROUP BY kind")}`;
  const { database, sql, subscribe } = await world(t, { schema });
  const users = await Promise.all(["ana", "ben"].map((user) => subscribe(user, ["kinds"])));
  for (const write of [
    "INSERT INTO notes VALUES (1, 'Ana', 1), (2, 'ANA', 1), (3, 'Ben', 1), (4, 'ben', 2)",
    "UPDATE notes SET owner = 'BEN' WHERE id = 1",
    "UPDATE notes SET kind = 3 WHERE id IN (2, 3)",
    "DELETE FROM notes WHERE id > 1",
  ]) {
    await sql(write);
    for (const user of users) await assertCurrent(database, user, write);
  }
});

test("users share the rows that do not name them, and each adds their own", async (t) => {
  const schema = `${SALES}
    CREATE INDEX ON sales (code);
    CREATE POLICY private ON sales AS RESTRICTIVE USING (paid OR stage = 'won' OR code = ship.user_id());
    ${live("units()", "TABLE (small smallint, n bigint, total smallint, most int)", "SELECT small, count(*), sum(units), max(id) FROM sales GROUP BY 1")}
    INSERT INTO sales (id, small, paid, stage, code, units) VALUES (1, 1, true, 'new', 'ana', 30000),
      (2, 1, NULL, 'won', NULL, 2000), (3, 1, NULL, 'new', 'ana', 1), (4, 1, false, 'new', 'ben', 20),
      (5, NULL, false, 'lost', 'ana', 300), (6, 2, false, 'new', NULL, 7), (7, 1, true, 'new', 'ben', 0);`;
  const { database, fanout, sql, subscribe } = await world(t, { schema });
  const users = await Promise.all(["ana", "ben", "cy"].map((user) => subscribe(user, ["units"])));
  for (const user of users) await assertCurrent(database, user);

  const reads = await fanout.metric("ship_view_reads_total");
  await sql("DELETE FROM sales WHERE id = 7");
  for (const user of users) await assertCurrent(database, user);
  assert.ok((await fanout.metric("ship_view_reads_total")) - reads >= 3, "the group was not read in parts");

  await sql("UPDATE sales SET units = 768 WHERE id = 4");
  await assert.rejects(
    users[1].until(() => false),
    /out of range for type smallint/,
  );
  await assertCurrent(database, users[0]);
});

test("users who lose the same greatest value share the scan for the next, however slow that is", async (t) => {
  const schema = `
    CREATE TABLE readings (id int PRIMARY KEY, level numeric NOT NULL);
    INSERT INTO readings SELECT n, n FROM generate_series(1, 300000) n;
    SELECT ship.sync('readings', public => true);
    ${live("levels()", "TABLE (most int, mean numeric)", "SELECT max(id), avg(level) FROM readings")}`;
  const { fanout, sql, subscribe } = await world(t, { schema });
  const users = await Promise.all(Array.from({ length: 24 }, (_, n) => subscribe(`user${n}`, ["levels"])));
  const reads = await fanout.metric("ship_view_reads_total");
  await sql("DELETE FROM readings WHERE id = 300000");
  for (const user of users) await user.until(() => user.rows()[0].most === 299999);
  assert.ok((await fanout.metric("ship_view_reads_total")) - reads < users.length);
});

test("trashed rows count only in a query that names the trash", async (t) => {
  const both = live("trash()", "bigint", "SELECT count(*) FILTER (WHERE trashed IS NOT NULL) FROM sales");
  const { sql, subscribe } = await world(t, { schema: SALES + PER_STAGE + both });
  await sql("INSERT INTO sales (id, trashed) VALUES (1, NULL), (2, NULL), (3, now())");
  const ana = await subscribe("ana", ["per_stage", "trash"]);
  const counts = () => [ana.rows("per_stage")[0].n, ana.rows("trash")[0].trash];
  assert.deepEqual(counts(), ["2", "1"]);
  await sql("UPDATE sales SET trashed = now() WHERE id = 1");
  await ana.until(() => isDeepStrictEqual(counts(), ["1", "2"]));
});

test("a FILTER on the clock counts a row from its instant, with no write", async (t) => {
  const late = live("late()", "bigint", "SELECT count(*) FILTER (WHERE due < now()) FROM sales");
  const { sql, subscribe } = await world(t, { schema: SALES + late });
  const ana = await subscribe("ana", ["late"]);
  await sql(`INSERT INTO sales (id, due) VALUES (1, now() - interval '1 day'), (2, now() + interval '1 second'),
    (3, now() + interval '1 day')`);
  await ana.until(() => ana.rows()[0].late === "2");
});

for (const [what, query, write, message] of [
  [
    "a total that outgrows its cast",
    ["narrow()", "smallint", "SELECT sum(units) FROM sales"],
    "INSERT INTO sales (id, units) VALUES (1, 32767), (2, 1)",
    /"narrow".*out of range for type smallint/,
  ],
  [
    "too many groups",
    ["narrow()", "SETOF bigint", "SELECT count(*) FROM sales GROUP BY units"],
    "INSERT INTO sales (id, units) SELECT n, n FROM generate_series(1, 50001) n",
    /"narrow".*more than 50000 groups/,
  ],
]) {
  test(`${what} ends the query with an error that says so`, async (t) => {
    const { sql, subscribe } = await world(t, { schema: SALES + live(...query) });
    const ana = await subscribe("ana", ["narrow"]);
    await sql(write);
    await assert.rejects(
      ana.until(() => false),
      message,
    );
  });
}

test("a total's type is exact, and it is nullable only if it can be null", async (t) => {
  const typed = live(
    "typed()",
    "TABLE (stage stage, paid boolean, n int, ids bigint, units bigint, some_ids bigint, filled bigint)",
    `SELECT stage, paid, count(*), sum(id), sum(units), sum(id) FILTER (WHERE paid), coalesce(sum(units), 0)
     FROM sales GROUP BY stage, paid`,
  );
  const schema = SALES + typed + live("last_id()", "int", "SELECT max(id) FROM sales");
  const { folder } = await generateClient((await world(t, { schema, fanout: false })).database);
  const types = readFileSync(join(folder, "index.d.ts"), "utf8").replace(/readonly |\s+/g, "");
  assert.match(types, /last_id[^;]*Live<Entry<number\|null>>/);
  const fields =
    'stage:"new"|"won"|"lost";paid:boolean|null;n:number;ids:bigint;units:bigint|null;some_ids:bigint|null;filled:bigint';
  assert.ok(types.includes(fields), types);
});

test("totals that cannot be kept exact are refreshed, with the reason", async (t) => {
  const cases = [
    ["float8", "SELECT sum(weight) FROM sales", /sum\(\) of floats.*numeric/],
    ["bigint", "SELECT count(DISTINCT code) FROM sales", /count\(DISTINCT/],
    ["numeric", "SELECT sum(units * price) FROM sales", /sum\(\) of an expression/],
    ["bigint", "SELECT count(*) + 1 FROM sales", /computes with a total/],
    ["text", "SELECT min(title) FROM sales", /"C" collation/],
    ["text", "SELECT min(stage::text) FROM sales", /min\(\) of an expression/],
    ["boolean", "SELECT bool_or(paid) FROM sales", /bool_or/],
    ["SETOF bigint", "SELECT count(*) FROM sales GROUP BY code ORDER BY 1 DESC LIMIT 3", /LIMIT/],
    ["SETOF bigint", "SELECT count(*) FROM sales GROUP BY lower(code)", /groups by an expression/],
    ["SETOF bigint", "SELECT count(*) FROM sales GROUP BY note", /only Postgres can compare/],
    ["SETOF bigint", "SELECT count(*) FROM sales GROUP BY ROLLUP (stage)", /ROLLUP/],
    ["SETOF bigint", "SELECT count(*) FROM sales GROUP BY title ORDER BY title", /"C" collation/],
    ["SETOF bigint", "SELECT count(*) FROM sales HAVING count(*) > (SELECT count(*) FROM tags)", /subquery/],
    ["bigint", "SELECT count(*) FILTER (WHERE id IN (SELECT sale_id FROM tags)) FROM sales", /subquery/],
    ["bigint", "SELECT sum(units) FROM sales JOIN tags ON sale_id = sales.id", /can repeat a row/],
  ];
  const schema = SALES + cases.map(([returns, body], at) => live(`q${at}()`, returns, body, "NULL")).join("");
  const { value } = await world(t, { schema, fanout: false });
  for (const [at, [, body, reason]] of cases.entries()) {
    const found = await value(
      "SELECT strategy || ': ' || array_to_string(reasons, ' ') FROM ship.queries WHERE name = $1",
      [`q${at}`],
    );
    assert.match(found, /^refresh: /, body);
    assert.match(found, reason, body);
  }
});
