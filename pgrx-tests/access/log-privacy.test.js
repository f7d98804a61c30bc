// No role reads through the extension's tables what row security hides from it.
import assert from "node:assert/strict";
import { test } from "node:test";
import { liveQueryOf } from "../fixtures/index.js";
import { world } from "../harness/index.js";

const DIARY = `
  CREATE TABLE diary (id int PRIMARY KEY, author text NOT NULL, entry text NOT NULL, mood text);
  SELECT ship.sync('diary', owner => 'author'), ship.pii('diary', 'mood', 'id'), ship.history('diary'), ship.relay_key();
  INSERT INTO diary VALUES (1, 'ana', 'only for ana', 'glad');
  ANALYZE;`;
const OURS = "FROM pg_class WHERE relnamespace = 'ship'::regnamespace";

const ROLES = {
  "default privileges name": (role) => [`ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO ${role}`, ""],
  "is granted all of the schema later": (role) => ["", `GRANT ALL ON ALL TABLES IN SCHEMA ship TO ${role}`],
  "may read and write all data": (role) => [`GRANT pg_read_all_data, pg_write_all_data TO ${role}`, ""],
};
for (const [number, [name, grants]] of Object.entries(ROLES).entries()) {
  test(`a role that ${name} neither reads nor writes the extension's tables`, async (t) => {
    const { cluster } = await world(t, { fanout: false });
    const [database, role] = [await cluster.createDatabase(), `reporter_${number}`];
    t.after(() => database.close());
    const [before, after] = grants(role);
    await cluster.psql(database, `CREATE ROLE ${role}; ${before}; CREATE EXTENSION ship_sync; ${DIARY} ${after}`);
    const reporter = await database.session();
    await reporter.sql(`SET ROLE ${role}`);
    const denied = (error) => assert.equal(error.code, "42501", error.message) ?? [];

    const tables = await database.sql(`SELECT oid::regclass AS name ${OURS} AND relkind = 'r'`);
    for (const { name } of tables) {
      assert.deepEqual(await reporter.sql(`TABLE ${name}`).catch(denied), [], name);
      assert.deepEqual(await reporter.sql(`DELETE FROM ${name} RETURNING 1`).catch(denied), [], name);
    }
    for (const name of ["log", "secrets", "bus"]) assert.ok(await database.value(`SELECT EXISTS (TABLE ship.${name})`));
    await assert.rejects(reporter.sql("INSERT INTO ship.log VALUES (0, '1', now(), '')"), { code: "42501" });
    assert.deepEqual(
      await database.sql(`SELECT relname ${OURS} AND relkind = 'v' AND pg_relation_is_updatable(oid, true) > 0`),
      [],
    );
    const sampled =
      "SELECT attname FROM pg_stats WHERE schemaname = 'ship' AND attname IN ('facts', 'secret', 'channel')";
    assert.deepEqual(await database.sql(sampled), []);
  });
}

test("the extension does not install in a schema that somebody else could put functions in", async (t) => {
  const { cluster } = await world(t, { fanout: false });
  const database = await cluster.createDatabase();
  t.after(() => database.close());
  await database.sql("CREATE ROLE squatter; CREATE SCHEMA ship AUTHORIZATION squatter");
  await assert.rejects(database.sql("CREATE EXTENSION ship_sync"), { message: /its owner is not a superuser/ });
  await database.sql(
    "DROP SCHEMA ship; ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO PUBLIC; CREATE EXTENSION ship_sync",
  );
  assert.equal(await database.value("SELECT has_schema_privilege('squatter', 'ship', 'CREATE')"), false);
});

const CHECKS = {
  "a function that is declared to read it": `
    CREATE FUNCTION is_active() RETURNS boolean STABLE SECURITY DEFINER SET search_path = public LANGUAGE plpgsql AS $$
    BEGIN RETURN EXISTS (SELECT FROM accounts WHERE id = ship.user_id() AND state = 'active'); END $$;
    SELECT ship.depends('is_active', tables => '{accounts}');
    CREATE POLICY active ON posts USING (is_active());`,
  "SELECT *": `
    CREATE POLICY active ON posts USING (EXISTS (SELECT * FROM accounts WHERE id = ship.user_id() AND upper(state) = 'ACTIVE'));`,
  "a view of all its columns": `
    CREATE VIEW everybody AS SELECT * FROM accounts;
    GRANT SELECT ON everybody TO ship_user;
    CREATE POLICY active ON posts USING (ship.user_id() IN (SELECT id FROM everybody WHERE state = 'active'));`,
};
for (const [name, check] of Object.entries(CHECKS)) {
  test(`a table that a policy reads through ${name} keeps its values out of the log`, async (t) => {
    const schema = `
      CREATE TABLE accounts (id text PRIMARY KEY, state text, password_hash text);
      CREATE TABLE posts (id int PRIMARY KEY);
      ALTER TABLE posts ENABLE ROW LEVEL SECURITY;
      GRANT SELECT ON posts, accounts TO ship_user;
      ${check}
      SELECT ship.sync('posts'); ${liveQueryOf("posts", "all_posts")}
      INSERT INTO posts VALUES (1);`;
    const { sql, value, subscribe, settle } = await world(t, { schema });
    const ana = await subscribe("ana", ["all_posts"]);
    for (const [statement, posts] of [
      ["INSERT INTO accounts VALUES ('ana', 'active', 'hash one')", [1]],
      ["UPDATE accounts SET password_hash = 'hash two'; UPDATE accounts SET state = 'banned'", []],
      ["UPDATE accounts SET state = 'active'", [1]],
      ["DELETE FROM accounts", []],
    ]) {
      await sql(statement);
      await settle(ana);
      assert.deepEqual(ana.column("id"), posts, statement);
    }
    assert.equal(await value("SELECT count(*)::int FROM ship.log WHERE position('hash ' IN facts) > 0"), 0);
  });
}
