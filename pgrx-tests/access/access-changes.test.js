// Access that changes while a client is away, or while the fanout is behind.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { CREWS, liveQueryOf } from "../fixtures/index.js";
import { assertNeverSent, tokenFor, world } from "../harness/index.js";

const join = (crew, user) => `INSERT INTO crew_members VALUES ('${crew}', '${user}');`;
const leave = (crew, user) => `DELETE FROM crew_members WHERE (crew_id, user_id) = ('${crew}', '${user}');`;
const FOREIGN_ROW = ["INSERT INTO items VALUES ('vault', 'quarry', 'Foreign')", "DELETE FROM items WHERE id = 'vault'"];

const WHILE_AWAY = {
  "a grant": [[join("south", "ana")], ["door", "gate", "roof"]],
  "a revocation": [[leave("north", "ana")], []],
  "a grant and its revocation in one commit": [[join("south", "ana") + leave("south", "ana")], ["door", "roof"]],
  "a revocation and its return in one commit": [[leave("north", "ana") + join("north", "ana")], ["door", "roof"]],
};
for (const [what, [commits, expected]] of Object.entries(WHILE_AWAY)) {
  test(`a client that was away during ${what} converges, and learns no foreign key`, async (t) => {
    const { sql, subscribe, settle } = await world(t, { schema: CREWS });
    const ana = await subscribe("ana", ["my_items"]);
    ana.leave();
    for (const commit of [...FOREIGN_ROW, ...commits]) await sql(commit);
    await settle(await ana.connect());
    assert.deepEqual(ana.column("id"), expected);
    assertNeverSent(ana, "vault", ...(expected.includes("gate") ? [] : ["gate"]));
  });
}

test("a forged cursor, or another user's cursor and tag, replays nothing foreign", async (t) => {
  const { sql, subscribe, subscriber, settle } = await world(t, { schema: CREWS });
  const cy = await subscribe("cy", ["my_items"]);
  const { cursor } = cy.replica;
  for (const commit of FOREIGN_ROW) await sql(commit);
  await settle(cy);

  for (const forged of [cursor, "0-0", "ffffffffffffffff-1", cursor.replace(/-.*/, "-1")]) {
    const ana = subscriber("ana", ["my_items"]);
    ana.replica.cursor = forged;
    ana.replica.scopes[0].tag = cy.replica.scopes[0].tag;
    await settle(await ana.connect());
    assertNeverSent(ana, "vault", "gate");
  }
});

const CLAIM = (name) => `(current_setting('request.jwt.claims')::jsonb ->> '${name}')`;
for (const [condition, start] of [
  [`team = ${CLAIM("team")}`, "hashes"],
  [`author = ${CLAIM("sub")} OR team = ${CLAIM("team")}`, "hashes"],
  [`author = ${CLAIM("sub")}`, "replay"],
]) {
  test(`an old cursor gives a new claim none of the past, under ${condition}`, async (t) => {
    const schema = `
      CREATE TABLE memos (id int PRIMARY KEY, author text, team text, body text);
      ALTER TABLE memos ENABLE ROW LEVEL SECURITY; GRANT SELECT ON memos TO ship_user;
      CREATE POLICY readers ON memos USING (${condition});
      SELECT ship.sync('memos'); ${liveQueryOf("memos", "my_memos")}`;
    const { sql, subscribe, settle } = await world(t, { schema });
    const early = await subscribe("ben", ["my_memos"]);
    await sql("INSERT INTO memos VALUES (1, 'ana', 'red', 'regretted')");
    await sql("UPDATE memos SET body = 'final'");
    const { cursor } = early.replica;

    const ana = await subscribe("ana", ["my_memos"], { token: () => tokenFor("ana", { team: "red" }) });
    ana.leave();
    ana.replica.cursor = cursor;
    await ana.connect();
    assert.deepEqual([ana.starts, ana.column("body")], [["load", start], ["final"]]);
    assert.equal(ana.bytes.includes("regretted"), start === "replay");
    await settle(early);
  });
}

/** A shared cache that keeps, by URL alone, every answer that HTTP lets it keep. */
async function cachingProxy(t, fanout) {
  const kept = new Map();
  const server = createServer(async (request, response) => {
    const { authorization } = request.headers;
    const answer =
      kept.get(request.url) ??
      (await fanout.request("GET", request.url, { headers: authorization && { authorization } }));
    if (!/private|no-store/.test(answer.headers.get("cache-control"))) kept.set(request.url, answer);
    response.writeHead(answer.status, { connection: "close" }).end(answer.text);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

test("through a caching proxy, one user's catch-up URL gives no data to another, or to nobody", async (t) => {
  const { sql, fanout, subscribe } = await world(t, { schema: CREWS });
  const { replica } = await subscribe("ana", ["my_items"]);
  const query = new URLSearchParams({ after: replica.cursor, queries: JSON.stringify(replica.resumeQueries()) });
  await sql("UPDATE items SET title = 'For north only' WHERE id = 'door'");
  const url = `${await cachingProxy(t, fanout)}/v1/deltas?${query}`;
  const get = async (user) => {
    const response = await fetch(url, { headers: user && { authorization: `Bearer ${tokenFor(user)}` } });
    return [response.status, (await response.text()).includes("north only")];
  };
  assert.deepEqual(
    [await get("ana"), await get("cy"), await get()],
    [
      [200, true],
      [410, false],
      [401, false],
    ],
  );
});

const DOCS = `
  CREATE TABLE docs (id text PRIMARY KEY, body text, team text);
  CREATE TABLE shares (doc text, who text, PRIMARY KEY (doc, who));
  CREATE TABLE seats (team text, who text, PRIMARY KEY (team, who));
  INSERT INTO docs VALUES ('memo', 'Salaries', 'red'), ('menu', 'Soup', 'red');
  INSERT INTO shares VALUES ('menu', 'ana');
  ALTER TABLE docs ENABLE ROW LEVEL SECURITY;
  GRANT SELECT ON docs, shares, seats TO ship_user;`;
const can = (body) => `CREATE OR REPLACE FUNCTION can(id text) RETURNS boolean STABLE SECURITY DEFINER ${body};`;
const SHARED = "EXISTS (SELECT FROM shares JOIN docs ON docs.id = doc WHERE doc = $1 AND who = ship.user_id())";
const HELPERS = {
  "a set": can(`RETURN ${SHARED}`),
  "an SQL function that is asked": can(`RETURN coalesce(${SHARED}, false)`),
  "a procedural function": `${can(`LANGUAGE plpgsql AS 'BEGIN RETURN ${SHARED}; END'`)} SELECT ship.depends('can', '{shares,docs}');`,
};
const docsUnder = (helper, condition = "can(id)") =>
  `${DOCS} ${helper} CREATE POLICY p ON docs USING (${condition}); SELECT ship.sync('docs'); ${liveQueryOf("docs", "all_docs")}`;

test("replicas follow ALTER POLICY, a replaced helper and REVOKE at their commits", async (t) => {
  const { sql, subscribe, settle } = await world(t, { schema: docsUnder(HELPERS["a set"]) });
  const ana = await subscribe("ana", ["all_docs"]);
  const steps = [
    ["ALTER POLICY p ON docs USING (NOT can(id))", ["memo"]],
    [`${can("RETURN true")} UPDATE docs SET body = 'After the helper'`, []],
    ["UPDATE docs SET body = 'Open again'; ALTER POLICY p ON docs USING (true)", ["memo", "menu"]],
  ];
  for (const [step, expected] of steps) {
    await sql(step);
    await settle(ana);
    assert.deepEqual(ana.column("id"), expected);
  }
  await sql("REVOKE SELECT ON docs FROM ship_user; UPDATE docs SET body = 'After the revocation'");
  await assert.rejects(
    ana.until(() => false),
    /permission denied for live query "all_docs"/,
  );
  assertNeverSent(ana, "After the");
});

test("a role that loses a membership loses its policy's rows, though no event tells of it", async (t) => {
  const schema = `${docsUnder("", "false")} CREATE ROLE readers; GRANT readers TO ship_user; CREATE POLICY q ON docs TO readers USING (true);`;
  const { sql, subscribe, settle } = await world(t, { schema, settings: {} });
  const ana = await subscribe("ana", ["all_docs"]);
  assert.equal(ana.rows().length, 2);
  await sql("REVOKE readers FROM ship_user");
  await settle(ana);
  assert.deepEqual(ana.rows(), []);
});

const TEAM_POLICIES = {
  "a set": "team IN (SELECT team FROM seats WHERE who = ship.user_id())",
  "an ask": "(SELECT count(*) > 0 FROM seats WHERE seats.team = docs.team AND who = ship.user_id())",
};
for (const [form, condition] of Object.entries(TEAM_POLICIES)) {
  test(`a newcomer gets neither a row deleted just before, nor its key (${form})`, async (t) => {
    const { sql, fanout, subscribe, settle } = await world(t, { schema: docsUnder("", condition) });
    const ben = await subscribe("ben", ["all_docs"]);
    fanout.freeze();
    await sql("DELETE FROM docs WHERE id = 'memo'");
    await sql("INSERT INTO seats VALUES ('red', 'ben')");
    fanout.thaw();
    await settle(ben);
    assert.deepEqual(ben.column("id"), ["menu"]);
    assertNeverSent(ben, "memo", "Salaries");
  });
}

for (const [form, helper] of Object.entries(HELPERS)) {
  test(`under can(id), a removal arrives and a scrubbed row's old image never does (${form})`, async (t) => {
    const { sql, fanout, subscribe, settle } = await world(t, { schema: docsUnder(helper) });
    const ana = await subscribe("ana", ["all_docs"]);
    assert.deepEqual(ana.column("id"), ["menu"]);
    fanout.freeze();
    await sql("DELETE FROM docs WHERE id = 'menu'");
    await sql("UPDATE docs SET body = 'Salaries, revised'");
    await sql("UPDATE docs SET body = 'Scrubbed'");
    await sql("INSERT INTO shares VALUES ('memo', 'ana')");
    fanout.thaw();
    await settle(ana);
    assert.deepEqual(ana.column("body"), ["Scrubbed"]);
    assertNeverSent(ana, "Salaries");
  });
}

test("a stream advances while its access changes faster than it can join", async (t) => {
  const schema = `${CREWS} INSERT INTO items SELECT n, 'harbor', 'Filler' FROM generate_series(1, 20000) n;`;
  const { session, subscribe, settle } = await world(t, { schema });
  const ana = await subscribe("ana", ["my_items", "my_projects"]);
  const writer = await session();
  let [frames, written] = [0, 0];
  ana.on("commit", () => frames++);
  while (frames < 5 && written < 20_000) await writer.sql("INSERT INTO projects VALUES ($1, 'north')", [written++]);
  assert.ok(frames >= 5, `${frames} frames during ${written} commits`);
  await settle(ana);
});

test("crewmates' profiles backfill when someone else joins, and when an empty query gains access", async (t) => {
  const schema = `${CREWS}
    CREATE TABLE profiles (id text PRIMARY KEY);
    INSERT INTO profiles VALUES ('ana'), ('ben'), ('cy'), ('dee');
    ALTER TABLE profiles ENABLE ROW LEVEL SECURITY;
    GRANT SELECT ON profiles TO ship_user;
    CREATE POLICY crewmates ON profiles USING (id IN (SELECT user_id FROM crew_members));
    SELECT ship.sync('profiles'); ${liveQueryOf("profiles", "crewmates")}`;
  const { sql, subscribe, settle } = await world(t, { schema });
  const [ana, dee] = await Promise.all(["ana", "dee"].map((user) => subscribe(user, ["crewmates"])));
  assert.deepEqual([ana.column("id"), dee.column("id")], [["ana", "ben"], []]);
  await sql(join("north", "dee"));
  await settle(ana, dee);
  for (const subscriber of [ana, dee]) assert.deepEqual(subscriber.column("id"), ["ana", "ben", "dee"]);
  assertNeverSent(ana, '"cy"');
});

for (const [strategy, rest] of [
  ["rows", ""],
  ["window", "ORDER BY id LIMIT 5"],
  ["refresh", "OFFSET 0"],
]) {
  test(`old rows are never read under the policy of a migration that scrubs them, for ${strategy}`, async (t) => {
    const schema = `
      CREATE TABLE memos (id int PRIMARY KEY, is_public boolean NOT NULL, body text);
      INSERT INTO memos VALUES (1, false, 'secret');
      ALTER TABLE memos ENABLE ROW LEVEL SECURITY; GRANT SELECT ON memos TO ship_user;
      CREATE POLICY readers ON memos USING (is_public);
      CREATE FUNCTION all_memos() RETURNS SETOF memos STABLE BEGIN ATOMIC SELECT * FROM memos ${rest}; END;
      SELECT ship.sync('memos'), ship.live('all_memos', strategy => '${strategy}');`;
    const { session, database, subscribe, settle } = await world(t, { schema });
    const migration = await session();
    await migration.sql("BEGIN; UPDATE memos SET body = 'scrubbed'; ALTER POLICY readers ON memos USING (true)");
    const joining = subscribe("ana", ["all_memos"]);
    await database.reaches("SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND relation = 'memos'::regclass)");
    await migration.sql("COMMIT");
    const ana = await joining;
    await ana.until(() => ana.column("body").length > 0);
    await settle(ana);
    assert.deepEqual(ana.column("body"), ["scrubbed"]);
    assertNeverSent(ana, "secret");
  });
}
