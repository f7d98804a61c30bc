// Ship.sync, ship.live and ship.mutation: who may call them, what they make, and their inverses.
import assert from "node:assert/strict";
import { test } from "node:test";
import { world } from "../harness/index.js";

const TEAMS = `
  CREATE TABLE teams (id int PRIMARY KEY, name text);
  CREATE TABLE seats (team_id int REFERENCES teams, user_id text, PRIMARY KEY (user_id, team_id));
  CREATE TABLE boards (id int PRIMARY KEY, team_id int REFERENCES teams, keeper text);
  CREATE TABLE cards (id int PRIMARY KEY, board_id int REFERENCES boards, title text, rank serial);
  INSERT INTO teams VALUES (1), (2);
  INSERT INTO seats VALUES (1, 'ana'), (1, 'ben'), (2, 'cy');
  INSERT INTO boards VALUES (1, 1, 'ana'), (2, 2, 'cy');
  INSERT INTO cards VALUES (1, 1), (2, 2);`;
const DECLARED = `
  SELECT ship.sync('teams', members => 'seats.user_id');
  SELECT ship.sync('boards', via => 'team_id');
  SELECT ship.sync('cards', via => 'board_id');`;
const FUNCTIONS = `
  CREATE FUNCTION all_cards() RETURNS SETOF cards STABLE LANGUAGE sql AS 'SELECT * FROM cards';
  CREATE FUNCTION retitle(card int, words text) RETURNS void LANGUAGE sql
    AS 'UPDATE cards SET title = words WHERE id = card';`;

async function database(t, schema) {
  const made = await world(t, { schema, fanout: false });
  const as = (user, text) => made.database.as(user, (client) => client.query(text));
  const ids = async (user, table) => (await as(user, `SELECT id FROM ${table} ORDER BY id`)).rows.map((row) => row.id);
  const retitled = async (user) => (await as(user, "UPDATE cards SET title = 'x'")).rowCount;
  return { ...made, as, ids, retitled };
}

test("members read and write their own team's rows, to any depth", async (t) => {
  const { as, ids, retitled } = await database(t, TEAMS + DECLARED);
  assert.deepEqual([await ids("ana", "cards"), await ids("cy", "cards"), await ids("dee", "cards")], [[1], [2], []]);
  assert.equal(await retitled("ana"), 1);
  await as("ana", "INSERT INTO cards (id, board_id) VALUES (3, 1)");
  await assert.rejects(as("ana", "INSERT INTO cards (id, board_id) VALUES (4, 2)"), /row-level security/);
  await assert.rejects(as("ana", "UPDATE boards SET team_id = 2"), /row-level security/);
});

test("a chain of 30 via shorthands plans quickly, and follows a change at its top", async (t) => {
  const levels = Array.from(
    { length: 30 },
    (_, level) => `
      CREATE TABLE level${level} (id int PRIMARY KEY, up int REFERENCES ${level ? `level${level - 1}` : "teams"});
      INSERT INTO level${level} VALUES (1, 1), (2, 2);
      SELECT ship.sync('level${level}', via => 'up');`,
  );
  const { sql, subscribe, settle } = await world(t, {
    schema: `${TEAMS + DECLARED + levels.join("")}
      CREATE FUNCTION deepest() RETURNS SETOF level29 STABLE LANGUAGE sql AS 'TABLE level29';
      SELECT ship.live('deepest');`,
  });
  const ana = await subscribe("ana", ["deepest"]);
  await sql("UPDATE level0 SET up = 3 - up");
  await settle(ana);
  assert.deepEqual(ana.replica.scopes[0].rows(), [{ id: 2, up: 2 }]);
});

test("the members list shows one's teammates, and stays read-only whatever it syncs by", async (t) => {
  const { as, sql } = await database(t, TEAMS + DECLARED);
  const { rows } = await as("ana", "SELECT user_id FROM seats ORDER BY 1");
  assert.deepEqual(rows, [{ user_id: "ana" }, { user_id: "ben" }]);
  for (const option of ["", ", via => 'team_id'", ", owner => 'user_id'"]) {
    await sql(`SELECT ship.sync('seats' ${option})`);
    await assert.rejects(as("ana", "INSERT INTO seats VALUES (2, 'ana')"), { code: "42501" });
    await assert.rejects(as("ana", "INSERT INTO seats VALUES (1, 'dee')"), { code: "42501" });
  }
});

test("via gives the right to write only to who may write the parent, as that changes", async (t) => {
  const { sql, ids, retitled } = await database(t, TEAMS + DECLARED);
  await sql("SELECT ship.sync('teams', public => true)");
  assert.deepEqual([await ids("dee", "cards"), await retitled("ana")], [[1, 2], 0]);

  await sql("SELECT ship.sync('boards', owner => 'keeper', public => true)");
  assert.deepEqual([await ids("ben", "cards"), await retitled("ben"), await retitled("ana")], [[1, 2], 0, 1]);

  await sql(DECLARED);
  await sql("CREATE POLICY open_house ON teams FOR SELECT USING (true)");
  assert.deepEqual([await ids("dee", "cards"), await retitled("dee"), await retitled("ben")], [[1, 2], 0, 1]);

  await sql("DROP POLICY open_house ON teams; REVOKE UPDATE ON teams FROM ship_user");
  assert.deepEqual([await ids("ana", "cards"), await retitled("ana")], [[1], 0]);

  await sql("GRANT UPDATE ON teams TO ship_user; ALTER POLICY ship_members ON teams USING (id = 2)");
  assert.deepEqual([await ids("ana", "cards"), await retitled("ana")], [[2], 1]);
});

for (const [type, user] of [
  ["uuid", "00000000-0000-0000-0000-00000000000a"],
  ["smallint", "7"],
  ["varchar(3)", "ana"],
  ["person", "7"],
]) {
  test(`a user column may be of type ${type}`, async (t) => {
    const { ids } = await database(
      t,
      `CREATE DOMAIN person AS bigint;
       CREATE TABLE notes (id int PRIMARY KEY, author ${type});
       INSERT INTO notes VALUES (1, '${user}'), (2, NULL);
       SELECT ship.sync('notes', owner => 'author');`,
    );
    assert.deepEqual(await ids(user, "notes"), [1]);
  });
}

test("names are read as SQL reads them", async (t) => {
  const { sql, ids, as } = await database(
    t,
    `CREATE SCHEMA "My App";
     CREATE TABLE "My App"."Order" (id int PRIMARY KEY, "a""b" text, ":x (y" text);
     CREATE TABLE "My App"."Who's" ("Order" int REFERENCES "My App"."Order", "User Id" text);
     INSERT INTO "My App"."Order" VALUES (1), (2);
     INSERT INTO "My App"."Who's" VALUES (1, 'ana');
     SELECT ship.sync('"My App"."Order"', members => '"My App"."Who''s"."User Id"', columns => '{ID, "a\\"b", ":x (y"}');
     SET search_path = "My App";
     CREATE FUNCTION "Set (it)"(int, text) RETURNS void LANGUAGE sql AS 'UPDATE "Order" SET ":x (y" = $2 WHERE id = $1';
     SELECT ship.mutation('"Set (it)"');
     SELECT ship.mutation('"My App"."Set (it)"(INT4, text)', kind => 'accepted');`,
  );
  await as("ana", `SELECT ship.mutate('Set (it)', '{"$1": 1, "$2": "''); DROP"}')`);
  assert.deepEqual(await ids("ana", '"My App"."Order"'), [1]);
  assert.deepEqual(await sql(`SELECT ":x (y" AS x FROM "My App"."Order" WHERE id = 1`), [{ x: "'); DROP" }]);
  assert.deepEqual(await sql("SELECT columns FROM ship.tables"), [{ columns: ["id", 'a"b', ":x (y"] }]);
});

test("declaring again changes nothing, and the inverses leave nothing but row security", async (t) => {
  const all = `${DECLARED} SELECT ship.live('all_cards'); SELECT ship.mutation('retitle');`;
  const { sql, value } = await database(t, TEAMS + FUNCTIONS + all);
  const made = () =>
    value(`SELECT ARRAY(
      SELECT (tablename, policyname, qual)::text FROM pg_policies WHERE schemaname <> 'ship'
      UNION ALL SELECT tgname FROM pg_trigger WHERE NOT tgisinternal AND tgrelid::regclass::text NOT LIKE 'ship.%'
      UNION ALL SELECT viewname FROM pg_views WHERE schemaname = 'public'
      UNION ALL SELECT (table_name, privilege_type)::text FROM information_schema.table_privileges WHERE grantee = 'ship_user'
      UNION ALL SELECT captures::text FROM ship.captures
      UNION ALL SELECT dependencies.purpose FROM ship.dependencies
      ORDER BY 1)`);
  const before = await made();
  await sql(all);
  assert.deepEqual(await made(), before);

  await assert.rejects(sql("SELECT ship.unsync('cards')"), { code: "2BP01" });
  await sql("SELECT ship.drop_live('all_cards'), ship.drop_mutation('retitle')");
  await assert.rejects(sql("SELECT ship.unsync('teams')"), /because table public.boards depends on it/);
  await sql("SELECT ship.unsync('cards'), ship.unsync('boards'), ship.unsync('teams'), ship.unsync('teams')");
  assert.deepEqual(await made(), []);
  await assert.rejects(sql("SELECT ship.mutate('retitle')"), /mutation "retitle" does not exist/);
});

test("an ordinary owner declares and migrates, and nobody else can", async (t) => {
  const { sql, ids } = await database(
    t,
    `CREATE ROLE builder; CREATE ROLE stranger; GRANT CREATE ON SCHEMA public TO builder;
     SET ROLE builder; ${TEAMS} ${FUNCTIONS} ${DECLARED}
     SELECT ship.live('all_cards'), ship.mutation('retitle', kind => 'accepted'), ship.manifest();
     ALTER TABLE cards ADD notes text; ALTER TABLE seats RENAME user_id TO who;`,
  );
  assert.deepEqual(await ids("ana", "cards"), [1]);
  const as = (role, text) => sql(`SET LOCAL ROLE ${role}; ${text}`);
  await assert.rejects(as("builder", "ALTER TABLE cards ADD UNIQUE (title)"), /"retitle" cannot be accepted/);
  assert.deepEqual(await as("builder", "SELECT name, kind FROM ship.mutations"), [
    { name: "retitle", kind: "accepted" },
  ]);

  const calls = ["sync('cards', public => true)", "unsync('cards')", "live('all_cards')", "drop_live('all_cards')"];
  for (const call of [...calls, "mutation('retitle')", "drop_mutation('retitle')", "manifest()", "arm()"]) {
    await assert.rejects(as("stranger", `SELECT ship.${call}`), { code: "42501" }, call);
  }
  for (const view of ["tables", "queries", "mutations"])
    assert.deepEqual(await as("stranger", `TABLE ship.${view}`), []);
});

test("a mutation needs EXECUTE on its function", async (t) => {
  const { sql, as } = await database(t, `${TEAMS + DECLARED + FUNCTIONS} SELECT ship.mutation('retitle');`);
  const call = () => as("ana", `SELECT ship.mutate('retitle', '{"card": 1, "words": "x"}')`);
  await call();
  await sql("REVOKE EXECUTE ON FUNCTION retitle FROM PUBLIC");
  await assert.rejects(call(), /permission denied for mutation "retitle"/);
});

test("a weaker kind than is provable is a warning", async (t) => {
  const { client, sql } = await (await database(t, TEAMS + DECLARED + FUNCTIONS)).session();
  const notices = [];
  client.on("notice", (notice) => notices.push([notice.severity, notice.message]));
  await sql("SELECT ship.mutation('retitle', kind => 'request')");
  assert.deepEqual(notices, [["WARNING", 'mutation "retitle" is declared weaker than it is']]);
  assert.deepEqual(await sql("SELECT kind, provable_kind FROM ship.mutations"), [
    { kind: "request", provable_kind: "accepted" },
  ]);
});

test("a table that cannot sync is refused with its cause, and nothing changes", async (t) => {
  const { sql, value } = await database(t, TEAMS);
  const owned = "(id int PRIMARY KEY, who text)";
  const cases = [
    ["SELECT ship.sync('teams')", /no row security/],
    ["SELECT ship.sync(NULL)", /"table" must not be null/],
    ["SELECT ship.sync('cards', via => 'board_id')", /Run ship.sync for public.boards first/],
    ["SELECT ship.sync('cards', via => 'title')", /exactly one foreign key/],
    ["SELECT ship.sync('cards', owner => 'nobody')", /column "nobody" of table public.cards does not exist/],
    ["SELECT ship.sync('cards', members => 'seats.user_id')", /cannot list the members/],
    ["SELECT ship.sync('teams', members => 'user_id')", /must name a table and a column/],
    ["SELECT ship.sync('teams', public => true, columns => '{name}')", /Key column "id" does not sync/],
    ["CREATE TABLE t (who text); SELECT ship.sync('t', owner => 'who')", /no primary key/],
    ["CREATE TABLE t (id date PRIMARY KEY); SELECT ship.sync('t', owner => 'id')", /cannot hold a user/],
    ["CREATE TABLE t (id int PRIMARY KEY, up int REFERENCES t); SELECT ship.sync('t', via => 'up')", /via itself/],
    ["CREATE VIEW t AS TABLE teams; SELECT ship.sync('t', public => true)", /not an ordinary table/],
    [`CREATE TEMP TABLE t ${owned}; SELECT ship.sync('t', public => true)`, /not an ordinary table/],
    ["CREATE TABLE t () INHERITS (teams); SELECT ship.sync('teams', public => true)", /inheritance children/],
    [
      `CREATE TABLE t ${owned} PARTITION BY HASH (id); CREATE TABLE p PARTITION OF t FOR VALUES WITH (MODULUS 1, REMAINDER 0);
       SELECT ship.sync('p', public => true)`,
      /is a partition/,
    ],
    ["ALTER TABLE teams OWNER TO ship_user; SELECT ship.sync('teams', public => true)", /owns the table without FORCE/],
  ];
  for (const [text, cause] of cases) {
    const error = await sql(text).then(assert.fail, (error) => error);
    assert.match([error.message, error.detail, error.hint].join("\n"), cause);
    assert.notEqual(error.code, "XX000");
  }
  assert.equal(
    await value(
      "SELECT (SELECT count(*) FROM ship.tables) + (SELECT count(*) FROM pg_policies WHERE schemaname <> 'ship')",
    ),
    "0",
  );
});
