// No document, fork, patch or policy takes a backend past its memory or its stack.
import assert from "node:assert/strict";
import { test } from "node:test";
import { NOTES } from "../fixtures/notes.js";
import { world } from "../harness/index.js";

test("under a cap on memory", async (t) => {
  const { sql, value } = await world(t, { schema: NOTES, fanout: false, memoryCap: 512 << 20 });
  let [pages, edits] = [0, 0];
  const newPage = (body) => value(`INSERT INTO pages VALUES (${++pages}, 'north', ${body}) RETURNING id`);
  async function type(key, op, base) {
    const [head] = await sql("SELECT rev, id AS after FROM pages_body_edits WHERE row_id = $1 ORDER BY rev DESC", [
      key,
    ]);
    const args = { document: "pages_body", key, ...(base ?? head), id: `${++edits}`, op };
    await sql("SELECT ship.mutate('ship:text', $1)", [JSON.stringify(args)]);
    return head;
  }
  const length = (id) => value("SELECT length(ship.plain_text('pages', 'body', $1::int))", [id]);
  const HEAVY = Object.fromEntries(Array.from({ length: 32 }, (_, at) => [`m${at}`, "x".repeat(4096)]));
  const times = (count, ...parts) => Array(count).fill(parts).flat();
  const tooLarge = { code: "54000", message: /at most 64 MB/ };

  await t.test("small edits cannot multiply a document's marks", async () => {
    const id = await newPage("repeat('x', 40000)");
    const before = await type(id, times(10_000, 1, [1, { bold: true }]));
    await assert.rejects(type(id, [[20_000, HEAVY]]), tooLarge);
    await type(id, [20_000, [20_000, HEAVY]]);
    await assert.rejects(type(id, [20_000, ...times(10_000, 1, "y")]), tooLarge);
    await assert.rejects(type(id, [20_000, ...times(10_000, 1, -1)]), tooLarge);
    await type(id, times(10_000, 1, "z"));
    await assert.rejects(type(id, [[10_000, HEAVY]], before), tooLarge);
    assert.equal(await length(id), 50_000);
  });

  await t.test("an op of too many parts is refused", async () => {
    await assert.rejects(type(await newPage("'x'"), times(300_000, 1, -1)), { message: /parts would take over 64 MB/ });
  });

  await t.test("a huge column is refused, and the longest is compared", async () => {
    const id = await newPage("repeat('a ', 2000000)");
    await sql("UPDATE pages SET body = 'b' || body || 'b' WHERE id = $1", [id]);
    assert.equal(await length(id), 4_000_002);
    await assert.rejects(sql("UPDATE pages SET body = repeat('a ', 15000000) WHERE id = $1", [id]), /at most 4194304/);
    await sql(`CREATE TABLE books (id int PRIMARY KEY, body text); INSERT INTO books VALUES (1, repeat('x', 5000000));
      SELECT ship.sync('books', public => true)`);
    await assert.rejects(sql("SELECT ship.collab('books', 'body')"), { detail: /over 4194304 characters/ });
  });

  await t.test("a fork stops at its limit", async () => {
    await sql(`CREATE TABLE racks (id uuid PRIMARY KEY);
      CREATE TABLE sheets (id uuid PRIMARY KEY, rack uuid REFERENCES racks ON DELETE CASCADE, cells jsonb);
      INSERT INTO racks VALUES (md5('')::uuid);
      INSERT INTO sheets SELECT gen_random_uuid(), md5('')::uuid, ('[' || repeat('1e131071,', 60) || '0]')::jsonb
      FROM generate_series(1, 100);
      SELECT ship.sync('racks', public => true), ship.sync('sheets', via => 'rack')`);
    await assert.rejects(sql("SELECT ship.fork('racks', md5('')::uuid)"), {
      code: "54000",
      message: /a fork is limited/,
    });
  });

  await t.test("a patch of very many fields is refused", async () => {
    await sql("SELECT ship.sync('pages', via => 'team', writable => '{team}')");
    const patch = `SELECT ship.mutate('patch:public.pages', jsonb_build_object('key', '{"id": 1}'::jsonb, 'set',
      (SELECT jsonb_object_agg(n, 0) FROM generate_series(1, 300000) n)))`;
    await assert.rejects(sql(patch), { code: "54000", message: /over the limit of 2 MB/ });
  });

  await t.test("helpers that nest deeply, or double their argument, are compiled or refused", async () => {
    for (const [name, wrap, outcome] of [
      ["twice", (inner) => `${inner}($1 || $1)`, undefined],
      ["deep", (inner) => `${"lower(".repeat(180)}${inner}($1)${")".repeat(180)}`, "54001"],
    ]) {
      const helpers = Array.from({ length: 60 }, (_, at) => {
        return `CREATE FUNCTION ${name}${at}(text) RETURNS text STABLE RETURN ${wrap(at ? `${name}${at - 1}` : "lower")};`;
      });
      await sql(`${helpers.join("")} CREATE TABLE ${name} (id text PRIMARY KEY); GRANT SELECT ON ${name} TO ship_user;
        ALTER TABLE ${name} ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON ${name} USING (id = ${name}59('x'))`);
      const code = await sql(`SELECT ship.sync('${name}')`).then(
        () => undefined,
        (error) => error.code,
      );
      assert.equal(code, outcome, name);
    }
  });
});
