import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { average } from "../../client/compiled/runtime/values/numeric.js";
import { inUtc, later, today } from "../../client/compiled/runtime/values/sql.js";
import { HELPDESK } from "../../client/tests/support/helpdesk.js";
import { seeded } from "../../client/tests/support/host.js";
import { drained, liveWorld, loaded, valuesOf, when } from "../../client/tests/support/live.js";
import { spell } from "../../client/tests/support/tracker.js";
import { generateClient, scratchFolder, tokenFor, world } from "../harness/index.js";

const shown = (query) => spell(query.get().data);
const shows = (query, text) => when(query, ({ state, data }) => state === "success" && spell(data) === text);

test("the generated client, with a query of each strategy", async (t) => {
  const { connect, module, proxy, sql, value, database, fanout } = await liveWorld(t, HELPDESK);
  const { set } = module;
  await sql("CREATE TABLE seeded AS TABLE tickets; CREATE TABLE seeded_tags AS TABLE tags");
  const story = (name, tell) =>
    t.test(name, async () => {
      await sql(`
        INSERT INTO members VALUES (1, 'ana') ON CONFLICT DO NOTHING;
        DELETE FROM tickets WHERE id NOT IN (SELECT id FROM seeded);
        UPDATE tickets t SET (title, stage, rank, cost, due) = (s.title, s.stage, s.rank, s.cost, s.due) FROM seeded s WHERE s.id = t.id;
        DELETE FROM tags; INSERT INTO tags TABLE seeded_tags`);
      const db = connect("ana", { onDeadLetter: assert.fail });
      await tell(db).finally(() => db.close());
    });

  await story("laws 1 and 3: writes move rows through a window, also by their tags", async (db) => {
    const [all, bugs] = await Promise.all([{}, { wanted: "bug" }].map((args) => loaded(db.query.queue(args))));
    assert.deepEqual([shown(all), shown(bugs)], ["1 2 3", "2 4 6"]);
    db.table.tickets.update(3, { stage: set("done") });
    assert.equal(shown(all), "1 2 4");
    db.mutate.add_tag({ ticket: 1, name: "bug" });
    assert.equal(shown(bugs), "1:pending 2 4 6:leaving");
    await drained(db);
    assert.deepEqual([shown(all), shown(bugs)], ["1 2 4", "1 2 4"]);
    db.mutate.remove_tag({ ticket: 2, name: "bug" });
    assert.match(shown(bugs), /^1 (2:leaving )?4 6$/);
    await drained(db);
    assert.equal(shown(bugs), "1 4 6");
  });

  await story("a greater limit keeps the rows so far, and fetches only the new ones", async (db) => {
    const ten = await loaded(db.query.queue({ n: 10 }));
    proxy.streamed = "";
    const twenty = db.query.queue({ n: 20 });
    const seen = [];
    twenty.subscribe(({ state, data }) => seen.push(`${state} ${data?.length}`));
    const { data } = await when(twenty, ({ state }) => state === "success");
    assert.deepEqual(seen, ["refreshing 10", "success 20"]);
    assert.ok(ten.get().data.every((entry, at) => entry === data[at]));
    assert.deepEqual([data[19].included.tags.length, /"Ticket \d"/.test(proxy.streamed)], [1, false]);
  });

  await story("an include pages by its own limit", async (db) => {
    const notes = (query) => spell(query.get().data.included.last_notes);
    const two = await loaded(db.query.thread({ wanted: 1 }));
    const eight = db.query.thread({ wanted: 1, n: 8 });
    assert.equal(notes(eight), "12 11");
    await loaded(eight);
    assert.deepEqual([notes(two), notes(eight)], ["12 11", "12 11 10 9 8 7 6 5"]);
  });

  await story("a list of columns and a bare value show pending writes", async (db) => {
    const [cards, title] = await Promise.all([db.query.cards(), db.query.next_title()].map(loaded));
    assert.deepEqual(Object.keys(valuesOf(cards)[0]), ["name", "price", "since"]);
    db.table.tickets.update(2, { rank: set(0), title: set("Urgent") });
    assert.deepEqual([title.get().data, valuesOf(cards)[0].price], [{ state: "saving", value: "Urgent" }, "2.50"]);
    await drained(db);
    assert.deepEqual(title.get().data, { state: "confirmed", value: "Urgent" });
  });

  await story("a pending write is compared with the clock", async (db) => {
    const [soon] = await Promise.all([db.query.due_soon(), db.query.queue()].map(loaded));
    for (const id of [1, 2]) db.table.tickets.update(id, { due: set(new Date(Date.now() + id * 18 * 3_600_000)) });
    assert.equal(shown(soon), "1:saving");
    await drained(db);
    assert.equal(shown(soon), "1");
  });

  await story("law 1: predicted totals are those that Postgres then gives", async (db) => {
    const [totals, count] = await Promise.all(
      [db.query.per_stage(), db.query.ticket_count(), db.query.queue()].map(loaded),
    );
    db.mutate.file_ticket({ id: 50, title: "New", rank: 1, cost: "7.77" });
    db.table.tickets.update(2, { stage: set("done") });
    db.table.tickets.update(3, { stage: set("waiting"), cost: set(null) });
    const predicted = valuesOf(totals);
    assert.deepEqual(count.get().data, { state: "pending", value: 41, filtered_out: false });
    assert.deepEqual(
      predicted.map(({ stage, tickets }) => `${stage} ${tickets}`),
      ["open 39", "waiting 1", "done 1"],
    );
    const counts = new Set();
    count.subscribe(({ data }) => counts.add(data.value));
    await drained(db);
    assert.deepEqual([valuesOf(totals), [...counts]], [predicted, [41]]);
    assert.ok(totals.get().data.every(({ state }) => state === "confirmed"));
  });

  await story("a rerun shows an edit from the call on, pages, and is withdrawn with access", async (db) => {
    const found = await loaded(db.query.search({ words: "ticket 1" }));
    assert.deepEqual([shown(found), found.get().data[1].included.tags.length], ["19 18 17", 1]);
    db.table.tickets.update(18, { title: set("Ticket 1, edited") });
    const titles = new Set();
    const stop = found.subscribe(({ data }) => titles.add(data[1].value.title));
    await drained(db);
    await shows(found, "19 18 17");
    stop();
    assert.deepEqual([...titles], ["Ticket 1, edited"]);

    const more = db.query.search({ words: "ticket 1", n: 5 });
    const lengths = new Set();
    const stopMore = more.subscribe(({ data }) => lengths.add(data?.length));
    await shows(more, "19 18 17 16 15");
    stopMore();
    assert.deepEqual([...lengths], [3, 5]);
    const states = new Set();
    found.subscribe(({ state }) => states.add(state));
    await sql("DELETE FROM members WHERE user_id = 'ana'");
    await shows(found, "");
    assert.ok(states.has("loading"));
  });

  await story("a first paint has every strategy, and the stream goes on from it", async (db) => {
    const all = ({ query }) => [
      query.queue(),
      query.per_stage(),
      query.search({ words: "4" }),
      query.tagged(),
      query.next_title(),
    ];
    const text = await module.snapshot(db, all(db));
    const rendered = all(db).map((query) => query.get().data);
    const browser = connect("ana", { snapshot: module.hydrate(text) });
    assert.deepEqual(
      all(browser).map((query) => query.get().data),
      rendered,
    );
    const [queue, , found] = await Promise.all(all(browser).map(loaded));
    await sql("UPDATE tickets SET rank = 999, title = '44' WHERE id = 1");
    await Promise.all([shows(queue, "2 3 4"), shows(found, "1 40 34")]);
    await browser.close();
  });

  await story("a guest of a share link reads every strategy", async () => {
    const guest = connect(undefined, { share: await value("SELECT link FROM teams WHERE id = 2") });
    const queries = [guest.query.queue(), guest.query.search({ words: "ticket" }), guest.query.ticket_count()];
    const [queue, found, count] = await Promise.all(queries.map(loaded));
    assert.deepEqual([shown(queue), shown(found), count.get().data.value], ["99", "99", 1]);
    await guest.close();
  });

  await story("a client that was generated for a window reads the same query as a rerun", async (db) => {
    const sorted = await loaded(db.query.by_title());
    assert.equal(shown(sorted), "1 10 11");
    await sql(`CREATE OR REPLACE FUNCTION by_title(n integer DEFAULT 3) RETURNS SETOF tickets STABLE
               BEGIN ATOMIC SELECT t FROM tickets t ORDER BY reverse(title) LIMIT n; END`);
    await shows(sorted, "10 20 30");
    await shows(await loaded(connect("ana").query.by_title({ n: 4 })), "10 20 30 40");
  });

  await story("the thin client reads every strategy", async () => {
    await sql("SELECT ship.sync('tickets', via => 'team_id'), ship.mutation('remove_tag', kind => 'request')");
    const thin = await generateClient(database, { folder: join(scratchFolder(), "sync"), flags: ["--thin"] });
    const db = thin.module.connect({ url: fanout.url, token: () => tokenFor("ana"), onDeadLetter: assert.fail });
    t.after(() => db.close());
    const [queue, count, tagged] = await Promise.all(
      [db.query.queue(), db.query.ticket_count(), db.query.tagged()].map(loaded),
    );
    assert.deepEqual(valuesOf(tagged), [
      { title: "Ticket 1", tag: null },
      { title: "Ticket 2", tag: "bug" },
    ]);
    db.mutate.file_ticket({ id: 50, title: "New", rank: 1, cost: 1 });
    assert.deepEqual([shown(queue), count.get().data.value], ["50:pending 1 2 3:leaving", 41]);
  });
});

test("a deployed client refuses a query that it would make the wrong result of", async (t) => {
  const { connect, sql } = await liveWorld(t, HELPDESK);
  const db = connect("ana");
  for (const [name, args, was, now] of [
    ["queue", {}, "ORDER BY t.rank", "ORDER BY t.rank DESC"],
    ["cards", {}, "LIMIT 2", "LIMIT 4"],
    ["next_title", {}, "BY tickets.rank", "BY tickets.cost"],
    ["per_stage", {}, "min(t.rank)", "max(t.rank)"],
    ["thread", { wanted: 1 }, "note.id DESC", "note.id"],
  ]) {
    const query = await loaded(db.query[name](args));
    const changed = name === "thread" ? "last_notes" : name;
    const [{ text }] = await sql("SELECT pg_get_functiondef($1::regproc) AS text", [changed]);
    assert.ok(text.includes(was), text);
    await sql(text.replace(was, now));
    await when(query, ({ failure }) => failure?.code === "schema_changed");
  }
  assert.equal(db.status.get().reload, true);
});

test("a deployed client sorts by an enum whose labels have changed", async (t) => {
  const schema = `${HELPDESK}
    CREATE FUNCTION by_stage() RETURNS SETOF tickets STABLE
    BEGIN ATOMIC SELECT t FROM tickets t ORDER BY stage DESC, id LIMIT 3; END;
    SELECT ship.live('by_stage');
    UPDATE tickets SET stage = 'done' WHERE id = 7; UPDATE tickets SET stage = 'waiting' WHERE id = 8;`;
  const { connect, sql } = await liveWorld(t, schema);
  const db = connect("ana");
  const [sorted, totals] = await Promise.all([db.query.by_stage(), db.query.per_stage()].map(loaded));
  assert.equal(shown(sorted), "7 8 1");
  await sql("ALTER TYPE stage ADD VALUE 'review' BEFORE 'done'; ALTER TYPE stage RENAME VALUE 'open' TO 'new'");
  await sql("UPDATE tickets SET stage = 'review' WHERE id = 9");
  await shows(sorted, "7 9 8");
  await when(totals, ({ data }) => `${data?.map(({ value }) => value.stage)}` === "new,waiting,review,done");
});

test("the client's averages and times are Postgres's", async (t) => {
  const { sql } = await world(t, { fanout: false });
  const random = seeded(1);
  const digits = (most) => String(Math.floor(10 ** (random() * most)));
  const sums = Array.from(
    { length: 500 },
    (_, at) => `${at % 5 ? "" : "-"}${at % 7 ? digits(15) : 0}${at % 3 ? `.0${digits(9)}` : ""}`,
  );
  const rows = await sql(
    "SELECT sum::text, count::text, (sum / count)::text AS mean FROM unnest($1::numeric[], $2::bigint[]) AS given (sum, count)",
    [sums, sums.map(() => digits(7))],
  );
  for (const { sum, count, mean } of rows) assert.equal(average(sum, BigInt(count)), mean, `${sum} / ${count}`);

  const times = await sql(`
    SELECT to_char(at, 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"') AS now, months, days, (at::date + days)::text AS day,
      to_char(at + make_interval(months => months, days => days, secs => 1.5), 'YYYY-MM-DD"T"HH24:MI:SS.US') AS sum
    FROM unnest('{2028-01-31 23:59:59, 2027-03-30}'::timestamp[]) at, unnest('{-13,-1,0,1}'::int[]) months, unnest('{-1,0,30}'::int[]) days`);
  for (const { now, months, days, day, sum } of times) {
    assert.deepEqual([later(now, months, days, 1_500_000), today(now, days)], [inUtc(sum), day]);
  }
});
