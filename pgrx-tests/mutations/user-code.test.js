// What triggers, indexes and arbitrary functions can do to a write, and to the session that it shares.
import assert from "node:assert/strict";
import { test } from "node:test";
import { CREWS } from "../fixtures/index.js";
import { tokenFor, Writer, world } from "../harness/index.js";

const before = (events, body) => `
  CREATE FUNCTION hook() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN ${body} END $$;
  CREATE TRIGGER hook BEFORE ${events} ON items FOR EACH ROW EXECUTE FUNCTION hook();`;

test("an error that a function raises is a refusal, also with a SQLSTATE that Postgres's own would be retried for", async (t) => {
  const { fanout } = await world(t, { schema: CREWS + before("UPDATE", "RAISE 'stale' USING ERRCODE = NEW.title;") });
  const ana = new Writer(fanout, "ana");
  for (const title of ["40001", "55P03", "57014", "53400", "22P02"]) {
    const { sqlstate, message } = await ana.mutate("rename_item", { id: "door", title });
    assert.deepEqual([sqlstate, message], [title, "stale"]);
  }
});

test("a skipped insert or delete fails visibly, and a skipped update of one's own row does not", async (t) => {
  const { fanout } = await world(t, { schema: CREWS + before("INSERT OR UPDATE OR DELETE", "RETURN NULL;") });
  const ana = new Writer(fanout, "ana");
  assert.match(
    (await ana.mutate("add_item", { id: "sill", project_id: "harbor", title: "Sill" })).message,
    /skipped it/,
  );
  assert.match((await ana.mutate("delete_item", { id: "door" })).message, /a trigger skipped it/);
  assert.equal(await ana.mutate("rename_item", { id: "door", title: "Hang door" }), undefined);
  for (const id of ["gate", "nothing"])
    assert.equal((await ana.mutate("rename_item", { id, title: "Mine" })).sqlstate, "P0002");
});

test("a function leaves the connection's next user no temporary table and no lock", async (t) => {
  const schema = `${CREWS}
    ${before("UPDATE", "CREATE TEMPORARY TABLE once (); RETURN NEW;")}
    CREATE FUNCTION gather() RETURNS text LANGUAGE plpgsql AS $$ BEGIN
      CREATE TEMPORARY TABLE IF NOT EXISTS stage (id text);
      INSERT INTO stage SELECT id FROM items;
      PERFORM pg_advisory_lock(7);
      RETURN (SELECT string_agg(id, ',' ORDER BY id) FROM stage);
    END $$;
    SELECT ship.mutation('gather', kind => 'server');`;
  const { sql, fanout } = await world(t, { schema });
  for (let round = 0; round < 3; round++) {
    for (const [user, item, expected] of [
      ["ana", "door", "door,roof"],
      ["cy", "gate", "gate"],
    ]) {
      const writes = [{ name: "gather" }, { name: "rename_item", args: { id: item, title: "New" } }];
      const { json } = await new Writer(fanout, user).post(1, writes);
      assert.deepEqual(json, { settled: 2, results: [{ n: 1, rows: [[expected]] }] });
    }
  }
  assert.deepEqual(await sql("SELECT FROM pg_locks WHERE locktype = 'advisory'"), []);
});

test("a function that is called finds its names as it did when it was declared", async (t) => {
  const schema = `CREATE SCHEMA app; GRANT USAGE ON SCHEMA app TO ship_user; SET search_path = app;
    CREATE FUNCTION seven() RETURNS int RETURN 7;
    CREATE FUNCTION answer() RETURNS int LANGUAGE sql AS 'SELECT seven()';
    SELECT ship.query('answer'), ship.mutation('answer', kind => 'server');`;
  const { fanout } = await world(t, { schema });
  const fetched = await fanout.request("POST", "/v1/fetch", { token: tokenFor("ana"), body: { name: "answer" } });
  assert.deepEqual(fetched.json, { rows: [[7]] });
  assert.deepEqual((await new Writer(fanout, "ana").post(1, [{ name: "answer" }])).json.results, [
    { n: 1, rows: [[7]] },
  ]);
});

test("an index that can fail makes a request, and what can never work gets a warning", async (t) => {
  const { sql, client } = await (await world(t, { schema: CREWS, fanout: false })).session();
  const warnings = [];
  client.on("notice", ({ message }) => warnings.push(message));
  await sql("CREATE INDEX ON items (lower(title)) WHERE notes <> ''");
  assert.deepEqual(warnings, []);
  await sql("CREATE INDEX ON items ((title::int)) WHERE id = ''");
  await sql(`CREATE FUNCTION found(id text) RETURNS void LANGUAGE sql AS 'INSERT INTO crews VALUES (id)';
    SELECT ship.mutation('found')`);
  assert.deepEqual(warnings, [
    'mutation "rename_item" is no longer accepted, and becomes a request',
    'mutation "found" cannot insert into table "crews"',
  ]);
});
