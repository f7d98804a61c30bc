// Policies and queries that compare something with the clock.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Attendee } from "../fixtures/rooms.js";
import { assertNeverSent, poll, world } from "../harness/index.js";

const SOON = "clock_timestamp() + interval '1.2 s'";
const live = (head, body, options = "") =>
  `CREATE FUNCTION ${head} STABLE BEGIN ATOMIC ${body}; END; SELECT ship.live('${head.split("(")[0]}'${options});`;
const secured = (table, condition) => `
  ALTER TABLE ${table} ENABLE ROW LEVEL SECURITY; GRANT SELECT ON ${table} TO ship_user;
  CREATE POLICY timed ON ${table} FOR SELECT USING (${condition});`;

const offers = (condition) => `
  CREATE TABLE offers (id int PRIMARY KEY, who text NOT NULL, ends_at timestamptz, day date, note text);
  ${secured("offers", condition)}
  SELECT ship.sync('offers');
  ${live("my_offers() RETURNS SETOF offers", "TABLE offers")}`;
const FRESH = offers("who = ship.user_id() AND now() < ends_at");

const holds = (subscriber, ids, name) =>
  subscriber.until(() => `${subscriber.column("id", name)}` === ids, `to hold ${ids}`);

test("a row leaves at its time with no write, and nothing that is written later gets through", async (t) => {
  const { sql, value, subscribe, settle } = await world(t, { schema: FRESH });
  const ana = await subscribe("ana", ["my_offers"]);
  await sql(`INSERT INTO offers VALUES (1, 'ana', ${SOON}), (2, 'ana', 'infinity'), (3, 'ana', '2020-01-01')`);
  await holds(ana, "1,2");
  await holds(ana, "2");
  assert.ok(await value("SELECT ends_at <= now() FROM offers WHERE id = 1"));

  // The write follows the instant more closely than any timer could.
  await sql(`UPDATE offers SET ends_at = ${SOON} WHERE id = 2`);
  await sql("SELECT pg_sleep_until(ends_at) FROM offers WHERE id = 2; UPDATE offers SET note = 'too late'");
  await settle(ana);
  assertNeverSent(ana, "too late");
});

for (const [what, condition, shift = "0"] of [
  ["CURRENT_TIMESTAMP and a null", "ends_at IS NULL OR ends_at >= CURRENT_TIMESTAMP"],
  ["a negation", "NOT (ends_at <= (SELECT now()))"],
  ["hours before now", "ends_at > now() - interval '2 hours'", "-2 hours"],
  ["days and months after now", "ends_at > interval '1 month 3 days' + now()", "1 month 3 days"],
  ["COALESCE", "coalesce(ends_at, 'infinity') > now()"],
  ["CASE", "CASE WHEN who = ship.user_id() THEN ends_at > now() ELSE false END"],
]) {
  test(`a policy with ${what} ends a row at its time`, async (t) => {
    const { sql, subscribe } = await world(t, { schema: offers(condition) });
    const ana = await subscribe("ana", ["my_offers"]);
    await sql(`INSERT INTO offers VALUES (1, 'ana', ${SOON} + interval '${shift}'), (2, 'ana', 'infinity')`);
    await holds(ana, "1,2");
    await holds(ana, "2");
  });
}

test("a hidden row's time shows in no scope", async (t) => {
  const { sql, subscribe, settle } = await world(t, { schema: offers("ends_at < now() AND now() < '2999-01-01'") });
  const ana = await subscribe("ana", ["my_offers"]);
  ana.bytes = "";
  await sql(`INSERT INTO offers VALUES (1, 'ben', ${SOON}, NULL, 'not yet')`);
  await sql("UPDATE offers SET note = 'now'");
  await holds(ana, "1");
  await settle(ana);
  assertNeverSent(ana, "not yet", "event: scope");
});

const teams = (condition, before = "") => `
  CREATE TABLE seats (team int, who text, starts_at timestamptz DEFAULT '-infinity', expires_at timestamptz, PRIMARY KEY (who, team));
  CREATE TABLE docs (id int PRIMARY KEY, team int NOT NULL, level int NOT NULL DEFAULT 0, note text);
  CREATE TABLE notes (id int PRIMARY KEY, doc_id int REFERENCES docs);
  CREATE INDEX ON docs (team); CREATE INDEX ON notes (doc_id);
  INSERT INTO docs VALUES (1, 1), (2, 2), (3, 3); INSERT INTO notes VALUES (1, 1), (2, 2), (3, 3);
  INSERT INTO seats (team, who) VALUES (1, 'ana'), (2, 'ana');
  GRANT SELECT ON seats TO ship_user;
  ${before} ${secured("docs", condition)}
  SELECT ship.sync('docs'), ship.sync('notes', via => 'doc_id');
  ${live("all_docs() RETURNS SETOF docs", "TABLE docs")}
  ${live("doc(key int) RETURNS SETOF docs", "SELECT * FROM docs WHERE id = key")}
  ${live("notes_on(doc int) RETURNS SETOF notes", "SELECT * FROM notes WHERE doc_id = doc")}
  ${live("first_notes() RETURNS SETOF notes", "SELECT * FROM notes ORDER BY id LIMIT 10")}
  ${live("last_doc() RETURNS TABLE (id int)", "SELECT max(id) FROM docs")}
  ${live("doubled() RETURNS TABLE (id int, team int)", "SELECT id * 2, team FROM docs")}`;
const SEATED = "who = ship.user_id() AND starts_at <= now() AND (expires_at IS NULL OR expires_at > now())";
const helper = (parameters, condition) => `
  CREATE FUNCTION is_seated(${parameters}) RETURNS boolean STABLE SECURITY DEFINER SET search_path = public LANGUAGE sql
  AS 'SELECT EXISTS (SELECT FROM seats WHERE ${condition} AND ${SEATED})';`;

for (const [what, schema] of [
  ["a subquery", teams(`team IN (SELECT team FROM seats WHERE ${SEATED})`)],
  ["the policy of the seats", teams("team IN (SELECT team FROM seats)", secured("seats", SEATED))],
  ["a helper function", teams("is_seated(team)", helper("wanted int", "team = wanted"))],
  [
    "a Postgres check",
    teams("is_seated(team, level)", helper("wanted int, least_ int", "team = wanted AND team > least_")),
  ],
]) {
  test(`a membership begins and ends at its times, in ${what}, for every strategy`, async (t) => {
    const { sql, subscribe, settle } = await world(t, { schema });
    const pinned = [2, 3].flatMap((id) => [
      { name: "doc", args: { key: id } },
      { name: "notes_on", args: { doc: id } },
    ]);
    const queries = ["all_docs", ...pinned, "first_notes", "doubled"];
    // Each has a stream of its own, so that no query's expiry serves another.
    const all = await Promise.all(queries.map((query) => subscribe("ana", [query])));
    const last = await subscribe("ana", ["last_doc"]);
    await sql(`UPDATE seats SET expires_at = ${SOON} WHERE team = 2`);
    await holds(all[0], "1");
    await Promise.all([holds(last, "1"), ...["1", "", "", "", "", "1", "2"].map((ids, at) => holds(all[at], ids))]);
    await sql(`INSERT INTO seats VALUES (3, 'ana', ${SOON}); UPDATE docs SET note = 'too late' WHERE id = 2`);
    await Promise.all([
      holds(last, "3"),
      ...["1,3", "", "", "3", "3", "1,3", "2,6"].map((ids, at) => holds(all[at], ids)),
    ]);
    await settle(...all);
    for (const subscriber of all) assertNeverSent(subscriber, "too late");
  });
}

test("a parent among too many to list ends at its time", async (t) => {
  const schema = `${FRESH}
    INSERT INTO offers SELECT n, 'ana', 'infinity' FROM generate_series(1, 400) n; CREATE INDEX ON offers (who);
    CREATE TABLE bids (id int PRIMARY KEY, offer_id int REFERENCES offers); CREATE INDEX ON bids (offer_id);
    INSERT INTO bids VALUES (1, 1), (2, 2);
    SELECT ship.sync('bids', via => 'offer_id');
    ${live("first_bids() RETURNS SETOF bids", "SELECT * FROM bids ORDER BY id LIMIT 10")}`;
  const { sql, subscribe } = await world(t, { schema });
  const ana = await subscribe("ana", ["first_bids"]);
  await holds(ana, "1,2");
  await sql(`UPDATE offers SET ends_at = ${SOON} WHERE id = 1`);
  await holds(ana, "2");
});

test("a query's own comparisons with the clock come true with no write, and cost nothing while they are off", async (t) => {
  const schema = `${offers("true")}
    ${live("due(only_due boolean) RETURNS SETOF offers", "SELECT * FROM offers WHERE NOT only_due OR ends_at < now() ORDER BY id LIMIT 5", ", strategy => 'window'")}
    ${live("embargoed(till timestamptz) RETURNS SETOF offers", "SELECT * FROM offers WHERE till <= now()", ", strategy => 'rows'")}`;
  const { sql, value, fanout, subscribe } = await world(t, { schema });
  const all = await subscribe("ana", [{ name: "due", args: { only_due: false } }]);
  const joins = await fanout.metric("ship_joins_total");
  await sql("INSERT INTO offers VALUES (1, 'ana', now() + interval '10 minutes')");
  await holds(all, "1");
  assert.equal(await fanout.metric("ship_joins_total"), joins);

  const due = await subscribe("ana", [{ name: "due", args: { only_due: true } }]);
  await sql(`INSERT INTO offers VALUES (2, 'ana', ${SOON})`);
  await holds(due, "2");
  await holds(await subscribe("ana", [{ name: "embargoed", args: { till: await value(`SELECT ${SOON}`) } }]), "1,2");
});

test("the date changes at midnight in the database's time zone", async (t) => {
  const made = await world(t, { schema: offers("day >= current_date - 1"), fanout: false });
  // A zone in which midnight is a few seconds away. Postgres refuses seconds in an offset that holds as the year begins,
  // so this one is a summer time that lasts for all the rest of it.
  const zone = await made.value(`
    SELECT format('UTC0SOON-%s,J1/0:00:01,J365/%s', ahead, interval '23:59:58' + ahead)
    FROM (SELECT time '24:00' - (now() AT TIME ZONE 'UTC' + interval '3 s')::time(0)) zone (ahead)`);
  const name = await made.value("SELECT current_database()::text");
  await made.sql(`ALTER DATABASE "${name}" SET TimeZone = '${zone}'`);
  await made.sql(`INSERT INTO offers (id, who, day)
    SELECT n, 'ana', (now() AT TIME ZONE '${zone}')::date - 2 + n FROM generate_series(0, 2) n`);
  const ana = await made.subscribe("ana", ["my_offers"], { fanout: await made.startFanout() });
  await holds(ana, "2");
  await made.sql("UPDATE offers SET note = 'too late' WHERE id = 1");
  await ana.mutate("a write that marks the end of the stream");
  assertNeverSent(ana, "too late");
});

test("a client that returns is not replayed what was written before its access began", async (t) => {
  const schema = teams(`team IN (SELECT team FROM seats WHERE ${SEATED})`);
  const { sql, value, subscribe, settle } = await world(t, { schema });
  await sql(`INSERT INTO seats VALUES (3, 'ana', ${SOON})`);
  const ana = await subscribe("ana", ["all_docs"]);
  ana.leave();
  await sql("UPDATE docs SET note = 'draft' WHERE id = 3");
  await sql("UPDATE docs SET note = 'final' WHERE id = 3");
  await poll(() => value("SELECT starts_at < now() FROM seats WHERE team = 3"), "the seat to begin");
  await ana.connect();
  await settle(ana);
  assert.deepEqual(ana.starts, ["load", "hashes"]);
  assertNeverSent(ana, "draft");
});

test("a user leaves a room as their access to its row ends", async (t) => {
  const schema = `${offers("who = ship.user_id() OR now() < ends_at")}
    INSERT INTO offers VALUES (1, 'ana', 'infinity');
    CREATE TYPE looking AS (item text);
    CREATE FUNCTION onlookers(offer int) RETURNS offers STABLE BEGIN ATOMIC SELECT * FROM offers WHERE id = offer; END;
    SELECT ship.presence('onlookers', state => 'looking');`;
  const made = await world(t, { schema });
  const room = { name: "onlookers", args: { offer: 1 } };
  const [ana, ben] = await Promise.all(["ana", "ben"].map((user) => Attendee.in(made, user, room)));
  await ben.show({ b: {} });
  await ana.sees({ "ben/b": {} });
  await made.sql(`UPDATE offers SET ends_at = ${SOON}`);
  await ana.sees({});
  await ana.show({ a: { item: "secret" } });
  await ben.subscriber.mutate("a write that marks the end of the stream");
  assertNeverSent(ben.subscriber, "secret");
});

test("history shows the versions that the policy admits now", async (t) => {
  const { sql, database } = await world(t, { schema: `${FRESH} SELECT ship.history('offers');`, fanout: false });
  await sql("INSERT INTO offers VALUES (1, 'ana', '2020-01-01', NULL, 'lapsed')");
  await sql("UPDATE offers SET (ends_at, note) = ('2998-01-01', 'renewed')");
  await sql("UPDATE offers SET (ends_at, note) = ('2999-01-01', 'extended')");
  const { rows } = await database.as("ana", (client) => client.query("SELECT * FROM ship.changes('offers', '1')"));
  assert.match(JSON.stringify(rows), /renewed/);
  assert.doesNotMatch(JSON.stringify(rows), /lapsed/);
});

test("a write that a row's own time can refuse is a request", async (t) => {
  const schema = `${FRESH}
    GRANT UPDATE ON offers TO ship_user; CREATE POLICY edit ON offers FOR UPDATE USING (ends_at > now());
    CREATE FUNCTION annotate(key int, words text) RETURNS void BEGIN ATOMIC UPDATE offers SET note = words WHERE id = key; END;`;
  const { sql } = await world(t, { schema, fanout: false });
  await assert.rejects(sql("SELECT ship.mutation('annotate', kind => 'accepted')"), { detail: /"edit".*"ends_at"/ });
});

test("any other use of the clock in a policy is refused, with what to write instead", async (t) => {
  const { sql } = await world(t, { fanout: false });
  for (const condition of [
    "ends_at + interval '1 hour' > now()",
    "ends_at > clock_timestamp()",
    "extract(epoch FROM now()) > id",
    "day > now()",
    "EXISTS (SELECT FROM (SELECT ends_at AS at) late WHERE at > now())",
    "(SELECT max(at) FROM unnest(ARRAY[ends_at]) at) > now()",
  ]) {
    await assert.rejects(sql(offers(condition)), { detail: /clock/, hint: /timestamptz column/ }, condition);
  }
});

test("a time such as 'now' in the text of a function is not taken for a constant", async (t) => {
  const { sql } = await world(t, { schema: FRESH, fanout: false });
  const helper = (time) => `
    CREATE OR REPLACE FUNCTION is_fresh(at timestamptz) RETURNS boolean STABLE LANGUAGE sql AS $f$ SELECT at > ${time} $f$;
    ALTER POLICY timed ON offers USING (is_fresh(ends_at))`;
  const refusal = (error) => /the time '(now|today)'/.test(`${error.message} ${error.detail}`);
  for (const time of ["'now'", "timestamptz ' NOW '", "CAST($$today 08:00$$ AS timestamptz)", "ANY (E'{now}')"]) {
    await assert.rejects(sql(helper(time)), refusal, time);
  }
  await sql(helper("'2020-01-01' AND 'now' <> ''"));

  const open =
    "CREATE FUNCTION open() RETURNS SETOF offers STABLE LANGUAGE sql AS $$ SELECT * FROM offers WHERE ends_at > 'now' $$";
  await assert.rejects(sql(`${open}; SELECT ship.live('open')`), refusal);
  await sql(
    "CREATE FUNCTION close(key int) RETURNS void LANGUAGE sql AS $$ UPDATE offers SET ends_at = 'now' WHERE id = key $$",
  );
  await assert.rejects(sql("SELECT ship.mutation('close', kind => 'request')"), refusal);
});
