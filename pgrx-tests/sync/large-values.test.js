// No value, from any writer, takes a backend's memory or ends the cluster.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { liveQueryOf } from "../fixtures/index.js";
import { ORDINARY_USER, run, world } from "../harness/index.js";

const MB = 1 << 20;
const NOTES = `
  CREATE TYPE wrapped AS (label text, amounts numeric[]);
  CREATE TABLE notes (
    id int PRIMARY KEY, author text NOT NULL, title text, body text, data jsonb, amounts numeric[], nested wrapped);
  SELECT ship.sync('notes', owner => 'author', writable => '{title,body,data,amounts,nested}'), ship.history('notes');
  ${liveQueryOf("notes", "my_notes")}
  CREATE FUNCTION set_data(id int, data jsonb) RETURNS void
  BEGIN ATOMIC UPDATE notes SET data = set_data.data WHERE notes.id = set_data.id; END;
  CREATE FUNCTION set_title(id int, title text) RETURNS void
  BEGIN ATOMIC UPDATE notes SET title = set_title.title WHERE notes.id = set_title.id; END;
  CREATE FUNCTION pad(id int, bytes int) RETURNS void LANGUAGE plpgsql AS $$
  BEGIN UPDATE notes SET body = repeat('x', bytes) WHERE notes.id = pad.id; END $$;
  SELECT ship.mutation('pad', kind => 'server'), ship.mutation('set_data'), ship.mutation('set_title');
  INSERT INTO notes (id, author) VALUES (1, 'ana'), (2, 'ben');`;
const LOG_BYTES = "SELECT coalesce(sum(octet_length(facts)), 0)::int FROM ship.log";
const huge = (count) => Array(count).fill("1e131071").join(",");

/** A session, with a reader of its backend's memory in bytes. */
async function measured(session) {
  const { sql } = await session();
  const [{ pid }] = await sql("SELECT pg_backend_pid() AS pid");
  const memory = (name) => 1024 * Number(readFileSync(`/proc/${pid}/status`, "utf8").match(`${name}:\\s*(\\d+)`)[1]);
  return { sql, pid, memory };
}

test("under a cap on memory", async (t) => {
  const made = await world(t, { schema: NOTES, memoryCap: 400 * MB, settings: { shared_buffers: "16MB" } });
  const { sql, value, subscribe, settle, fanout } = made;
  const ben = await subscribe("ben", ["my_notes"]);

  await t.test(
    "a mutation whose small argument would print as a huge value is refused, and logs none of it",
    async () => {
      const ana = await subscribe("ana", ["my_notes"]);
      for (const count of [5, 700, 3700, 100_000]) {
        const writes = [
          `{"name": "set_data", "args": {"id": 1, "data": [${huge(count)}]}}`,
          JSON.stringify({
            name: "patch:public.notes",
            args: { key: { id: 1 }, set: { amounts: huge(count).split(",") } },
          }),
          JSON.stringify({
            name: "patch:public.notes",
            args: { key: { id: 1 }, set: { nested: `(a,"{${huge(count)}}")` } },
          }),
        ];
        const [first, { client }] = [ana.writer.written + 1, ana.writer];
        ana.writer.written += writes.length;
        const body = `{"client": "${client}", "first": ${first}, "acknowledged": ${first - 1}, "writes": [${writes}]}`;
        const { json, text } = await fanout.request("POST", "/v1/mutate", { token: ana.token(), body });
        const refusals = json.refusals?.map(({ sqlstate, message }) => `${sqlstate} ${message}`);
        assert.equal(refusals?.length, 3, text);
        for (const refusal of refusals) assert.match(refusal, /^54000 .* over the limit of (256 KB|32 MB)/);
      }
      assert.match((await ana.mutate("pad", { id: 1, bytes: 40 * MB })).message, /row is over the limit of 32 MB/);
      const call = sql("SELECT ship.mutate('set_data', $1)", [`{"id": 1, "data": [${huge(100_000)}]}`]);
      await assert.rejects(call, { code: "54000" });
      assert.ok((await value(LOG_BYTES)) < 10_000);
      await settle(ana);
      ana.leave();
    },
  );

  const OVERSIZED = {
    body: "repeat('x', 100 << 20)",
    data: `'[${huge(20_000)}]'`,
    amounts: "array_fill(NULL::numeric, '{20000000}')",
    nested: `('a', '{${huge(20_000)}}')`,
  };
  for (const [column, oversized] of Object.entries(OVERSIZED)) {
    await t.test(`plain SQL stores an oversized ${column}, and only that row's readers notice`, async () => {
      const ana = await subscribe("ana", ["my_notes"]);
      await settle(ben);
      const sent = ben.bytes.length;
      await sql(`UPDATE notes SET ${column} = ${oversized} WHERE id = 1`);
      await ana.until(() => ana.errors.length > 0).catch(() => {});
      assert.deepEqual([ana.errors[0].code, /32 MB/.test(ana.errors[0].message)], ["query_refused", true]);
      assert.equal(await ana.writer.mutate("set_title", { id: 1, title: column }), undefined);
      await sql(`UPDATE notes SET ${column} = NULL WHERE id = 1`);

      await settle(ben, await subscribe("ana", ["my_notes"]).then((again) => t.after(() => again.leave()) ?? again));
      assert.deepEqual([ben.starts, ben.errors], [["load"], []]);
      assert.doesNotMatch(ben.bytes.slice(sent), /"ben"/);
      assert.ok((await value(LOG_BYTES)) < 20_000);
      const history = await sql(`SELECT old_state, new_state FROM ship.changes('notes', 1, '${column}', "limit" => 2)`);
      assert.deepEqual(history.flatMap(Object.values), Array(4).fill("purged"));
    });
  }

  await t.test("a large row that is within the limit syncs, and can be undone", async () => {
    const ana = await subscribe("ana", ["my_notes"]);
    await sql("SELECT ship.mutate('set_data', $1, 'numbers')", [
      `{"id": 1, "data": [${huge(1)}, 0.5e-300, "\\u0001"]}`,
    ]);
    await ana.until(() => ana.rows()[0].data !== null);
    await sql("SELECT ship.undo('numbers')");
    await sql("UPDATE notes SET body = repeat('é', 6 << 20) WHERE id = 1");
    await ana.until(() => ana.rows()[0].body?.length === 6 * MB && ana.rows()[0].data === null);
    await sql("UPDATE notes SET body = NULL");
    ana.leave();
  });

  await t.test("looking back over more than fits in memory is refused, and so is a huge author", async () => {
    await sql("UPDATE notes SET body = repeat('x', 1 << 20) WHERE id = 1");
    const before = await value("SELECT clock_timestamp()::text");
    await sql("DO $$ BEGIN FOR n IN 1..150 LOOP UPDATE notes SET title = n WHERE id = 1; END LOOP; END $$");
    await assert.rejects(sql("SELECT ship.as_of('notes', 1, $1)", [before]), { code: "54000" });
    const claims = `SELECT set_config('request.jwt.claims', json_build_object('sub', repeat('x', 1000))::text, true)`;
    await assert.rejects(sql(`${claims}; UPDATE notes SET title = 'by nobody'`), { code: "54000" });
  });
});

test("wherever memory runs out, the statement or its session fails and the cluster goes on", async (t) => {
  const { sql, session, subscribe, settle } = await world(t, { schema: NOTES, settings: {} });
  const ben = await subscribe("ben", ["my_notes"]);
  await sql(`CREATE TABLE source AS SELECT repeat('x', 2 << 20) AS body; SELECT ship.pii('notes', 'body', 'id')`);
  const outcomes = new Set();
  for (let spare = 1; !outcomes.has("stored"); spare += 1) {
    const writer = await measured(session);
    await writer.sql("BEGIN; UPDATE notes SET body = 'warm' WHERE id = 1; SAVEPOINT s");
    await run("prlimit", [`--pid=${writer.pid}`, `--data=${writer.memory("VmData") + spare * MB}`], ORDINARY_USER);
    const stored = writer.sql("UPDATE notes SET body = (TABLE source) WHERE id = 1; ROLLBACK");
    outcomes.add(
      await stored.then(
        () => "stored",
        ({ severity, code }) => `${severity} ${code}`,
      ),
    );
    await writer.sql("ROLLBACK").catch(() => {});
  }
  assert.deepEqual([...outcomes].sort(), ["ERROR 53200", "FATAL 53200", "stored"]);
  await settle(ben);
  assert.deepEqual(ben.starts, ["load"]);
});

for (const [count, bytes] of [
  [10_000, 20],
  [2000, 20_000],
]) {
  test(`${count} open savepoints around rows of ${bytes} bytes cost little more than in a table that does not sync`, async (t) => {
    const schema = `${NOTES} CREATE TABLE unsynced (LIKE notes INCLUDING ALL);`;
    const { session, subscribe, settle } = await world(t, { schema, memoryCap: 400 * MB });
    async function privateBytes(table) {
      const { sql, memory } = await measured(session);
      const insert = (n) => `INSERT INTO ${table} (id, author, body) VALUES (${10 + n}, 'cy', repeat('x', ${bytes}))`;
      await sql(`BEGIN; ${insert(-1)}`);
      for (let first = 0; first < count; first += 100) {
        await sql(Array.from({ length: 100 }, (_, n) => `SAVEPOINT s${first + n}; ${insert(first + n)}`).join(";"));
      }
      const used = memory("RssAnon");
      await sql("ROLLBACK TO s333; COMMIT");
      return used;
    }
    const cy = await subscribe("cy", ["my_notes"]);
    const [unsynced, synced] = [await privateBytes("unsynced"), await privateBytes("notes")];
    t.diagnostic(`${Math.round(synced / MB)} MB, against ${Math.round(unsynced / MB)}`);
    assert.ok(synced < 1.5 * unsynced, `${synced} bytes, against ${unsynced}`);
    await settle(cy);
    assert.equal(cy.rows().length, 334);
  });
}
