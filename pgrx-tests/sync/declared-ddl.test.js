// What migrations, dumps and restores do to declarations.
import assert from "node:assert/strict";
import { test } from "node:test";
import { assertNeverSent, world } from "../harness/index.js";

const SCHEMA = `
  CREATE SCHEMA app;
  CREATE TYPE app.mood AS ENUM ('calm', 'busy');
  CREATE TABLE app.teams (id int PRIMARY KEY);
  CREATE TABLE app.seats (team_id int REFERENCES app.teams, user_id text);
  CREATE TABLE app.cards (id int PRIMARY KEY, team_id int REFERENCES app.teams, title text, mood app.mood);
  INSERT INTO app.teams VALUES (1), (2);
  INSERT INTO app.seats VALUES (1, 'ana');
  INSERT INTO app.cards VALUES (1, 1, 'mine', 'calm'), (2, 2, 'theirs', 'calm');
  SELECT ship.sync('app.teams', members => 'app.seats.user_id');
  SELECT ship.sync('app.cards', via => 'team_id');
  CREATE FUNCTION app.all_cards() RETURNS SETOF app.cards STABLE BEGIN ATOMIC SELECT card FROM app.cards card; END;
  CREATE FUNCTION app.retitle(card int, words text, feel app.mood DEFAULT 'busy') RETURNS void
  BEGIN ATOMIC UPDATE app.cards SET title = words, mood = feel WHERE id = card; END;
  SELECT ship.live('app.all_cards'), ship.mutation('app.retitle', kind => 'accepted');`;
const RETITLE = `SELECT ship.mutate('retitle', '{"card": 1, "words": "new"}')`;
const REFUSE = "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';";

const counts = (sql) =>
  sql(
    `SELECT (SELECT count(*) FROM ship.tables)::int AS tables, (SELECT count(*) FROM ship.functions)::int AS functions`,
  );

test("a migration that would make a declaration untrue fails, and names why", async (t) => {
  const { sql } = await world(t, { schema: SCHEMA, fanout: false });
  const cases = [
    [
      "CREATE UNIQUE INDEX one_each ON app.cards (lower(title))",
      /"retitle" cannot be accepted.*"one_each".*'request'/s,
    ],
    ["ALTER TABLE app.cards ADD CONSTRAINT tidy CHECK (title ~ '^[a-z]')", /"retitle".*"tidy"/s],
    ["ALTER TABLE app.cards ADD CONSTRAINT late CHECK (team_id > 0) NOT VALID", /"retitle".*"late"/s],
    [`${REFUSE} CREATE TRIGGER veto BEFORE UPDATE ON app.cards FOR EACH ROW EXECUTE FUNCTION refuse()`, /"veto"/],
    ["CREATE RULE mute AS ON UPDATE TO app.cards DO INSTEAD NOTHING", /rule "mute"/],
    ["CREATE POLICY calm ON app.cards AS RESTRICTIVE FOR UPDATE USING (mood = 'calm')", /policy "calm"/],
    ["ALTER VIEW app.ship_teams_memberships SET (security_invoker)", /leads back to itself/],
    ["CREATE POLICY late ON app.teams USING (extract(dow FROM now()) > 1)", /policy "late".*clock/s],
    ["ALTER TABLE app.cards DISABLE ROW LEVEL SECURITY", /no row security/],
    ["ALTER TABLE app.cards DROP CONSTRAINT cards_pkey", /no primary key/],
    ["CREATE TABLE more_seats () INHERITS (app.seats)", /inheritance children/],
    ["ALTER FUNCTION app.retitle SECURITY DEFINER", /"retitle" cannot be a mutation/],
    [
      "CREATE OR REPLACE FUNCTION app.all_cards() RETURNS SETOF app.cards LANGUAGE sql AS 'TABLE app.cards LIMIT -1'",
      /"all_cards" cannot be a live query.*LIMIT/s,
    ],
  ];
  for (const [text, cause] of cases) {
    const error = await sql(text).then(
      () => assert.fail(text),
      (error) => error,
    );
    assert.match([error.message, error.detail, error.hint].join("\n"), cause);
  }
  await assert.rejects(sql("CREATE UNIQUE INDEX CONCURRENTLY slowly ON app.cards (title)"), { detail: /"slowly"/ });
  await sql("ALTER TABLE app.cards ADD CHECK (title <> ''); CREATE INDEX ON app.cards (title)");
});

test("a foreign key from a table that does not sync can refuse a declared delete", async (t) => {
  const { sql } = await world(t, {
    fanout: false,
    schema: `${SCHEMA}
      CREATE FUNCTION discard(card int) RETURNS void BEGIN ATOMIC DELETE FROM app.cards WHERE id = card; END;
      CREATE TABLE notes (id int PRIMARY KEY, card_id int REFERENCES app.cards ON DELETE CASCADE);
      SELECT ship.mutation('discard', kind => 'accepted');`,
  });
  for (const parent of ["app.cards", "notes"]) {
    await assert.rejects(sql(`CREATE TABLE pins (target int REFERENCES ${parent})`), { detail: /"pins_target_fkey"/ });
  }
});

test("open streams follow renames of columns, tables, schemas, types and labels", async (t) => {
  const { sql, subscribe, settle, database } = await world(t, { schema: SCHEMA });
  const ana = await subscribe("ana", ["all_cards"]);
  for (const step of [
    "ALTER TABLE app.cards RENAME title TO headline; ALTER TABLE app.cards RENAME team_id TO side",
    "ALTER TABLE app.seats RENAME user_id TO who",
    "ALTER TYPE app.mood RENAME VALUE 'calm' TO 'still'",
    "ALTER TYPE app.mood RENAME TO temper; ALTER TABLE app.seats RENAME TO places",
    "ALTER SCHEMA app RENAME TO work",
    "ALTER TABLE work.cards SET SCHEMA public",
    "INSERT INTO work.places VALUES (2, 'ana')",
  ]) {
    await sql(step);
    await settle(ana);
  }
  await database.as("ana", (client) => client.query(RETITLE));
  await settle(ana);
  assert.deepEqual(await sql("SELECT columns, via FROM ship.tables WHERE name = 'cards'::regclass"), [
    { columns: ["id", "side", "headline", "mood"], via: "side" },
  ]);
  await sql("ALTER FUNCTION work.retitle RENAME TO reword");
  assert.deepEqual(await sql("SELECT name, kind FROM ship.mutations"), [{ name: "reword", kind: "accepted" }]);
});

test("a first call that meets a migration waits for it, and is compiled for its result", async (t) => {
  const { session, database, value } = await world(t, { schema: SCHEMA, fanout: false });
  const migration = await session();
  await migration.sql("BEGIN; ALTER TABLE app.cards RENAME title TO headline");
  const call = database.as("ana", (client) => client.query(RETITLE));
  await database.reaches("SELECT bool_or(NOT granted) FROM pg_locks");
  await migration.sql("COMMIT");
  await call;
  assert.equal(await value("SELECT headline FROM app.cards WHERE id = 1"), "new");
});

test("a column that is added later stays on the server until the table is declared again", async (t) => {
  const { session, subscribe, settle } = await world(t, { schema: SCHEMA });
  const [ana, { client, sql }] = [await subscribe("ana", ["all_cards"]), await session()];
  const notices = [];
  client.on("notice", (notice) => notices.push(notice.message));
  await sql("ALTER TABLE app.cards ADD cost text; UPDATE app.cards SET cost = 'a secret', title = 'seen'");
  await ana.until(() => ana.bytes.includes("seen"), "the update");
  assertNeverSent(ana, "a secret", "cost");
  assert.deepEqual(notices, ['column "cost" of table app.cards stays on the server']);

  await sql("SELECT ship.sync('app.cards', via => 'team_id')");
  await settle(ana);
  await sql("ALTER TABLE app.cards DROP cost, ADD cost text DEFAULT 'another'; UPDATE app.cards SET title = 'again'");
  await ana.until(() => ana.bytes.includes("again"), "the update");
  assertNeverSent(ana, "another");
});

test("truncating the members list evicts, and so does a REVOKE", async (t) => {
  const { sql, subscribe, settle, subscriber } = await world(t, { schema: SCHEMA });
  const ana = await subscribe("ana", ["all_cards"]);
  await sql("TRUNCATE app.seats");
  await settle(ana);
  assert.deepEqual(ana.replica.scopes[0].rows(), []);
  await sql("REVOKE SELECT ON app.cards FROM ship_user; GRANT SELECT (id, team_id, mood) ON app.cards TO ship_user");
  await assert.rejects(subscriber("ana", ["all_cards"]).connect(), /permission denied/);
});

for (const [dropped, left] of [
  ["FUNCTION app.retitle", { tables: 2, functions: 1 }],
  ["TABLE app.cards CASCADE", { tables: 1, functions: 0 }],
  ["TABLE app.teams CASCADE", { tables: 1, functions: 2 }],
  ["TABLE app.seats CASCADE", { tables: 2, functions: 2 }],
  ["TYPE app.mood CASCADE", { tables: 2, functions: 1 }],
  ["SCHEMA app CASCADE", { tables: 0, functions: 0 }],
]) {
  test(`DROP ${dropped} takes its declarations with it`, async (t) => {
    const { sql, value } = await world(t, { schema: SCHEMA, fanout: false });
    await sql(`DROP ${dropped}`);
    assert.deepEqual(await counts(sql), [left]);
    assert.ok((await value("SELECT ship.manifest()")).length > 0);
    assert.deepEqual(await sql("SELECT FROM ship.captures WHERE relation NOT IN (SELECT oid FROM pg_class)"), []);
  });
}

test("DDL on other tables logs nothing, and our triggers cannot be turned off", async (t) => {
  const { sql, value } = await world(t, { schema: SCHEMA, fanout: false });
  const logged = () => value("SELECT count(*) FROM ship.log");
  const before = await logged();
  await sql("CREATE TABLE other (id int); ALTER TABLE other RENAME id TO n; DROP TABLE other; SELECT ship.arm()");
  assert.equal(await logged(), before);

  await sql("ALTER TABLE app.seats DISABLE TRIGGER ALL; DROP TRIGGER ship_capture ON app.cards");
  assert.equal(await value("SELECT string_agg(tgenabled, '') FROM pg_trigger WHERE tgname LIKE 'ship\\_%'"), "AAAAAA");
});

test("DROP OWNED counts as a REVOKE", async (t) => {
  const { sql, value } = await world(t, { schema: `${SCHEMA} CREATE ROLE leaver;`, fanout: false });
  const before = await value("SELECT count(*)::int FROM ship.log");
  await sql("DROP OWNED BY leaver");
  assert.equal(await value("SELECT count(*)::int FROM ship.log"), before + 1);
});

test("declarations survive a dump, and DDL that comes before the first fanout", async (t) => {
  const { cluster, database, value } = await world(t, { schema: SCHEMA, fanout: false });
  const dump = await cluster.client("pg_dump", [database.url]);
  const restored = async () => {
    const copy = await cluster.createDatabase();
    t.after(() => copy.close());
    await cluster.psql(copy, dump);
    return copy;
  };

  const same = await restored();
  await same.sql("SELECT ship.arm()");
  assert.equal(await same.value("SELECT count(*) FROM ship.log"), await value("SELECT count(*) FROM ship.log"));
  assert.deepEqual(await same.value("SELECT ship.manifest()"), await value("SELECT ship.manifest()"));
  await assert.rejects(same.sql("ALTER TABLE app.cards ADD UNIQUE (title)"), /cannot be accepted/);

  const renamed = await restored();
  await renamed.sql("ALTER TABLE app.cards RENAME title TO headline");
  await renamed.as("ana", (client) => client.query(RETITLE));
  assert.equal(await renamed.value("SELECT headline FROM app.cards WHERE id = 1"), "new");

  const broken = await restored();
  await broken.sql("ALTER TABLE app.cards ADD UNIQUE (title); SELECT ship.arm()");
  await assert.rejects(broken.sql(RETITLE), /cannot be accepted/);
  await broken.sql(`SELECT ship.mutation('app.retitle', kind => 'request'); ${RETITLE}`);
});

test("DROP EXTENSION leaves the data whole, and writable by its owner", async (t) => {
  const { sql, value, database } = await world(t, {
    fanout: false,
    schema: `CREATE ROLE keeper; DO $$ BEGIN EXECUTE format('GRANT CREATE ON DATABASE %I TO keeper', current_database()); END $$;
      SET ROLE keeper; ${SCHEMA}`,
  });
  await sql("DROP EXTENSION ship_sync CASCADE");
  await sql("SET LOCAL ROLE keeper; UPDATE app.cards SET title = 'kept'; ALTER TABLE app.cards ADD more int");
  assert.equal(await value("SELECT count(*) FROM app.cards WHERE title = 'kept'"), "2");
  assert.equal((await database.as("ana", (client) => client.query("TABLE app.cards"))).rowCount, 0);
});

test("the manifest names every declaration that no longer holds", async (t) => {
  const { sql } = await world(t, { schema: SCHEMA, fanout: false });
  // As a restore into a changed schema would leave them.
  await sql(`
    ALTER EVENT TRIGGER ship_ddl_end DISABLE;
    CREATE UNIQUE INDEX one_each ON app.cards (title);
    ALTER TABLE app.teams DISABLE ROW LEVEL SECURITY;
    CREATE OR REPLACE FUNCTION app.all_cards() RETURNS SETOF app.cards LANGUAGE sql AS 'TABLE app.cards LIMIT -1'`);
  await assert.rejects(sql("SELECT ship.manifest()"), {
    code: "55000",
    message: "3 declarations no longer hold",
    detail:
      /^table app.teams: .*no row security.*\nlive query "all_cards": .*LIMIT.*\nmutation "retitle": .*"one_each"/,
  });
});

test("a new foreign key is checked against the deletes that cascade to its target", async (t) => {
  const schema = `
    CREATE TABLE boards (id int PRIMARY KEY, author text);
    CREATE TABLE lanes (id int PRIMARY KEY, board_id int REFERENCES boards ON DELETE CASCADE);
    CREATE FUNCTION drop_board(board int) RETURNS void BEGIN ATOMIC DELETE FROM boards WHERE id = board; END;
    SELECT ship.sync('boards', owner => 'author'), ship.mutation('drop_board', kind => 'accepted');`;
  const { sql } = await world(t, { schema, fanout: false });
  await assert.rejects(sql("CREATE TABLE pins (lane_id int REFERENCES lanes)"), { detail: /"pins_lane_id_fkey"/ });
});
