// Who gets a refreshed result, who shares one, and when it is withdrawn.
import assert from "node:assert/strict";
import { test } from "node:test";
import { assertEffect, HELPDESK, live } from "../fixtures/helpdesk.js";
import { assertNeverSent, world } from "../harness/index.js";

const SEARCH = live("search(word text)", "SETOF text", "SELECT body FROM replies WHERE body ILIKE '%' || word || '%'");
const EVERYTHING = { name: "search", args: { word: "" } };

for (const [size, more] of [
  ["small", 0],
  ["large", 20_000],
]) {
  test(`in a ${size} tenant, each loss of access withdraws the result, and a gain does not`, async (t) => {
    const schema = `${HELPDESK} ${SEARCH}
      INSERT INTO tickets SELECT n, 'north', 'Filler' FROM generate_series(100, 99 + ${more}) n;
      ANALYZE;`;
    const made = await world(t, { schema });
    const ana = await made.subscribe("ana", [EVERYTHING]);
    const effect = (expected, sql) => assertEffect(made, ana, expected, sql);
    await effect(
      "nothing",
      "INSERT INTO tickets VALUES (5, 'south', 'Fifth'); INSERT INTO members VALUES ('north', 'di')",
    );
    await effect("rerun", "INSERT INTO tickets VALUES (6, 'north', 'Sixth'); INSERT INTO replies VALUES (6, 6, 'New')");
    await effect("rerun", "DELETE FROM replies WHERE id = 6");
    await effect(
      "withdrawal",
      "UPDATE tickets SET is_hidden = true WHERE id = 2; UPDATE replies SET body = 'Too late' WHERE id = 3",
    );
    await effect("withdrawal", "UPDATE replies SET ticket_id = 2 WHERE id = 2");
    await effect("withdrawal", "UPDATE tickets SET team_id = 'south' WHERE id = 1");
    assertNeverSent(ana, "Too late", "Southern");
    await effect("rerun", "INSERT INTO members VALUES ('south', 'ana')");
    await effect("withdrawal", "DELETE FROM members WHERE (team_id, user_id) = ('south', 'ana')");
    assert.deepEqual(ana.rows(), []);
  });
}

test("a row's own flag withdraws a result only if the query may have read that row", async (t) => {
  const open = live("open_titles()", "SETOF text", "SELECT upper(title) FROM tickets WHERE status = 'open'");
  const made = await world(t, { schema: HELPDESK + open });
  const ana = await made.subscribe("ana", ["open_titles"]);
  await assertEffect(made, ana, "nothing", "UPDATE tickets SET is_hidden = true WHERE id = 3");
  await assertEffect(made, ana, "rerun", "UPDATE tickets SET status = 'done' WHERE id = 2");
  await assertEffect(made, ana, "withdrawal", "UPDATE tickets SET is_hidden = true WHERE id = 1");
  await assertEffect(made, ana, "rerun", "UPDATE tickets SET is_hidden = false WHERE id = 1");
});

test("a membership that expires withdraws the result with no write", async (t) => {
  const schema = `${HELPDESK} ${SEARCH}
    ALTER TABLE members ADD ends timestamptz NOT NULL DEFAULT 'infinity';
    ALTER POLICY own ON members USING (user_id = ship.user_id() AND ends > now());`;
  const { sql, subscribe } = await world(t, { schema });
  const ana = await subscribe("ana", [EVERYTHING]);
  assert.equal((await ana.current()).length, 3);
  await sql("UPDATE members SET ends = now() + interval '1 second' WHERE user_id = 'ana'");
  await ana.until(() => ana.bytes.includes("withdrawn"));
  assert.deepEqual(await ana.current(), []);
});

test("a policy that only Postgres can evaluate gives each user their own result", async (t) => {
  const schema = `${HELPDESK} ${SEARCH}
    ALTER POLICY on_ticket ON replies USING (
      EXISTS (SELECT FROM members m JOIN tickets t USING (team_id) WHERE t.id = ticket_id AND length(body) > t.views));`;
  const made = await world(t, { schema });
  const [ana, cy] = [await made.subscribe("ana", [EVERYTHING]), await made.subscribe("cy", [EVERYTHING])];
  await assertEffect(made, ana, "withdrawal", "UPDATE tickets SET views = 11 WHERE id = 1");
  await made.settle(cy);
  assertNeverSent(ana, "Southern");
  assertNeverSent(cy, "tray");
});

test("users share a rerun only if nothing in the query can tell them apart", async (t) => {
  const told = {
    by_id: "ship.user_id()",
    by_claims: "current_setting('request.jwt.claims')::json ->> 'sub'",
    by_function: "whoami()",
    by_procedure: "asked()",
    by_view: "(SELECT name FROM me)",
    by_default: "echo()",
    by_access: "(SELECT string_agg(DISTINCT user_id, '') FROM members)",
  };
  const schema = `${HELPDESK}
    CREATE FUNCTION whoami() RETURNS text STABLE LANGUAGE sql AS 'SELECT ship.user_id()';
    CREATE FUNCTION asked() RETURNS text STABLE LANGUAGE plpgsql AS 'BEGIN RETURN ship.user_id(); END';
    CREATE FUNCTION echo(name text DEFAULT ship.user_id()) RETURNS text IMMUTABLE RETURN name;
    CREATE VIEW me AS SELECT ship.user_id() AS name;
    GRANT SELECT ON me TO ship_user;
    SELECT ship.depends('asked', '{}');
    ${Object.entries({ ...told, for_all: "extract(epoch FROM clock_timestamp())::text" })
      .map(([name, value]) =>
        live(
          `${name}(team text)`,
          "TABLE (who text, n bigint)",
          `SELECT ${value}, sum(length(title)) FROM tickets WHERE team_id = team`,
          name === "for_all" ? "every => '1 hour'" : "",
        ),
      )
      .join("")}`;
  const { sql, subscribe } = await world(t, { schema });
  const queries = [...Object.keys(told), "for_all"].map((name) => ({ name, args: { team: "north" } }));
  const users = [await subscribe("ana", queries), await subscribe("bo", queries), await subscribe("cy", queries)];
  const [ana, bo, cy] = users;
  await sql("UPDATE tickets SET title = 'x'");
  for (const user of users) {
    for (const { name } of queries) {
      await user.until(() => user.rows(name)[0]?.n === (user === cy ? null : "3"), name);
      if (name in told) assert.equal(user.rows(name)[0].who, user.user, name);
    }
  }
  // Each rerun reads another time. Bo is in one more team, which this query does not read.
  await ana.until(() => ana.rows("for_all")[0].who === bo.rows("for_all")[0].who);
  assert.notEqual(cy.rows("for_all")[0].who, ana.rows("for_all")[0].who);
});

test("a setting that the pre-request function makes for each user is not shared", async (t) => {
  const schema = `${HELPDESK}
    CREATE TABLE zones (user_id text PRIMARY KEY, zone text NOT NULL);
    INSERT INTO zones VALUES ('ana', 'Asia/Tokyo'), ('bo', 'UTC');
    GRANT SELECT ON zones TO ship_user;
    CREATE FUNCTION set_zone() RETURNS void LANGUAGE plpgsql AS
      'BEGIN PERFORM set_config(''TimeZone'', zone, true) FROM zones WHERE user_id = ship.user_id(); END';
    SELECT ship.depends('set_zone', '{zones}');
    UPDATE tickets SET due = '2030-01-01 00:00Z';
    ${live("hour(ticket int)", "TABLE (hour text)", "SELECT to_char(due, 'HH24') FROM tickets WHERE id = ticket")}`;
  const { sql, subscribe } = await world(t, { schema, env: { SHIP_PRE_REQUEST: "set_zone" } });
  const query = { name: "hour", args: { ticket: 1 } };
  const [ana, bo] = [await subscribe("ana", [query]), await subscribe("bo", [query])];
  assert.deepEqual([await ana.current(), await bo.current()], [[{ hour: "09" }], [{ hour: "00" }]]);
  await sql("UPDATE zones SET zone = 'Asia/Dubai' WHERE user_id = 'ana'");
  await ana.until(() => ana.rows()[0]?.hour === "04");
});

test("a guest gets what the link opens, and no query that reads anything else", async (t) => {
  const link = "5f0c1c6e-3a53-4c0e-9d0b-6f6e1b1f7a10";
  const schema = `
    CREATE TABLE boards (id text PRIMARY KEY, owner text NOT NULL, link uuid UNIQUE DEFAULT gen_random_uuid());
    CREATE TABLE cards (id text PRIMARY KEY, board_id text NOT NULL REFERENCES boards, title text NOT NULL);
    CREATE TABLE colours (name text);
    CREATE INDEX ON cards (board_id);
    GRANT SELECT ON colours TO PUBLIC;
    INSERT INTO boards VALUES ('open', 'ana', '${link}'), ('shut', 'ana', DEFAULT);
    INSERT INTO cards VALUES ('a', 'open', 'Shown'), ('b', 'shut', 'Private');
    SELECT ship.sync('boards', owner => 'owner', token => 'link'), ship.sync('cards', via => 'board_id');
    CREATE VIEW all_cards AS TABLE cards;
    GRANT SELECT ON all_cards TO PUBLIC;
    ${live("titles()", "SETOF text", "SELECT upper(title) FROM cards")}
    ${live("coloured()", "SETOF text", "SELECT name || title FROM cards, colours")}
    ${live("constant()", "text", "SELECT 'For members'")}
    ${live("everyones()", "SETOF text", "SELECT upper(title) FROM all_cards", "security_definer => true")}`;
  const { fanout } = await world(t, { schema });
  const heard = async (name, end) => {
    const body = JSON.stringify({ queries: [{ name, args: {} }] });
    const response = await fetch(`${fanout.url}/v1/stream`, { method: "POST", headers: { "ship-share": link }, body });
    let text = "";
    for await (const part of response.body.pipeThrough(new TextDecoderStream())) {
      text += part;
      if (end.test(text)) break;
    }
    return text;
  };
  const text = await heard("titles", /"current"|error/);
  assert.match(text, /SHOWN/);
  assert.doesNotMatch(text, /PRIVATE/);
  for (const name of ["coloured", "constant", "everyones"]) {
    assert.match(await heard(name, /"current"|error.*\n\n/s), /not open to share links/, name);
  }
});
