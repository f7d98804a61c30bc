// Any read-only function as a live query: what it gives, which commits run it again, and what is refused.
import assert from "node:assert/strict";
import { test } from "node:test";
import { assertEffect, HELPDESK, live } from "../fixtures/helpdesk.js";
import { assertNeverSent, orderedOracle, poll, world } from "../harness/index.js";

const NORTH = { team: "north" };
const REFRESH = "strategy => 'refresh'";

/** Each takes a team, and has a total order. */
const FORMS = {
  joined: [
    "TABLE (id int, agent text, label text)",
    `SELECT t.id, a.name, label FROM tickets t LEFT JOIN agents a ON a.id = t.agent_id
     JOIN priorities ON level = priority WHERE t.team_id = team ORDER BY t.id`,
  ],
  by_title: ["SETOF tickets", "SELECT t FROM tickets t WHERE team_id = team ORDER BY title"],
  searched: [
    "SETOF tickets",
    "SELECT * FROM tickets WHERE team_id = team AND to_tsvector(title) @@ websearch_to_tsquery('printer') ORDER BY id",
  ],
  skipped: ["SETOF text", "SELECT title FROM tickets WHERE team_id = team ORDER BY id OFFSET 1 LIMIT 2"],
  ranked: [
    "TABLE (id int, place int)",
    "SELECT id, rank() OVER (ORDER BY priority DESC) FROM tickets WHERE team_id = team ORDER BY id",
  ],
  nested: [
    "TABLE (id int, depth int)",
    `WITH RECURSIVE tree AS (
       SELECT id, 0 AS depth FROM tickets WHERE team_id = team AND parent_id IS NULL
       UNION ALL SELECT t.id, depth + 1 FROM tickets t JOIN tree ON t.parent_id = tree.id)
     SELECT * FROM tree ORDER BY id`,
  ],
  united: [
    "TABLE (name text)",
    "SELECT status FROM tickets WHERE team_id = team UNION ALL SELECT name FROM agents WHERE team_id = team ORDER BY 1",
  ],
  statuses: ["SETOF text", "SELECT DISTINCT status FROM tickets WHERE team_id = team ORDER BY 1"],
  viewed: ["TABLE (id int, replies bigint)", "SELECT id, replies FROM threads WHERE team_id = team ORDER BY id"],
  called: ["TABLE (id int, size bigint)", "SELECT id, size_of(id) FROM of_team(team) ORDER BY id"],
  newest: ["tickets", "SELECT t FROM tickets t WHERE team_id = team ORDER BY lower(title) DESC"],
  digest: [
    "text",
    "SELECT string_agg(body, ', ' ORDER BY r.id) FROM replies r JOIN tickets t ON t.id = ticket_id WHERE team_id = team",
  ],
};
const HELPERS = `
  CREATE VIEW threads WITH (security_invoker) AS
    SELECT t.id, team_id, count(r.id) AS replies FROM tickets t LEFT JOIN replies r ON ticket_id = t.id GROUP BY t.id;
  GRANT SELECT ON threads TO ship_user;
  CREATE FUNCTION of_team(team text) RETURNS SETOF tickets STABLE LANGUAGE sql AS 'SELECT * FROM tickets WHERE team_id = team';
  CREATE FUNCTION size_of(ticket int) RETURNS bigint STABLE RETURN (SELECT count(*) FROM replies WHERE ticket_id = ticket);`;
const form = (name) => live(`${name}(team text)`, ...FORMS[name]);
const PROCEDURAL = `
  CREATE FUNCTION procedural(team text) RETURNS TABLE (n bigint) STABLE LANGUAGE plpgsql AS
    'BEGIN RETURN QUERY SELECT count(*) FROM tickets WHERE team_id = team; END';`;

test("every form of SQL gives what Postgres gives, in its order, through a run of writes", async (t) => {
  const schema = `${HELPDESK} ${HELPERS} ${Object.keys(FORMS).map(form).join("")} ${PROCEDURAL}
    SELECT ship.depends('procedural', '{tickets}'), ship.live('procedural');`;
  const { sql, subscribe, settle, database } = await world(t, { schema });
  assert.deepEqual(await sql("SELECT DISTINCT strategy FROM ship.queries"), [{ strategy: "refresh" }]);
  const queries = [...Object.keys(FORMS), "procedural"].map((name) => ({ name, args: NORTH }));
  const ana = await subscribe("ana", queries);
  const titles = (await ana.current("by_title")).map((row) => row.title);
  assert.deepEqual(titles, ["Étude player skips", "printer jams", "Zoom drops calls"]);

  for (const write of [
    "INSERT INTO tickets (id, team_id, title, parent_id) VALUES (5, 'north', 'a new printer', 3)",
    "UPDATE priorities SET label = 'Urgent' WHERE level = 2",
    "UPDATE agents SET name = 'Ida B.' WHERE id = 'ida'; INSERT INTO replies VALUES (5, 5, 'On its way')",
    "UPDATE tickets SET title = 'Armchair squeaks', status = 'stuck', priority = 2 WHERE id = 3",
    "DELETE FROM replies WHERE id = 1; UPDATE tickets SET agent_id = NULL WHERE id = 1",
  ]) {
    await sql(write);
    await settle(ana);
    for (const query of queries) {
      assert.deepEqual(ana.scope(query.name).ordered(), await orderedOracle(database, "ana", query), query.name);
    }
  }
  assertNeverSent(ana, "Southern", "Kit");
});

test("a commit that the conditions, the columns or the user's access rule out causes no rerun", async (t) => {
  const schema = `${HELPDESK} ${HELPERS} ${form("viewed")}
    ${live(
      "thread(ticket int, wanted text DEFAULT NULL)",
      "TABLE (title text, body text)",
      `SELECT title, body FROM tickets t LEFT JOIN replies ON ticket_id = t.id
       WHERE t.id = ticket AND (wanted IS NULL OR status = wanted)`,
    )}
    ${live("found(word text)", "SETOF text", "SELECT title FROM tickets WHERE title ILIKE '%' || word || '%'")}
    ${live("through(team text)", "SETOF text", "SELECT upper(title) FROM of_team(team)")}`;
  const made = await world(t, { schema });
  const south = "UPDATE tickets SET title = title || '!' WHERE id = 4";

  const thread = await made.subscribe("bo", [{ name: "thread", args: { ticket: 1, wanted: "open" } }]);
  await assertEffect(made, thread, "nothing", "INSERT INTO replies VALUES (5, 2, 'Elsewhere')");
  await assertEffect(made, thread, "nothing", "UPDATE tickets SET views = 1 WHERE id = 1");
  await assertEffect(made, thread, "rerun", "INSERT INTO replies VALUES (6, 1, 'Here')");
  await assertEffect(made, thread, "rerun", "UPDATE tickets SET status = 'done' WHERE id = 1");
  await assertEffect(made, thread, "nothing", "UPDATE tickets SET title = 'printer fixed' WHERE id = 1");

  const found = await made.subscribe("ana", [{ name: "found", args: { word: "printer" } }]);
  await assertEffect(made, found, "nothing", south);
  await assertEffect(made, found, "rerun", "UPDATE tickets SET title = 'printer again' WHERE id = 3");

  const queries = ["viewed", "through"].map((name) => ({ name, args: NORTH }));
  const inside = await made.subscribe("bo", queries);
  await assertEffect(made, inside, "nothing", south);
  await assertEffect(made, inside, "rerun", "INSERT INTO tickets VALUES (6, 'north', 'Sixth')");
});

test("a condition narrows nothing where an outer join, a limit or a window lets other rows count", async (t) => {
  const traps = {
    unanswered:
      "SELECT t.id FROM tickets t LEFT JOIN replies r ON ticket_id = t.id WHERE r.id IS NULL ORDER BY 1 + t.id",
    kept: "SELECT t.id + 0 FROM tickets t LEFT JOIN agents a ON a.id = agent_id AND t.status = 'done'",
    first: "SELECT id FROM (SELECT id, status FROM tickets ORDER BY id LIMIT 2) top WHERE status = 'open'",
    placed:
      "SELECT n::int FROM (SELECT status, row_number() OVER (ORDER BY id) n FROM tickets) t WHERE status = 'open'",
    rolled: `SELECT n::int FROM (SELECT agent_id, count(*) n FROM tickets GROUP BY ROLLUP (agent_id)) t
             WHERE agent_id IS NULL`,
    both: "SELECT coalesce(t.id, 0) FROM tickets t FULL JOIN priorities p ON level = priority AND status = 'done'",
    deep: "SELECT * FROM ancestors(3)",
  };
  const schema = `${HELPDESK}
    SET check_function_bodies = off;
    CREATE FUNCTION ancestors(ticket int) RETURNS SETOF int STABLE LANGUAGE sql AS
      'SELECT priority FROM tickets WHERE id = ticket UNION ALL SELECT ancestors(parent_id) FROM tickets WHERE id = ticket';
    ${Object.entries(traps)
      .map(([name, body]) => live(`trap_${name}()`, "TABLE (n int)", body))
      .join("")}`;
  const { sql, subscribe, settle } = await world(t, { schema });
  const names = Object.keys(traps).map((name) => `trap_${name}`);
  const ana = await subscribe("ana", names);
  for (const write of [
    "INSERT INTO replies VALUES (5, 3, 'Answered')",
    "INSERT INTO tickets VALUES (0, 'north', 'Before all', 'done', 1, 'jo')",
    "INSERT INTO tickets VALUES (7, 'north', 'After all', 'open')",
    "UPDATE tickets SET priority = 2 WHERE id = 1",
  ]) {
    await settle(ana);
    await sql(write);
  }
  await settle(ana);
});

test("an output that has the name of another column does not take that column's place in the order", async (t) => {
  const schema = `${HELPDESK}
    ${live("first()", "TABLE (n int)", "SELECT -t.id AS id FROM tickets t ORDER BY t.id LIMIT 1")}`;
  const { subscribe } = await world(t, { schema });
  assert.deepEqual(await (await subscribe("ana", ["first"])).current("first"), [{ n: -1 }]);
});

test("a row that is compared with the clock comes at its instant, and another use of it needs a timer", async (t) => {
  const schema = `${HELPDESK}
    ${live("late(team text)", "SETOF text", "SELECT upper(title) FROM tickets WHERE team_id = team AND due < now()")}
    ${live(
      "aged(grace interval)",
      "bigint",
      "WITH all_ AS (SELECT due FROM tickets WHERE isfinite(due)) SELECT count(*) FILTER (WHERE now() - due > grace) FROM all_",
    )}
    ${live("today()", "SETOF int", "SELECT id + 0 FROM tickets WHERE due::date = current_date")}
    ${live("instant()", "TABLE (at timestamptz)", "SELECT now()", "every => '1 second'")}`;
  const { sql, subscribe } = await world(t, { schema });
  const queries = [{ name: "late", args: NORTH }, { name: "aged", args: { grace: "PT0.5S" } }, "today", "instant"];
  const ana = await subscribe("ana", queries);
  const [{ at }] = await ana.current("instant");
  assert.deepEqual(await ana.current("late"), []);
  await sql("UPDATE tickets SET due = now() + interval '1.5 seconds' WHERE id = 1");
  await sql("UPDATE tickets SET due = 'infinity' WHERE id = 2");
  await ana.until(() => ana.rows("late").length === 1 && ana.rows("aged")[0].aged === "1");
  await ana.until(() => ana.rows("instant")[0].at > at);
  assert.deepEqual(ana.errors, []);
});

test("trashed rows are left out of each table that the query names, unless it tests that column", async (t) => {
  const counted = (from) => `SELECT count(r.id) + 0, count(DISTINCT t.id) FROM ${from}`;
  const bodies = {
    plain: counted("tickets t LEFT JOIN replies r ON ticket_id = t.id"),
    using: counted("tickets t FULL JOIN replies r USING (id)"),
    named: counted("tickets t JOIN replies r ON ticket_id = t.id WHERE r.deleted_at IS NOT NULL"),
    above: counted("tickets t JOIN (SELECT * FROM replies) r ON ticket_id = t.id WHERE r.deleted_at IS NOT NULL"),
  };
  const schema = `${HELPDESK}
    ALTER TABLE replies ADD deleted_at timestamptz;
    SELECT ship.sync('replies', soft_delete => 'deleted_at');
    ${Object.entries(bodies)
      .map(([name, body]) => live(`with_${name}()`, "TABLE (replies bigint, tickets bigint)", body))
      .join("")}
    ${live("shown()", "SETOF replies", "SELECT * FROM replies ORDER BY body LIMIT 2")}`;
  const { sql, subscribe } = await world(t, { schema });
  const names = Object.keys(bodies).map((name) => `with_${name}`);
  const ana = await subscribe("ana", [...names, "shown"]);
  await sql("UPDATE replies SET deleted_at = now() WHERE ticket_id = 1");
  const counts = () => names.map((name) => Object.values(ana.rows(name)[0] ?? {}).join("/")).join(" ");
  await ana.until(() => counts() === "1/3 1/3 2/1 2/1" && ana.column("id", "shown").join() === "3");
});

test("a table's rows give only the columns that sync, and are named by their key", async (t) => {
  const schema = `${HELPDESK}
    ${live("twice()", "SETOF agents", "SELECT a FROM agents a, generate_series(1, 2) WHERE id = 'ida'")}
    ${live("starred()", "SETOF agents", "SELECT * FROM agents ORDER BY name")}
    ALTER TABLE agents ADD salary text NOT NULL DEFAULT 'A secret sum';
    REVOKE SELECT ON agents FROM ship_user;
    GRANT SELECT (id, team_id, name) ON agents TO ship_user;
    SELECT ship.sync('agents', columns => '{id, team_id, name}');`;
  const { subscribe } = await world(t, { schema });
  const ana = await subscribe("ana", ["twice", "starred"]);
  assert.deepEqual((await ana.current("starred"))[1], { id: "jo", team_id: "north", name: "Jo" });
  await ana.current("twice");
  const ids = ana
    .scope("twice")
    .held()
    .map((row) => row[3]);
  assert.deepEqual(ids.sort(), ['["ida"]', '["ida"]#1']);
  assertNeverSent(ana, "secret");
});

test("includes follow a table's rows, and a result's column that is a foreign key", async (t) => {
  const schema = `${HELPDESK}
    CREATE FUNCTION last_reply(ticket tickets) RETURNS SETOF replies STABLE
      BEGIN ATOMIC SELECT r FROM replies r WHERE ticket_id = ticket.id ORDER BY id DESC LIMIT 1; END;
    ${live("titled(team text)", ...FORMS.by_title, "include => '{agent_id, last_reply}'")}
    ${live(
      "load()",
      "TABLE (agent text, titles text)",
      "SELECT agent_id, string_agg(title, '') FROM tickets GROUP BY agent_id",
      "include => '{agent}'",
    )}`;
  const { sql, subscribe } = await world(t, { schema });
  const paths = [undefined, "agent_id", "last_reply"].map((include) => ({ name: "titled", args: NORTH, include }));
  const ana = await subscribe("ana", [...paths, "load", { name: "load", include: "agent" }]);
  const held = () => [1, 2, 4].map((at) => ana.replica.scopes[at].rows().map((row) => row.name ?? row.id)).join(" ");
  await ana.until(() => held() === "Ida 2,3 Ida");
  await sql("UPDATE tickets SET agent_id = 'jo' WHERE id = 3");
  await ana.until(() => held() === "Ida,Jo 2,3 Ida,Jo");
  await sql("UPDATE agents SET name = 'Joan' WHERE id = 'jo'; INSERT INTO replies VALUES (9, 1, 'Latest')");
  await ana.until(() => held() === "Ida,Joan 3,9 Ida,Joan");
});

test("what cannot be made right is refused, with the cause and the remedy", async (t) => {
  const schema = `${HELPDESK} ${PROCEDURAL}
    CREATE VIEW every_ticket AS TABLE tickets;
    CREATE MATERIALIZED VIEW stored AS SELECT id FROM tickets;
    CREATE FUNCTION peek() RETURNS bigint STABLE SECURITY DEFINER RETURN (SELECT count(*) FROM tickets);
    CREATE FUNCTION stamp() RETURNS text STABLE LANGUAGE plpgsql AS 'BEGIN RETURN now()::text; END';
    CREATE FUNCTION bump() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN 1; END';
    SELECT ship.depends('stamp', '{}');`;
  const { sql } = await world(t, { schema, fanout: false });
  const refuses = (statement, cause) =>
    assert.rejects(sql(statement), (error) => {
      assert.match(`${error.message} ${error.detail} ${error.hint}`, cause);
      return true;
    });
  const lifted = [
    ["SELECT (now() - due)::text FROM tickets", /reads the clock.*every =>/s, "every => '1 minute'"],
    ["SELECT age(due)::text FROM tickets", /reads the clock/, "every => '1 minute'"],
    ["SELECT stamp()", /calls stamp\(\).*reads the clock/s, "every => '1 minute'"],
    ["SELECT id::text FROM stored", /"stored" is not an ordinary table.*every =>/s, "every => '1 minute'"],
    ["SELECT n::text FROM procedural('north')", /cannot see what.*ship\.depends.*tickets/s, "every => '1 minute'"],
    ["SELECT pg_postmaster_start_time()::text", /pg_postmaster_start_time/, "every => '1 minute'"],
    ["SELECT upper(title) FROM every_ticket", /view "every_ticket".*past row security/s, "security_definer => true"],
    ["SELECT peek()::text", /calls peek\(\).*past row security/s, "security_definer => true"],
  ];
  for (const [index, [body, cause, option]] of lifted.entries()) {
    await refuses(live(`f${index}()`, "SETOF text", body), cause);
    await sql(live(`f${index}()`, "SETOF text", body, option));
  }
  await refuses("SELECT ship.live('peek')", /SECURITY DEFINER/);
  for (const [body, cause] of [
    ["SELECT id FROM tickets ORDER BY random()", /random\(\), which is VOLATILE/],
    ["SELECT bump()", /bump\(\), which is VOLATILE.*mark it STABLE/s],
    ["WITH gone AS (DELETE FROM replies RETURNING id) SELECT id FROM gone", /writes or locks/],
    ["SELECT id + 1 FROM tickets FOR UPDATE", /writes or locks/],
    ["SELECT id + 1 FROM tickets TABLESAMPLE bernoulli (50)", /samples a table/],
  ]) {
    await refuses(live("g()", "SETOF int", body, "every => '1 minute'"), cause);
  }
  await refuses(live("g()", "TABLE (n int)", "SELECT id + 1 FROM tickets", "include => '{n}'"), /foreign key/);
});

test("a result that is too large is refused before its end, and an error holds no stored value", async (t) => {
  const schema = `${HELPDESK}
    ${live("endless()", "SETOF text", "SELECT repeat('x', 1000) || generate_series(1, 2000000000)")}
    ${live("numbers()", "SETOF int", "SELECT title::int FROM tickets")}`;
  const { subscriber } = await world(t, { schema });
  for (const [name, cause] of [
    ["endless", /over the limit/],
    ["numbers", /not valid for its type/],
  ]) {
    const ana = subscriber("ana", [name]);
    ana.open();
    await poll(() => cause.test(ana.bytes), `the refusal of ${name}`);
    assertNeverSent(ana, "printer", "xxx");
  }
});

test("a migration of a view, a function or a table that does not sync reaches the result", async (t) => {
  const schema = `${HELPDESK} ${HELPERS} ${form("viewed")} ${form("called")}
    ${live("labels()", "SETOF text", "SELECT label FROM priorities", REFRESH)}`;
  const { sql, subscribe, settle } = await world(t, { schema });
  const ana = await subscribe("ana", [{ name: "viewed", args: NORTH }, { name: "called", args: NORTH }, "labels"]);
  for (const statement of [
    "CREATE OR REPLACE FUNCTION size_of(ticket int) RETURNS bigint STABLE RETURN (SELECT count(*) FROM teams)",
    "INSERT INTO teams VALUES ('west', 'West'); INSERT INTO members VALUES ('west', 'ana')",
    "CREATE OR REPLACE VIEW threads WITH (security_invoker) AS SELECT id, team_id, views::bigint AS replies FROM tickets",
    "UPDATE tickets SET views = 7",
    "ALTER TABLE priorities ENABLE ROW LEVEL SECURITY; CREATE POLICY high ON priorities USING (level > 1)",
    "INSERT INTO priorities VALUES (3, 'Dire')",
  ]) {
    await settle(ana);
    await sql(statement);
  }
  await settle(ana);
});
