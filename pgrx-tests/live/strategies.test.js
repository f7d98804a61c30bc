// Which strategy ship.live chooses and why, and what migrations do to that choice.
import assert from "node:assert/strict";
import { test } from "node:test";
import { define, FROM_TICKETS, HELPDESK, READS, TICKETS } from "../fixtures/everyday.js";
import { world } from "../harness/index.js";

const CHOSEN = "SELECT strategy, array_to_string(reasons, ' ') AS reasons FROM ship.queries WHERE name = $1";
const CAPTURED = `SELECT (SELECT columns FROM ship.captures JOIN ship.shapes ON id = shape WHERE captures.relation = $1::regclass),
  EXISTS (SELECT FROM pg_trigger WHERE tgrelid = $1::regclass AND tgname = 'ship_capture') AS has_trigger`;

/** The helpdesk, with a session that keeps its notices. `declare` makes the live query `q`, and gives its strategy. */
async function helpdesk(t, more = "") {
  const made = await world(t, { schema: HELPDESK + more, fanout: false });
  const { sql, client } = await made.session();
  const notices = [];
  client.on("notice", (notice) => notices.push(notice));
  const chosen = async (name = "q") => (await sql(CHOSEN, [name]))[0];
  async function declare(body, { params = "n int = 5, word text = 'a'", returns = TICKETS, options = "" } = {}) {
    await sql(`DROP FUNCTION IF EXISTS q; ${define("q", params, returns, body)}`);
    notices.length = 0;
    await sql(`SELECT ship.live('q' ${options && `, ${options}`})`);
    return chosen();
  }
  return { ...made, sql, notices, chosen, declare };
}

test("every everyday read is live, by the cheapest strategy and in either style of body", async (t) => {
  const { sql, chosen } = await helpdesk(t);
  for (const [name, [strategy, params, returns, body, reason]] of Object.entries(READS)) {
    const atomic = `CREATE OR REPLACE FUNCTION ${name}(${params}) RETURNS ${returns} STABLE BEGIN ATOMIC ${body}; END;`;
    for (const definition of [define(name, params, returns, body), atomic]) {
      await sql(`${definition} SELECT ship.live('${name}')`);
      const found = await chosen(name);
      assert.equal(found.strategy, strategy, `${name}: ${found.reasons}`);
      assert.ok(reason ? found.reasons.includes(reason) : found.reasons === "", `${name}: ${found.reasons}`);
    }
  }
});

const EXISTS = "EXISTS (SELECT FROM tags g WHERE g.ticket_id = t.id";

/** What follows `SELECT t.* FROM tickets t`, and its strategy or a part of the reason why that is `refresh`. */
const SHAPES = [
  ["ORDER BY id LIMIT ALL", "rows"],
  ["ORDER BY id LIMIT NULL OFFSET 0", "rows"],
  ["WHERE id = n LIMIT 3", "rows"],
  ["WHERE id = n LIMIT 0", "window"],
  ["LIMIT 3", "window"],
  ["ORDER BY id LIMIT n + 1", "neither a constant nor an integer parameter"],
  ["ORDER BY priority FETCH FIRST 3 ROWS WITH TIES", "WITH TIES"],
  ["ORDER BY lower(subject) LIMIT n", "not a column"],
  ['ORDER BY subject COLLATE "en-x-icu" LIMIT n', 'COLLATE "C"'],
  [`WHERE NOT (priority = 1 OR ${EXISTS} LIMIT 1))`, "rows"],
  [`WHERE ${EXISTS} AND g.name = t.subject)`, "exactly one equality"],
  [`WHERE ${EXISTS} GROUP BY g.name HAVING count(*) > 1)`, "A subquery uses"],
  [`WHERE (${EXISTS})) IS NOT TRUE`, "value of a subquery"],
  ["WHERE EXISTS (SELECT FROM tags)", "exactly one equality"],
  ["WHERE EXISTS (SELECT FROM agents a WHERE a.user_id = t.assignee)", '"agents", which does not sync'],
  ["WHERE EXISTS (SELECT FROM tickets o WHERE o.due_at = t.opened_at)", "not an integer, a uuid or text"],
  ["WHERE id IN (SELECT DISTINCT ticket_id FROM messages JOIN tags USING (ticket_id) WHERE name = word)", "rows"],
  ["WHERE id <> ALL (SELECT ticket_id FROM tags)", "rows"],
  ["WHERE customer_id NOT IN (SELECT id FROM customers)", '"customer_id", which may be null'],
  ["WHERE id NOT IN (SELECT priority FROM tickets)", '"priority", which may be null'],
  ["WHERE id IN (SELECT ticket_id FROM messages WHERE minutes = t.priority)", "Its IN"],
  ["WHERE id > ANY (SELECT ticket_id FROM messages)", "Its IN"],
  ["WHERE priority = (SELECT max(minutes) FROM messages)", "value of a subquery"],
  ["JOIN tags g ON g.ticket_id = t.id AND g.name = word", "rows"],
  [", customers c, orgs o WHERE c.id = t.customer_id AND o.id = c.org_id AND o.name = word", "rows"],
  ["JOIN tags g ON g.ticket_id = t.id", 'join with table "tags" can repeat a row'],
  ["JOIN tags g ON g.ticket_id = t.id AND g.name IN (word, 'b')", "can repeat a row"],
  ["JOIN customers c ON c.id = t.customer_id JOIN tickets o ON o.customer_id = c.id", "can repeat a row"],
  ["JOIN customers c ON c.id = t.customer_id AND c.org_id = t.org_id", "exactly one equality"],
  ["JOIN customers c ON c.id = t.customer_id WHERE c.plan = word OR priority = 1", "compares two tables"],
  ["JOIN customers c ON c.id = t.customer_id ORDER BY c.id", "several tables"],
  ["CROSS JOIN orgs", "exactly one equality"],
];

test("a shape that could give a wrong row by a cheaper strategy is refreshed, with the reason", async (t) => {
  const { declare } = await helpdesk(t);
  for (const [rest, expected] of SHAPES) {
    const { strategy, reasons } = await declare(`${FROM_TICKETS} ${rest}`);
    const isFound = strategy === expected || (strategy === "refresh" && reasons.includes(expected));
    assert.ok(isFound, `${rest}: ${strategy}. ${reasons}`);
  }
  for (const [returns, body, expected] of [
    [TICKETS, "SELECT DISTINCT t.* FROM tickets t JOIN tags g ON g.ticket_id = t.id", "rows"],
    ["SETOF text", "SELECT subject FROM tickets", "rows"],
    ["SETOF text", "SELECT DISTINCT subject FROM tickets", "refresh"],
    ["SETOF text", "SELECT upper(subject) FROM tickets", "refresh"],
    ["SETOF bigint", "SELECT id FROM tickets", "refresh"],
  ]) {
    assert.equal((await declare(body, { returns })).strategy, expected, body);
  }
});

test("a mistake is an error under any strategy", async (t) => {
  const { sql, declare } = await helpdesk(t);
  for (const rest of ["", "OFFSET 1", "AND subject LIKE 'a%'", "OR priority IS NULL OFFSET 1"]) {
    const hidden = declare(`${FROM_TICKETS} WHERE priority = priority ${rest}`, { params: "priority int" });
    await assert.rejects(hidden, { code: "42702" });
  }
  await assert.rejects(declare(`${FROM_TICKETS} LIMIT -1`), { detail: /LIMIT must not be negative/ });
  await assert.rejects(declare("TABLE agents", { returns: "SETOF agents" }), { detail: /"agents" does not sync/ });
  await assert.rejects(declare(FROM_TICKETS, { options: "strategy => 'fast'" }), { message: /must be 'rows', / });
  for (const every of ["0", "-1 minute", "1 year"]) {
    await assert.rejects(declare(FROM_TICKETS, { options: `every => '${every}'` }), { message: /between 1 second/ });
  }

  await sql("ALTER FUNCTION q SECURITY DEFINER");
  await assert.rejects(sql("SELECT ship.live('q')"), { detail: /SECURITY DEFINER/ });
  await sql("SELECT ship.live('q', security_definer => true, every => '90 seconds')");
  assert.deepEqual(await sql("SELECT strategy, security_definer, every::text FROM ship.queries"), [
    { strategy: "refresh", security_definer: true, every: "00:01:30" },
  ]);
});

test("a migration that would demote a pinned query fails, and one that demotes another warns", async (t) => {
  const { sql, declare, chosen, notices } = await helpdesk(t, "CREATE UNIQUE INDEX one_each ON messages (minutes);");
  const joined = `${FROM_TICKETS} JOIN messages m ON m.minutes = t.id`;
  await assert.rejects(declare(`${joined} LIMIT n`, { options: "strategy => 'rows'" }), {
    message: 'live query "q" cannot have the strategy rows',
    hint: /strategy => 'window'/,
  });
  assert.equal((await declare(joined, { options: "strategy => 'refresh'" })).strategy, "refresh");

  await declare(`${joined} WHERE t.id NOT IN (SELECT org_id FROM customers)`, { options: "strategy => 'Rows'" });
  for (const [migration, detail] of [
    ["DROP INDEX one_each", /can repeat a row/],
    ["ALTER TABLE customers ALTER org_id DROP NOT NULL", /may be null/],
    ["SELECT ship.sync('messages', via => 'ticket_id', columns => '{id,ticket_id}')", /"minutes" .* does not sync/],
    [define("q", "n int = 5, word text = 'a'", TICKETS, `${joined} OFFSET 1`), /OFFSET/],
  ]) {
    await assert.rejects(sql(migration), { message: /cannot have the strategy rows/, detail }, migration);
  }

  await declare(joined);
  notices.length = 0;
  await sql("DROP INDEX one_each");
  assert.equal((await chosen()).strategy, "refresh");
  await sql("CREATE UNIQUE INDEX ON messages (minutes)");
  assert.deepEqual(await chosen(), { strategy: "rows", reasons: "" });
  assert.deepEqual(
    notices.map(({ message }) => message),
    ["refresh, not rows", "rows, not refresh"].map((change) => `live query "q" now has the strategy ${change}`),
  );
});

test("a table that only a refreshed query reads is captured for as long as one does", async (t) => {
  const more = "CREATE TABLE rates (id int PRIMARY KEY, cents int, note text); GRANT SELECT ON rates TO ship_user;";
  const { sql, declare, cluster, database } = await helpdesk(t, more);
  const captured = async (where = { sql }) => {
    const [{ columns, has_trigger }] = await where.sql(CAPTURED, ["rates"]);
    assert.equal(has_trigger, columns !== null);
    return columns;
  };
  const reading = (column) => define("r", "", "SETOF text", `SELECT note FROM rates WHERE ${column} IS NULL`);
  assert.equal(await captured(), null);
  await sql("CREATE FUNCTION atomic() RETURNS SETOF int STABLE BEGIN ATOMIC SELECT id FROM rates WHERE cents > 0; END");
  await sql(`${reading("id")} SELECT ship.live('r'), ship.live('atomic')`);
  assert.deepEqual(await captured(), ["id", "cents"]);
  await sql(`${reading("note")} ALTER TABLE rates RENAME cents TO price`);
  assert.deepEqual(await captured(), ["price", "note"]);

  const copy = await cluster.createDatabase();
  t.after(() => copy.close());
  await cluster.psql(copy, await cluster.client("pg_dump", [database.url]));
  await copy.sql("SELECT ship.arm()");
  assert.deepEqual(await captured(copy), await captured());
  await copy.sql("DROP FUNCTION r, atomic");
  assert.equal(await captured(copy), null);

  await sql("SELECT ship.drop_live('r')");
  assert.deepEqual(await captured(), ["price"]);
  await sql("DROP FUNCTION atomic");
  assert.equal(await captured(), null);

  await declare(`${FROM_TICKETS} WHERE id IN (SELECT id FROM rates WHERE price > n)`);
  assert.deepEqual(await captured(), ["price"]);
  await sql("ALTER TABLE rates ALTER price TYPE bigint");
  assert.deepEqual(await captured(), ["price"]);
  await sql(define("q", "n int = 5, word text = 'a'", TICKETS, FROM_TICKETS));
  assert.equal(await captured(), null);
});

test("an include that names a function is checked with the query, and at each migration", async (t) => {
  const { sql, declare, chosen } = await helpdesk(t);
  const step = (params, rest) => define("replies", params, "SETOF messages", `SELECT * FROM messages WHERE ${rest}`);
  const including = async (params, rest) => {
    await sql(`DROP FUNCTION IF EXISTS q, replies; ${step(`ticket tickets, ${params}`, rest)}`);
    return declare(FROM_TICKETS, { options: "include => '{replies}'" });
  };
  const linked = "ticket_id = ticket.id";
  for (const [params, rest, detail] of [
    ["n bigint", `${linked} LIMIT n`, /another type/],
    ["most int", `${linked} LIMIT most`, /Nothing gives parameter "most" a value/],
    ["n int", "minutes = n", /not tied to the row/],
    ["n int", `${linked} AND author = ticket.assignee`, /not tied to the row/],
    ["n int", `${linked} OFFSET n`, /OFFSET/],
  ]) {
    await assert.rejects(including(params, rest), { message: /"q" cannot be a live query/, detail }, rest);
  }
  assert.equal((await including("most int = 3", `${linked} AND minutes > most`)).strategy, "rows");
  await sql(step("ticket tickets, most int = 3", `${linked} ORDER BY id DESC LIMIT most`));
  assert.deepEqual(await chosen(), { strategy: "window", reasons: 'Include "replies" has a limit.' });
  await assert.rejects(sql("DROP FUNCTION replies"), { detail: /cannot include "replies"/ });
});

test("a window, a relation or a deadline that no index serves gets the statement that mends it", async (t) => {
  const { sql, declare, notices } = await helpdesk(t);
  const advice = async (rest) => {
    await declare(`${FROM_TICKETS} ${rest}`);
    return notices.map(({ hint }) => hint);
  };
  assert.deepEqual(await advice("WHERE org_id = n ORDER BY opened_at DESC LIMIT 5"), []);
  for (const [rest, index] of [
    ["WHERE org_id = n ORDER BY priority DESC NULLS LAST LIMIT 5", "tickets (org_id, priority DESC NULLS LAST, id)"],
    ["WHERE org_id = n ORDER BY priority DESC LIMIT 5", "tickets (org_id, priority DESC, id)"],
    ['ORDER BY subject COLLATE "C" LIMIT 5', 'tickets (subject COLLATE "C", id)'],
    ["WHERE org_id = n AND id IN (SELECT minutes FROM messages)", "messages (minutes)"],
    ["WHERE org_id = n AND due_at < now()", "tickets (org_id, due_at)"],
  ]) {
    const statement = `CREATE INDEX ON public.${index};`;
    assert.deepEqual(await advice(rest), [statement]);
    await sql(statement);
    assert.deepEqual(await advice(rest), []);
  }
});
