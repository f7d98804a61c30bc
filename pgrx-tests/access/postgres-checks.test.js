// Policies with no set form, procedural helpers, and settings from a pre-request function.
import assert from "node:assert/strict";
import { test } from "node:test";
import { liveQueryOf } from "../fixtures/index.js";
import { assertNeverSent, tokenFor, world } from "../harness/index.js";

const docsUnder = (condition, before = "") => `
  CREATE TABLE docs (id int PRIMARY KEY, team int, body text, editors text[]);
  CREATE INDEX ON docs (team);
  CREATE TABLE homes (who text PRIMARY KEY, team int);
  INSERT INTO homes VALUES ('ana', 2);
  INSERT INTO docs VALUES (1, 1, 'odd'), (2, 2, 'even');
  ALTER TABLE docs ENABLE ROW LEVEL SECURITY;
  GRANT SELECT ON docs, homes TO ship_user;
  ${before}
  CREATE POLICY p ON docs USING (${condition});
  SELECT ship.sync('docs'); ${liveQueryOf("docs", "all_docs")}
  CREATE FUNCTION team_docs(team int) RETURNS SETOF docs STABLE LANGUAGE sql AS 'SELECT * FROM docs WHERE team = $1';
  SELECT ship.live('team_docs');`;

test("a topic is asked once, and never if the query pins it", async (t) => {
  const { sql, fanout, subscribe, settle } = await world(t, { schema: docsUnder("team % 2 = 0") });
  const joinsDuring = async (subscriber) => {
    const before = await fanout.metric("ship_joins_total");
    for (let n = 0; n < 10; n++) await sql("UPDATE docs SET body = body || '!'");
    await settle(subscriber);
    return (await fanout.metric("ship_joins_total")) - before;
  };
  const pinned = await subscribe("ana", [{ name: "team_docs", args: { team: 2 } }]);
  assert.equal(await joinsDuring(pinned), 0);
  const loose = await subscribe("ana", ["all_docs"]);
  assert.ok((await joinsDuring(loose)) > 0);
  assert.equal(await joinsDuring(loose), 0);
  assertNeverSent(loose, "odd");
});

test("a stream keeps up while every commit brings a new topic, and past the bound on answers", async (t) => {
  const { sql, session, subscribe, settle } = await world(t, { schema: docsUnder("id % 2 = 0") });
  const ana = await subscribe("ana", ["all_docs"]);
  const writer = await session();
  let id = 3;
  // The writer stops only once the subscriber has been moved on while it was writing.
  while (ana.rows().length < 100 && id < 100_000) await writer.sql("INSERT INTO docs VALUES ($1)", [id++]);
  assert.ok(id < 100_000);
  await sql("INSERT INTO docs SELECT generate_series(200000, 210000)");
  await settle(ana);
});

test("a policy that subscripts an array is answered for the array as it is stored", async (t) => {
  const { sql, subscribe } = await world(t, { schema: docsUnder("editors[1] = ship.user_id()") });
  const [ana, ben] = await Promise.all(["ana", "ben"].map((user) => subscribe(user, ["all_docs"])));
  await sql("INSERT INTO docs VALUES (3, 1, 'For the second', '[0:1]={ana,ben}')");
  await sql("INSERT INTO docs VALUES (4, 1, 'For the first', '{ana,ben}')");
  await ana.until(() => ana.column("id").includes(4));
  await ben.until(() => ben.column("id").includes(3));
  assertNeverSent(ana, "second");
  assertNeverSent(ben, "first");
});

const AT_HOME = `CREATE FUNCTION at_home(team int) RETURNS boolean LANGUAGE plpgsql
  AS 'BEGIN RETURN EXISTS (SELECT FROM homes WHERE who = ship.user_id() AND homes.team = $1); END';`;

test("a procedural helper is refused with the remedy, and followed once ship.depends lists its tables", async (t) => {
  const { sql, subscribe, settle } = await world(t);
  await assert.rejects(sql(docsUnder("at_home(team)", AT_HOME)), {
    hint: /ship\.depends\('public.at_home\(integer\)', tables => '{public.homes}'/,
  });
  await sql(docsUnder("at_home(team)", `${AT_HOME} SELECT ship.depends('at_home', tables => '{homes}');`));
  assert.deepEqual(await sql("SELECT function, tables::text FROM ship.depends"), [
    { function: "at_home(integer)", tables: "{public.homes}" },
  ]);

  const ana = await subscribe("ana", ["all_docs"]);
  await sql("UPDATE homes SET team = 1");
  await settle(ana);
  assert.deepEqual(ana.column("body"), ["odd"]);
  await assert.rejects(sql("SELECT ship.drop_depends('at_home')"), { detail: /procedural/ });
});

test("what a procedural helper uses cannot be replaced behind its back", async (t) => {
  const helpers = `CREATE VIEW mine AS SELECT team FROM homes WHERE who = ship.user_id();
    CREATE FUNCTION is_open() RETURNS boolean RETURN true;
    CREATE FUNCTION at_home(int) RETURNS boolean SECURITY DEFINER LANGUAGE plpgsql AS 'BEGIN RETURN is_open() AND $1 IN (TABLE mine); END';
    SELECT ship.depends('at_home', '{homes}');`;
  const { sql, subscribe, settle } = await world(t, { schema: docsUnder("at_home(team)", helpers) });
  const ana = await subscribe("ana", ["all_docs"]);
  const steps = [
    ["CREATE OR REPLACE VIEW mine AS SELECT 1 AS team", ["odd"]],
    ["CREATE OR REPLACE FUNCTION is_open() RETURNS boolean RETURN false; UPDATE docs SET body = 'closed'", []],
  ];
  for (const [step, expected] of steps) {
    await sql(step);
    await settle(ana);
    assert.deepEqual(ana.column("body"), expected);
  }
  assertNeverSent(ana, "closed");
  for (const swap of ["DROP TABLE homes", "ALTER TABLE homes RENAME TO old_homes"]) {
    await assert.rejects(sql(swap), { detail: /declared to read public.homes/ });
  }
  await sql(
    "SELECT ship.depends('at_home', '{}'); DROP TABLE homes; CREATE TABLE homes (); SELECT ship.depends('at_home', '{homes}')",
  );
});

const BY_SETTING = "team = current_setting('app.team')::int";
const deriving = (value) => `CREATE FUNCTION derive() RETURNS void LANGUAGE plpgsql
  AS $$ BEGIN PERFORM set_config('app.team', ${value}, true); END $$;`;

test("a pre-request function derives settings from claims, and new claims get other rows", async (t) => {
  const schema = docsUnder(BY_SETTING, deriving("current_setting('request.jwt.claims')::jsonb ->> 'team'"));
  const { subscribe } = await world(t, { schema, env: { SHIP_PRE_REQUEST: "derive" } });
  let team = 1;
  const ana = await subscribe("ana", ["all_docs"], { token: () => tokenFor("ana", { team }) });
  assert.deepEqual(ana.column("body"), ["odd"]);
  team = 2;
  assert.deepEqual((await ana.connect()).column("body"), ["even"]);
});

test("a pre-request function that reads a table serves no stream until that is declared", async (t) => {
  const schema = docsUnder(BY_SETTING, deriving("(SELECT team::text FROM homes WHERE who = ship.user_id())"));
  const { sql, fanout, subscribe, settle } = await world(t, { schema, env: { SHIP_PRE_REQUEST: "derive" } });
  const refused = await fanout.request("POST", "/v1/stream", {
    token: tokenFor("ana"),
    body: { queries: [{ name: "all_docs" }] },
  });
  const [remedy] = refused.json.error.message.match(/ship\.depends\(.*\)/);

  await sql(`SELECT ${remedy}`);
  const ana = await subscribe("ana", ["all_docs"]);
  await sql("UPDATE homes SET team = 1; UPDATE docs SET body = 'moved away' WHERE team = 2");
  await settle(ana);
  assert.deepEqual(ana.column("body"), ["odd"]);
  assertNeverSent(ana, "moved away");
});
