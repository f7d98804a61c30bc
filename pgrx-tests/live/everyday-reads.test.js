// What each compiled shape sends, against what Postgres returns for the function itself.
import assert from "node:assert/strict";
import { test } from "node:test";
import { define, FROM_TICKETS, HELPDESK, READS, TICKETS } from "../fixtures/everyday.js";
import { tokenFor, world } from "../harness/index.js";
import { oracle, sorted } from "../harness/oracle.js";

const live = (name, params, returns, body, options = "") =>
  `${define(name, params, returns, body)} SELECT ship.live('${name}' ${options});`;
const MARK = "a write that marks the end of the stream";
const WRITES = [
  "UPDATE tickets SET status = 'new', assignee = 'ana', priority = 4, subject = 'Logout' WHERE id IN (4, 9, 58)",
  "INSERT INTO tags VALUES (1, 'vip'), (2, 'bug'); DELETE FROM tags WHERE ticket_id IN (5, 9, 24)",
  "UPDATE customers SET plan = CASE plan WHEN 'pro' THEN 'free' ELSE 'pro' END, name = reverse(name)",
  "DELETE FROM messages WHERE ticket_id = 2; INSERT INTO messages VALUES (500, 40, 'ben', 900)",
  "DELETE FROM tickets WHERE id > 44 OR id = 1",
  "INSERT INTO agents VALUES (2, 'ana')",
];

/** A window has spare rows. Those that it holds must be the first so many, and enough for its limit. */
async function assertWindow(database, subscriber, scope, limit) {
  const [held, { name, args }] = [scope.rows(), scope.query];
  const first = (n) => oracle(database, subscriber.user, { name, args: { ...args, n } });
  assert.deepEqual(held, await first(Math.max(held.length, limit)), name);
}

test("each everyday read follows writes to every table that it reads", async (t) => {
  const schema = Object.entries(READS).map(([name, [, ...parts]]) => live(name, ...parts.slice(0, 3)));
  const { database, sql, subscribe } = await world(t, { schema: HELPDESK + schema.join("") });
  const ana = await subscribe("ana", Object.keys(READS));
  for (const write of ["SELECT", ...WRITES]) {
    await sql(write);
    await ana.mutate(MARK);
    for (const [name, [strategy, params]] of Object.entries(READS)) {
      if (strategy === "refresh") await ana.current(name);
      const [held, expected] = [ana.rows(name), await oracle(database, "ana", { name })];
      assert.ok(expected.length > 0, name);
      if (params.includes("n int")) await assertWindow(database, ana, ana.scope(name), 5);
      else if (name === "oldest") assert.deepEqual(held.toSorted((a, b) => a.id - b.id).slice(0, 1), expected);
      else assert.deepEqual(shown(name, held, Object.keys(expected[0])), expected, `${name} after ${write}`);
    }
  }
});

/** The rows as a client shows them: it renames a list of columns, and leaves out the totals that only it needs. */
function shown(name, rows, fields) {
  const values = (row) => (name === "subjects" ? [row.id, row.subject] : Object.values(row));
  return sorted(rows.map((row) => Object.fromEntries(fields.map((field, at) => [field, values(row)[at]]))));
}

test("negations, nested relations and comparisons of rows give Postgres's rows", async (t) => {
  const tagged = (name) => `EXISTS (SELECT FROM tags g WHERE g.ticket_id = t.id AND g.name = '${name}')`;
  const conditions = [
    `NOT (priority > 2 OR ${tagged("bug")})`,
    `NOT (priority > 2 AND NOT ${tagged("vip")})`,
    `${tagged("bug")} OR customer_id IN (SELECT id FROM customers WHERE plan = 'pro')`,
    "NOT EXISTS (SELECT FROM customers c WHERE c.id = t.customer_id AND c.plan <> 'pro')",
    `customer_id IN (SELECT customer_id FROM tickets t WHERE priority = 4 AND ${tagged("vip")} AND NOT ${tagged("bug")})`,
    "EXISTS (SELECT FROM messages m JOIN tags USING (ticket_id) WHERE m.ticket_id = t.id AND m.author = ship.user_id())",
    "(priority, customer_id, id) <= (3, 2, 30)",
    "NOT ((status, priority) > ('open', 2))",
  ];
  const schema = conditions.map((it, n) =>
    live(`q${n}`, "", TICKETS, `${FROM_TICKETS} WHERE ${it}`, ", strategy => 'rows'"),
  );
  const { sql, subscribe, settle } = await world(t, { schema: HELPDESK + schema.join("") });
  const ana = await subscribe(
    "ana",
    conditions.map((_, n) => `q${n}`),
  );
  for (const write of ["SELECT", ...WRITES]) {
    await sql(write);
    await settle(ana);
  }
});

test("a window refills in its own order, past nulls and ties and in mixed directions", async (t) => {
  const orders = [
    "priority, id",
    "priority DESC, id",
    "priority NULLS FIRST, customer_id DESC NULLS LAST, id DESC",
    'assignee COLLATE "C" DESC, status DESC, customer_id, id',
    'assignee COLLATE "C" NULLS FIRST, due_at DESC, id',
  ];
  const schema = orders.map((it, n) =>
    live(`q${n}`, "n int", TICKETS, `${FROM_TICKETS} ORDER BY ${it} LIMIT n`, ", strategy => 'window'"),
  );
  const { database, sql, subscribe } = await world(t, { schema: HELPDESK + schema.join("") });
  for (const name of orders.map((_, n) => `q${n}`)) {
    const ana = await subscribe("ana", [{ name, args: { n: 2 } }]);
    while (ana.rows().length > 0) {
      await assertWindow(database, ana, ana.scope(), 2);
      const head = await oracle(database, "ana", { name, args: { n: 4 } });
      await sql("UPDATE tickets SET org_id = 2 WHERE id = ANY ($1)", [head.map(({ id }) => id)]);
      await ana.mutate(MARK);
    }
    await assertWindow(database, ana, ana.scope(), 2);
    ana.leave();
    await sql("UPDATE tickets SET org_id = 1");
  }
});

test("ties sort by a text key's code points, and each parent has its own first rows", async (t) => {
  const schema = `${HELPDESK}
    ALTER TABLE tags ALTER name TYPE text COLLATE "en-x-icu";
    INSERT INTO tags SELECT ticket, letter FROM unnest('{1,2}'::int[]) ticket, string_to_table('a B c D e F g H i J', ' ') letter;
    ${define("first_tags", "ticket tickets, n int", "SETOF tags", "SELECT * FROM tags WHERE ticket_id = ticket.id LIMIT n")}
    ${live("q", "n int", TICKETS, `${FROM_TICKETS} WHERE id < 3`, ", include => '{first_tags}'")}`;
  const { sql, subscribe } = await world(t, { schema });
  const ana = await subscribe("ana", [{ name: "q", args: { n: 1 }, include: "first_tags" }]);
  const tagsOf = (ticket) => ana.rows().flatMap(({ ticket_id, name }) => (ticket_id === ticket ? name : []));
  assert.deepEqual([tagsOf(1).join(""), tagsOf(2).join("")], ["BDF", "BDF"]);
  await sql("DELETE FROM tags WHERE ticket_id = 1 AND name IN ('B', 'D', 'F')");
  await ana.mutate(MARK);
  assert.deepEqual([tagsOf(1).join(""), tagsOf(2).join("")], ["HJa", "BDF"]);
});

test("a list of columns sends no other, a null limit is none, and a negative one is refused", async (t) => {
  const schema = `${HELPDESK}
    ${live("titles", "", "SETOF text", "SELECT subject FROM tickets")}
    ${live("first_titles", "n int = NULL", "SETOF text", "SELECT subject FROM tickets ORDER BY priority LIMIT n")}`;
  const { sql, subscribe, fanout } = await world(t, { schema });
  const ana = await subscribe("ana", ["titles", "first_titles"]);
  await sql("UPDATE tickets SET body = 'the body, edited', subject = 'Edited' WHERE id = 1");
  await ana.mutate(MARK);
  assert.deepEqual(ana.column("subject", "first_titles"), ana.column("subject", "titles"));
  assert.deepEqual([ana.rows("titles").length, ana.column("subject")[0]], [45, "Edited"]);
  assert.doesNotMatch(ana.bytes, /the body/);

  const body = { queries: [{ name: "first_titles", args: { n: -1 } }] };
  const { json } = await fanout.request("POST", "/v1/stream", { token: tokenFor("ana"), body });
  assert.match(json.error.message, /LIMIT must not be negative/);
});

test("a relation stays right when no lookup can find its rows: with no index, or with too many", async (t) => {
  const schema = `${HELPDESK}
    INSERT INTO messages SELECT n, 30, 'cy', 0 FROM generate_series(1000, 7000) n;
    ${live("unindexed", "", TICKETS, `${FROM_TICKETS} WHERE priority IN (SELECT minutes FROM messages)`)}
    ${live("crowded", "", TICKETS, `${FROM_TICKETS} WHERE id IN (SELECT ticket_id FROM messages WHERE minutes >= 0)`)}`;
  const { sql, subscribe, settle } = await world(t, { schema });
  const ana = await subscribe("ana", ["unindexed", "crowded"]);
  for (const write of [
    "DELETE FROM messages WHERE minutes = 3 OR id = 1000",
    "UPDATE messages SET minutes = 3 WHERE id = 1001",
    "UPDATE tickets SET priority = 900 WHERE id = 30",
    "UPDATE messages SET minutes = -1 WHERE ticket_id = 30",
  ]) {
    await sql(write);
    await settle(ana);
  }
});

test("a window that is too large is refused before Postgres has read it all", async (t) => {
  // Reading the last row would give another error.
  const schema = `
    CREATE TABLE pages (id int PRIMARY KEY, body text);
    INSERT INTO pages SELECT n, repeat('x', CASE n WHEN 400 THEN 5e6::int ELSE 1e5::int END) FROM generate_series(1, 400) n;
    SELECT ship.sync('pages', public => true);
    ${live("first_pages", "start int, n int", "SETOF pages", "SELECT * FROM pages WHERE id >= start ORDER BY id LIMIT n")}`;
  const { fanout } = await world(t, { schema, env: { SHIP_MEMORY_BYTES: String(64 << 20) } });
  const refusal = async (start) => {
    const body = { queries: [{ name: "first_pages", args: { start, n: 2 ** 31 - 1 } }] };
    return (await fanout.request("POST", "/v1/stream", { token: tokenFor("ana"), body })).json.error.message;
  };
  assert.match(await refusal(400), /a row of "first_pages" is over the limit/);
  assert.match(await refusal(1), /the rows of one stream's queries may take up to 16 MB/);
});

test("an open stream follows a migration that changes its query's strategy", async (t) => {
  const schema = `${HELPDESK} CREATE UNIQUE INDEX one_each ON messages (minutes);
    ${live("q", "", TICKETS, `${FROM_TICKETS} JOIN messages m ON m.minutes = t.id`)}`;
  const { sql, subscribe, settle } = await world(t, { schema });
  const ana = await subscribe("ana", ["q"]);
  for (const migration of [
    "DROP INDEX one_each; UPDATE messages SET minutes = 1 WHERE id = 4",
    "DELETE FROM messages WHERE id IN (4, 5); CREATE UNIQUE INDEX ON messages (minutes)",
    "DELETE FROM messages WHERE id = 8",
  ]) {
    await sql(migration);
    await settle(ana);
  }
});
