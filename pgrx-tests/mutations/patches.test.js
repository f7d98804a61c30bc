// Derived updates of writable columns.
import assert from "node:assert/strict";
import { test } from "node:test";
import { boards } from "../fixtures/mutations.js";

const CARDS = "patch:public.cards";
const key = { id: 1 };

test("a patch sets and increments its fields, over HTTP and from SQL", async (t) => {
  const { ana, mutate, sql } = await boards(t);
  assert.equal(
    await ana.mutate(CARDS, { key, set: { title: "one", up: 2 }, inc: { votes: "9007199254740992" } }),
    undefined,
  );
  await mutate(CARDS, { key, set: { up: null }, inc: { votes: 1 } });
  assert.deepEqual(await sql("SELECT title, up, votes FROM cards WHERE id = 1"), [
    { title: "one", up: null, votes: "9007199254740993" },
  ]);
});

test("a patch is refused with its cause, and changes nothing", async (t) => {
  const { ana, sql } = await boards(t);
  const before = await sql("TABLE cards");
  for (const [args, sqlstate, cause, name = CARDS] of [
    [{ key, set: { title: "x", board_id: 1 } }, "42501", /column "board_id" of table "cards" is not writable/],
    [{ key, set: { id: 7 } }, "42501", /"id".*not writable/],
    [{ key, set: { secret: "x" } }, "42501", /"secret".*not writable/],
    [{ key, set: { 'no"where': "x" } }, "42501", /not writable/],
    [{ key, inc: { title: 1 } }, "42804", /"title".*not a number/],
    [{ key, set: { votes: 1 }, inc: { votes: 1 } }, "22023", /both set and increment/],
    [{ key, set: { title: null } }, "22023", /"title".*null/],
    [{ key, inc: { up: null } }, "22023", /"up".*null/],
    [{ key }, "22023", /no column/],
    [{ key: { title: "new" }, set: { votes: 1 } }, "22023", /key \(id\)/],
    [{ key, sett: { votes: 1 } }, "22023", /sett/],
    [{ key, inc: { votes: -1 } }, "23514", /cards_votes_check/],
    [{ key: { id: 9 }, set: { title: "x" } }, "P0002", /missing, or not yours/],
    [{ key, set: { name: "x" } }, "42883", /does not exist/, "patch:public.teams"],
  ]) {
    const refusal = await ana.mutate(name, args);
    assert.match(refusal.message, cause);
    assert.equal(refusal.sqlstate, sqlstate, refusal.message);
  }
  assert.deepEqual(await sql("TABLE cards"), before);
});

test("a patch follows its declaration", async (t) => {
  const { ana, sql } = await boards(t);
  const retitle = () => ana.mutate(CARDS, { key, set: { title: "one" } });
  const view = async () => (await sql("SELECT * FROM ship.mutations WHERE name = $1", [CARDS]))[0];
  assert.equal(await retitle(), undefined);
  const before = await view();
  assert.equal(before.kind, "request");
  assert.match(before.reasons.join("\n"), /Incrementing column "votes".*\n.*"up".*cycle|cycle.*\n.*"votes"/);

  await sql("SELECT ship.sync('cards', via => 'board_id', writable => '{votes}')");
  assert.equal((await retitle()).sqlstate, "42501");
  assert.equal((await view()).kind, "accepted");
  assert.notEqual((await view()).contract_hash, before.contract_hash);
});

test("a patch takes any names and key types, and keeps a bounded number of plans", async (t) => {
  const columns = Array.from({ length: 8 }, (_, index) => `c${index}`);
  const { session, sql } = await boards(
    t,
    `CREATE SCHEMA "My App"; CREATE EXTENSION citext SCHEMA "My App";
     CREATE TABLE "My App"."Order" ("a""b" "My App".citext, n int, who text, ${columns.map((name) => `${name} jsonb`)},
       PRIMARY KEY (n, "a""b"));
     INSERT INTO "My App"."Order" VALUES ('Door', 1, 'ana');
     SELECT ship.sync('"My App"."Order"', owner => 'who', writable => '{${columns}}');`,
    { fanout: false },
  );
  const backend = await session();
  const [{ name }] = await sql("SELECT name FROM ship.mutations WHERE name LIKE '%Order%'");
  for (let subset = 1; subset < 256; subset++) {
    const set = Object.fromEntries(columns.filter((_, bit) => subset & (1 << bit)).map((column) => [column, [subset]]));
    await backend.sql("SELECT ship.mutate($1, $2)", [name, { key: { 'a"b': "DOOR", n: 1 }, set }]);
  }
  assert.deepEqual(await sql(`SELECT c0, c7 FROM "My App"."Order"`), [{ c0: [255], c7: [255] }]);
  const [{ plans }] = await backend.sql(`SELECT count(*)::int AS plans FROM pg_backend_memory_contexts
    WHERE name = 'CachedPlanSource' AND ident LIKE 'UPDATE "My App"%'`);
  assert.ok(plans > 0 && plans <= 64, `${plans} plans`);
});
