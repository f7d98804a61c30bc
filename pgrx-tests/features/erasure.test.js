// PII in the log, on the schema of docs/guides/erasure.md.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { liveQueryOf } from "../fixtures/index.js";
import { blocks } from "../fixtures/pages.js";
import { world } from "../harness/index.js";

const [START, BLANK] = blocks("guides/erasure.md", "sql");
const hex = (text) => Buffer.from(text).toString("hex");
const job = (id, name, phone = "") => `INSERT INTO jobs VALUES ('${id}', 'ana', 'A job', '${name}', '${phone}');`;

const SCHEMA = `${START} ${liveQueryOf("jobs", "my_jobs")}
  CREATE FUNCTION client_of(job uuid) RETURNS text LANGUAGE sql AS 'SELECT client_name FROM jobs WHERE id = job';
  CREATE FUNCTION complain(job uuid) RETURNS void LANGUAGE plpgsql AS $$ BEGIN RAISE '% says no', client_of(job); END $$;
  CREATE FUNCTION echo(job uuid) RETURNS uuid RETURN job;
  SELECT ship.mutation(name, 'server') FROM unnest('{client_of,complain,echo}'::text[]) name;
  CREATE TABLE calls (id int PRIMARY KEY, caller bigint, said text);
  CREATE INDEX ON calls (caller);
  SELECT ship.sync('calls', public => true), ship.pii('calls', 'SAID', 'Caller');`;

test("erasure", async (t) => {
  const { sql, value, session, database, cluster, subscribe, settle } = await world(t, { schema: SCHEMA });
  const ana = await subscribe("ana", ["my_jobs"]);
  const dumped = async (...texts) => {
    const dump = await cluster.client("pg_dump", [database.url]);
    return texts.filter((text) => dump.includes(text) || dump.includes(hex(text)));
  };
  const keys = (subject) =>
    value("SELECT ARRAY(SELECT encode(secret, 'hex') FROM ship.secrets WHERE subject = $1)", [subject]);
  const keyed = () =>
    value("SELECT ARRAY(SELECT DISTINCT subject FROM ship.secrets WHERE length(subject) < 9 ORDER BY 1)");

  await t.test("subscribers get the value, and after a purge a dump has neither it nor its key", async () => {
    const [id, other] = [randomUUID(), randomUUID()];
    await sql(job(id, "Ada Quill") + job(other, "Bo Reed"));
    await ana.mutate("patch:public.jobs", { key: { id }, set: { client_name: "Ada Stone" } });
    assert.deepEqual(ana.column("client_name"), ["Ada Stone", "Bo Reed"]);
    assert.deepEqual(await dumped("Ada Quill", "Ada Stone"), ["Ada Stone"]);

    const keyedCall = (name, key) => value("SELECT ship.mutate($1, $2, $3)", [name, { job: id }, key]);
    assert.equal(await keyedCall("client_of", "for Ada Stone"), "Ada Stone");
    await keyedCall("echo", "echo");
    const writes = ["client_of", "complain"].map((name) => ({ name, args: { job: id } }));
    const first = ana.writer.written + 1;
    assert.equal((await ana.writer.write(writes))[1].message, "Ada Stone says no");
    const [key] = await keys(id);
    assert.deepEqual(await dumped(key), [key]);

    await ana.writer.write([{ name: "purge_job", args: { job: id } }]);
    assert.deepEqual(await dumped("Ada Quill", "Ada Stone", key), []);
    assert.equal((await keys(other)).length, 1);
    const { refusals } = (await ana.writer.post(first, writes)).json;
    assert.deepEqual(
      refusals.map(({ sqlstate }) => sqlstate),
      ["SY002", "P0001"],
    );
    await assert.rejects(keyedCall("client_of", "for Ada Stone"), /already applied.*erased its result/);
    assert.equal(await keyedCall("echo", "echo"), id);
    await settle(ana);
    await ana.mutate("echo", { job: id });
    assert.equal(await value("SELECT sum(held_bytes)::int FROM ship.clients"), id.length + 6 + 100);
  });

  await t.test(
    "declaring encrypts what was logged before, also under an older name and of rows that are gone",
    async () => {
      const [id, gone] = [randomUUID(), randomUUID()];
      await sql(job(id, "Cy Marsh", "555-0101") + job(gone, "Di Fox", "555-0102"));
      await sql(`UPDATE jobs SET phone = '555-0103' WHERE id = '${id}'; DELETE FROM jobs WHERE id = '${gone}'`);
      await sql("ALTER TABLE jobs RENAME phone TO mobile");
      assert.equal((await dumped("555-0101", "555-0102")).length, 2);
      await sql(`UPDATE jobs SET mobile = '555-0104' WHERE id = '${id}'; SELECT ship.pii('jobs', 'mobile', 'id')`);
      assert.deepEqual([await dumped("555-0101", "555-0102", "555-0103"), await keys(gone)], [[], []]);
      await sql("ALTER TABLE jobs RENAME mobile TO phone");
      await sql(`UPDATE jobs SET phone = '555-0105' WHERE id = '${id}'`);
      await sql(`UPDATE jobs SET phone = '555-0106' WHERE id = '${id}'; ALTER TABLE jobs DROP phone`);
      await sql("ALTER TABLE jobs ADD phone text");
      assert.deepEqual(await dumped("555-01"), []);
    },
  );

  await t.test("ship.shred erases the past of a row that stays, unless it is rolled back", async () => {
    const [, id] = BLANK.match(/id = '(.*?)'/);
    await sql(job(id, "Eve Lark"));
    const before = await keys(id);
    await sql(`BEGIN; SAVEPOINT s; SELECT ship.shred('jobs', '${id}'); ROLLBACK TO s; COMMIT`);
    assert.deepEqual(await keys(id), before);
    await sql(BLANK);
    assert.deepEqual(await dumped("Eve Lark", ...before), []);
    await sql(`SELECT ship.shred('jobs', upper('${id}')); UPDATE jobs SET title = 'Later' WHERE id = '${id}'`);
    assert.deepEqual(await keys(id), []);
  });

  await t.test("a key goes with its subject's last row, however that goes", async () => {
    await sql("INSERT INTO calls SELECT n, n / 2, 'secret words' FROM generate_series(2, 11) n");
    await sql("INSERT INTO calls VALUES (12, NULL, 'secret words'); DELETE FROM calls WHERE id IN (2, 3, 4, 12)");
    assert.deepEqual(await keyed(), ["2", "3", "4", "5"]);
    await sql("UPDATE calls SET caller = 3 WHERE caller = 2");
    assert.deepEqual(await keyed(), ["3", "4", "5"]);

    const [one, two] = [await session(), await session()];
    await one.sql("BEGIN; DELETE FROM calls WHERE id = 8; PREPARE TRANSACTION 'one'");
    const second = two.sql("DELETE FROM calls WHERE id = 9");
    await database.reaches("SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted)");
    await Promise.all([one.sql("COMMIT PREPARED 'one'"), second]);
    assert.deepEqual(await keyed(), ["3", "5"]);

    await sql("SELECT ship.import('calls'); DELETE FROM calls WHERE caller = 5");
    assert.deepEqual(await keyed(), ["3"]);
    await sql("TRUNCATE calls");
    assert.deepEqual([await keyed(), await dumped("secret words")], [[], []]);
  });

  await t.test(
    "a transaction that fills several rows of the log, and rolls some back, is sealed throughout",
    async () => {
      const many = "INSERT INTO calls SELECT n, n % 3, repeat('secret words', 1000) FROM generate_series(10, 70) n";
      await sql(`BEGIN; INSERT INTO calls VALUES (1, 1, 'secret words'); SAVEPOINT s; ${many}; ROLLBACK TO s;
      ${many}; UPDATE calls SET said = 'other'; DELETE FROM calls WHERE caller <> 1; COMMIT`);
      assert.deepEqual([await keyed(), await dumped("secret words")], [["1"], []]);
    },
  );

  await t.test("a legal hold keeps the key until the pruning after it", async () => {
    await sql("SELECT ship.legal_hold('audit'); DELETE FROM calls");
    await sql("CALL ship.prune()");
    await assert.rejects(sql("SELECT ship.shred('calls', '1')"), /legal hold/);
    assert.deepEqual(await keyed(), ["1"]);
    await sql("SELECT ship.drop_legal_hold('audit')");
    await sql("CALL ship.prune()");
    assert.deepEqual(await keyed(), []);
  });

  await t.test("what would defeat erasure is refused", async () => {
    for (const [statement, message] of [
      ["SELECT ship.mutation('purge_job')", /cannot be a mutation/],
      ["SELECT ship.pii('calls', 'id', 'caller')", /part of the primary key/],
      ["ALTER TABLE calls DROP caller", /subject "caller"/],
      ["ALTER TABLE calls ALTER caller TYPE numeric", /must be a uuid, an integer or text/],
      ["SELECT ship.unsync('calls')", /has a PII column/],
      ["SELECT ship.shred('calls', 'nobody')", /no subject that could have this value/],
      ["SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; SELECT ship.pii('jobs', 'title', 'id')", /READ COMMITTED/],
      ["SET LOCAL ROLE ship_user; TABLE ship.secrets", /permission denied/],
      ["SET LOCAL ROLE ship_user; SELECT ship.shred('calls', '1')", /must be owner/],
    ]) {
      await assert.rejects(sql(statement), message);
    }
  });

  await t.test("a restored database seals and shreds, and dropping a table takes its keys", async () => {
    await sql("INSERT INTO calls VALUES (1, 1, 'secret words')");
    const copy = await cluster.createDatabase();
    await cluster.psql(copy, await cluster.client("pg_dump", [database.url]));
    await copy.sql("INSERT INTO calls VALUES (2, 2, 'secret words'); DELETE FROM calls WHERE id = 1");
    assert.deepEqual(await copy.sql("SELECT subject FROM ship.secrets WHERE length(subject) < 9"), [{ subject: "2" }]);
    assert.deepEqual(await copy.sql("SELECT FROM ship.log WHERE position('secret words' IN facts) > 0"), []);
    await copy.close();
    await sql("UPDATE calls SET said = 'secret words again'; DROP TABLE calls");
    assert.deepEqual([await keyed(), await dumped("secret words")], [[], []]);
  });
});
