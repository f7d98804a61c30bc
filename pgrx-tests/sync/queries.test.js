// Includes, one-row queries, ship.query and the advice on indexes, through the protocol.
import assert from "node:assert/strict";
import { randomInt } from "node:crypto";
import { test } from "node:test";
import fc from "fast-check";
import { CREWS, itemsOf } from "../fixtures/index.js";
import { blocks, read } from "../fixtures/pages.js";
import { tokenFor, world } from "../harness/index.js";

const returning = (name, table, body) =>
  `CREATE FUNCTION ${name}(board int) RETURNS SETOF ${table} STABLE LANGUAGE sql AS '${body}';`;
const BOARDS = `
  CREATE TABLE people (id int PRIMARY KEY, name text, is_hidden boolean NOT NULL DEFAULT false);
  CREATE TABLE cards (id int PRIMARY KEY, board_id int, owner_id int REFERENCES people, parent_id int REFERENCES cards);
  CREATE TABLE labels (id int PRIMARY KEY, name text, user_id text);
  CREATE TABLE tags (card_id int REFERENCES cards, label_id int REFERENCES labels, gone_at timestamptz, PRIMARY KEY (card_id, label_id));
  INSERT INTO people SELECT generate_series(1, 4);
  INSERT INTO cards SELECT n, n % 2, n FROM generate_series(1, 4) n;
  INSERT INTO labels SELECT n, 'label', 'ana' FROM generate_series(1, 4) n;
  ALTER TABLE people ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON people USING (NOT is_hidden);
  ALTER TABLE cards ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON cards USING (coalesce(owner_id, 0) + id <> 4);
  GRANT SELECT ON people, cards TO ship_user;
  SELECT ship.sync('people'), ship.sync('cards'), ship.sync('labels', owner => 'user_id');
  SELECT ship.sync('tags', public => true, soft_delete => 'gone_at');
  ${returning("cards_on", "cards", "SELECT * FROM cards WHERE board_id = board")}`;
const INCLUDED = {
  owner_id: ["people", "id IN (SELECT owner_id FROM cards_on(board))"],
  tags: ["tags", "card_id IN (SELECT id FROM cards_on(board)) AND gone_at IS NULL"],
  "tags.label_id": ["labels", "id IN (SELECT label_id FROM expected_1(board))"],
  parent_id: ["cards", "id IN (SELECT parent_id FROM cards_on(board))"],
  cards: ["cards", "parent_id IN (SELECT id FROM cards_on(board))"],
};

test("included rows follow their foreign keys and their own access, in either direction", async (t) => {
  const seed = Number(process.env.SHIP_SEED ?? randomInt(2 ** 31));
  t.diagnostic(`SHIP_SEED=${seed}`);
  const expected = Object.values(INCLUDED).map(([table, where], n) =>
    returning(`expected_${n}`, table, `SELECT * FROM ${table} WHERE ${where}`),
  );
  const schema = `${BOARDS} ${expected.join("")} SELECT ship.live('cards_on', include => '{Owner_Id, tags.label_id, parent_id, cards}');`;
  const { sql, subscribe, settle } = await world(t, { schema });
  const own = { name: "cards_on", args: { board: 1 } };
  const steps = Object.keys(INCLUDED).map((include, n) => ({ ...own, include, expected: `expected_${n}` }));
  const ana = await subscribe("ana", [own, ...steps]);

  const id = fc.integer({ min: 1, max: 4 });
  const write = fc
    .tuple(id, id)
    .chain(([a, b]) =>
      fc.constantFrom(
        `UPDATE cards SET board_id = ${b % 2} WHERE id = ${a}`,
        `UPDATE cards SET owner_id = ${b} WHERE id = ${a}`,
        `UPDATE cards SET parent_id = nullif(${b}, ${a}) WHERE id = ${a}`,
        `UPDATE people SET name = 'name ${b}', is_hidden = ${b === 1} WHERE id = ${a}`,
        `UPDATE labels SET name = 'name ${b}', user_id = '${b === 1 ? "ben" : "ana"}' WHERE id = ${a}`,
        `INSERT INTO tags VALUES (${a}, ${b}) ON CONFLICT (card_id, label_id) DO UPDATE SET gone_at = CASE WHEN tags.gone_at IS NULL THEN now() END`,
        `DELETE FROM tags WHERE (card_id, label_id) = (${a}, ${b})`,
      ),
    );
  const filled = new Set();
  for (const writes of fc.sample(fc.array(write, { minLength: 1, maxLength: 3 }), {
    seed,
    numRuns: 120,
    unbiased: true,
  })) {
    await sql(writes.join("; "));
    await settle(ana);
    for (const scope of ana.replica.scopes) if (scope.rows().length > 0) filled.add(scope);
  }
  assert.equal(filled.size, ana.replica.scopes.length, "every step held rows at some time");
});

test("an include that cannot be followed is refused by name, also when a migration breaks it", async (t) => {
  const schema = `${BOARDS} CREATE TABLE notes (id int PRIMARY KEY, card_id int REFERENCES cards);
    CREATE TABLE links (a int REFERENCES cards, b int REFERENCES cards, PRIMARY KEY (a, b)); SELECT ship.sync('links', public => true);`;
  const { sql, fanout } = await world(t, { schema });
  const including = (path) => sql("SELECT ship.live('cards_on', include => ARRAY[$1])", [path]);
  await assert.rejects(including("board_id"), { detail: /No foreign key leads from table "cards" by "board_id"/ });
  await assert.rejects(including("notes"), { detail: /"notes" does not sync/ });
  await assert.rejects(including("links"), { hint: /links_a_fkey, links_b_fkey/ });
  await assert.rejects(including(Array(40).fill("parent_id").join(".")), { detail: /more than 32/ });

  await including("links_b_fkey");
  await assert.rejects(sql("ALTER TABLE links DROP CONSTRAINT links_b_fkey"), {
    message: /"cards_on" cannot be a live query/,
  });
  const body = { queries: [{ name: "cards_on", args: { board: 1 }, include: "owner_id" }] };
  assert.match(
    (await fanout.request("POST", "/v1/stream", { token: tokenFor("ana"), body })).json.error.message,
    /does not include "owner_id"/,
  );
});

test("a change that concerns one query does not read the stream's others again", async (t) => {
  const { sql, subscribe, settle } = await world(t, { schema: CREWS });
  const ana = await subscribe("ana", [itemsOf("harbor"), "my_items"]);
  ana.bytes = "";
  await sql("INSERT INTO projects VALUES ('mill', 'north'); UPDATE items SET title = 'Plane door' WHERE id = 'door'");
  await settle(ana);
  assert.deepEqual(ana.bytes.match(/(?<=event: scope\ndata: \{"query":)\d+/g), ["1"]);
});

test("ship.query runs any read-only function once, under the caller's row security", async (t) => {
  const schema = `${CREWS}
    CREATE FUNCTION search(text text, most int DEFAULT 5) RETURNS TABLE (id text, size bigint) LANGUAGE sql
      AS $$ SELECT id, length(title) FROM items WHERE title ILIKE '%' || text || '%' ORDER BY id LIMIT most $$;
    CREATE FUNCTION total(VARIADIC ids text[], OUT parts numeric) LANGUAGE plpgsql
      AS 'BEGIN parts := (SELECT sum(on_hand) FROM stock WHERE id = ANY (ids)); END';
    CREATE FUNCTION sneak() RETURNS SETOF text LANGUAGE sql AS 'DELETE FROM items RETURNING id';
    CREATE FUNCTION flood() RETURNS SETOF text LANGUAGE sql AS $$ SELECT repeat('x', 100000) FROM generate_series(1, 700) $$;
    SELECT ship.query('search'), ship.query('total'), ship.query('sneak'), ship.query('flood');`;
  const { sql, value, fanout } = await world(t, { schema });
  const run = async (name, args) =>
    (await fanout.request("POST", "/v1/fetch", { token: tokenFor("ana"), body: { name, args } })).json;

  assert.deepEqual(await run("search", { text: "A" }), {
    rows: [
      ["door", "9"],
      ["roof", "9"],
    ],
  });
  assert.deepEqual(await run("total", { ids: ["hinges", "screws", "rivets"] }), { rows: [["105"]] });
  assert.match((await run("sneak")).error.message, /read-only transaction/);
  assert.equal((await run("sneak")).error.code, "query_refused");
  assert.match((await run("flood")).error.message, /over the limit/);
  assert.match((await run("search", { text: 1 })).error.message, /argument "text" of "search"/);
  assert.match((await run("my_items")).error.message, /query "my_items" does not exist/);
  await sql("SELECT ship.drop_query('search')");
  assert.match((await run("search", { text: "A" })).error.message, /does not exist/);
  assert.equal(await value("SELECT count(*)::int FROM items"), 3);
});

test("the caller's id counts as such however a schema's own function reads it", async (t) => {
  const { sql, value, subscribe } = await world(t, { schema: CREWS });
  const CLAIMS = "nullif(current_setting('request.jwt.claims', true), '')";
  const declare = (body) =>
    sql(`DROP FUNCTION IF EXISTS mine, initial, me; CREATE FUNCTION me() RETURNS text STABLE LANGUAGE sql AS $$ SELECT ${body} $$;
      CREATE FUNCTION mine() RETURNS SETOF items STABLE LANGUAGE sql AS 'SELECT * FROM items WHERE notes = (SELECT me())';
      CREATE FUNCTION initial(item text) RETURNS void LANGUAGE sql AS 'UPDATE items SET notes = me() WHERE id = item';
      SELECT ship.live('mine', strategy => 'rows'), ship.mutation('initial')`);
  await sql(
    `CREATE FUNCTION claims() RETURNS jsonb STABLE RETURN coalesce(nullif(current_setting('request.jwt.claim', true), ''), ${CLAIMS})::jsonb`,
  );
  const spellings = [
    `${CLAIMS}::json ->> 'sub'`,
    `coalesce(nullif(current_setting('request.jwt.claim.sub', true), ''), ${CLAIMS}::jsonb ->> 'sub')`,
    "claims() ->> 'sub'",
  ];
  for (const body of spellings) {
    await sql("UPDATE items SET notes = ''");
    await declare(body);
    assert.equal(await value("SELECT kind FROM ship.mutations WHERE name = 'initial'"), "accepted");
    const ana = await subscribe("ana", ["mine"]);
    await ana.mutate("initial", { item: "door" });
    assert.deepEqual(ana.column("notes"), ["ana"]);
    ana.leave();
  }
  for (const body of [
    "claims() ->> 'email'",
    "upper(claims() ->> 'sub')",
    "coalesce(current_setting('app.user', true), claims() ->> 'sub')",
  ]) {
    await assert.rejects(declare(body), { detail: /me\(\) cannot be evaluated/ });
  }
});

test("a predicate that no index serves gets the statement that mends it", async (t) => {
  const { sql, client } = await (await world(t, { schema: CREWS, fanout: false })).session();
  const hints = [];
  client.on("notice", ({ hint }) => hints.push(hint));
  const advice = async (where) => {
    await sql(
      `CREATE OR REPLACE FUNCTION q(a text) RETURNS SETOF items STABLE LANGUAGE sql AS $$ SELECT * FROM items WHERE ${where} $$`,
    );
    await sql("SELECT ship.live('q')");
    return hints.splice(0);
  };
  assert.deepEqual(await advice("project_id = a AND title = a"), []);
  assert.deepEqual(await advice("title <> a"), []);
  assert.deepEqual(await advice("notes = '' AND title = a"), ["CREATE INDEX ON public.items (title);"]);
  const [statement] = await advice("id = a OR notes = a");
  await sql(statement);
  assert.deepEqual(await advice("id = a OR notes = a"), []);
});

for (const page of ["queries", "security", "troubleshooting"]) {
  test(`the SQL examples of docs/reference/${page}.md run`, async (t) => {
    const examples = blocks(`reference/${page}.md`, "sql");
    assert.ok(examples.length > 0);
    const { sql } = await world(t, { schema: read("examples/punchlist/schema.sql"), fanout: false });
    for (const example of examples) await sql(example);
  });
}
