// Upserts, arrays and the size limit, as Postgres applies them.
import assert from "node:assert/strict";
import { test } from "node:test";
import { boards, mutationOf } from "../fixtures/mutations.js";

const ARRAYS =
  mutationOf("vote(ids int[])", "UPDATE cards SET votes = votes + 1 WHERE id = ANY (ids)") +
  mutationOf("vote_two(a int, b int)", "UPDATE cards SET votes = votes + 1 WHERE id IN (a, b)") +
  mutationOf("remove(ids int[])", "DELETE FROM cards USING unnest(ids) gone WHERE id = gone") +
  mutationOf(
    "retitle(ids int[], titles text[])",
    "UPDATE cards SET title = u.title FROM unnest(ids, titles) u (id, title) WHERE cards.id = u.id",
  ) +
  mutationOf(
    "add(board int, ids int[], titles text[])",
    "INSERT INTO cards (id, board_id, title) SELECT id, board, title FROM unnest(ids, titles) u (id, title)",
  );

test("an array op applies once to each distinct key, and an empty one succeeds", async (t) => {
  const { ana, column } = await boards(t, ARRAYS);
  assert.equal(await ana.mutate("vote", { ids: [1, 2, 1] }), undefined);
  assert.equal(await ana.mutate("vote_two", { a: 2, b: 2 }), undefined);
  assert.equal(await ana.mutate("vote", { ids: [] }), undefined);
  assert.equal(await ana.mutate("add", { board: 1, ids: [], titles: [] }), undefined);
  assert.equal(await ana.mutate("remove", { ids: [3, 3] }), undefined);
  assert.deepEqual(await column("votes"), { 1: 1, 2: 2 });
});

test("an array op that misses one key is refused whole, the same for missing and not yours", async (t) => {
  const { ana, column } = await boards(t, ARRAYS);
  const refusals = [];
  for (const other of [8, 9, null]) refusals.push({ ...(await ana.mutate("vote", { ids: [1, other] })), n: 0 });
  assert.equal(refusals[0].sqlstate, "P0002");
  assert.deepEqual(refusals, [refusals[0], refusals[0], refusals[0]]);
  assert.equal((await ana.mutate("remove", { ids: [1, 9] })).sqlstate, "P0002");
  assert.equal((await ana.mutate("vote_two", { a: 1, b: 9 })).sqlstate, "P0002");
  assert.deepEqual(await column("votes"), { 1: 0, 2: 0, 3: 0 });
});

test("arrays side by side give each row its own values, and one key cannot take two", async (t) => {
  const { ana, column } = await boards(t, ARRAYS);
  await ana.mutate("add", { board: 1, ids: [4, 5], titles: ["four", "five"] });
  await ana.mutate("retitle", { ids: [2, 1], titles: ["two", "one"] });
  assert.equal((await ana.mutate("retitle", { ids: [3, 3], titles: ["a", "b"] })).sqlstate, "21000");
  assert.equal((await ana.mutate("retitle", { ids: [3, 4], titles: ["short"] })).sqlstate, "23502");
  assert.deepEqual(await column("title"), { 1: "one", 2: "two", 3: "new", 4: "four", 5: "five" });
});

test("an upsert inserts, then merges or leaves the row alone", async (t) => {
  const insert = "INSERT INTO cards (id, board_id, title, votes) VALUES (card, 1, words, 2) ON CONFLICT (id)";
  const { ana, column } = await boards(
    t,
    mutationOf("ensure(card int, words text)", `${insert} DO NOTHING`, ", kind => 'accepted'") +
      mutationOf(
        "back(card int, words text)",
        `${insert} DO UPDATE SET title = EXCLUDED.title, votes = cards.votes + EXCLUDED.votes`,
        ", kind => 'ACCEPTED'",
      ),
  );
  for (const [name, card, words] of [
    ["ensure", 4, "first"],
    ["ensure", 4, "second"],
    ["back", 5, "first"],
    ["back", 5, "second"],
  ]) {
    assert.equal(await ana.mutate(name, { card, words }), undefined);
  }
  assert.deepEqual(await column("title || votes"), { 1: "new0", 2: "new0", 3: "new0", 4: "first2", 5: "second4" });
  assert.equal((await ana.mutate("back", { card: 9, words: "mine" })).sqlstate, "42501");
  assert.equal((await ana.mutate("ensure", { card: 9, words: "mine" })).sqlstate, "P0002");
});

test("an upsert of many rows leaves mine alone, and is refused if it meets one of somebody else's", async (t) => {
  const { ana, column } = await boards(
    t,
    mutationOf("ensure(ids int[])", "INSERT INTO cards SELECT id, 1 FROM unnest(ids) id ON CONFLICT DO NOTHING") +
      mutationOf("ensure_two(a int, b int)", "INSERT INTO cards VALUES (a, 1), (b, 1) ON CONFLICT (id) DO NOTHING"),
  );
  assert.equal(await ana.mutate("ensure", { ids: [1, 4, 4] }), undefined);
  assert.equal(await ana.mutate("ensure_two", { a: 5, b: 1 }), undefined);
  assert.equal((await ana.mutate("ensure", { ids: [6, 9] })).sqlstate, "P0002");
  assert.equal((await ana.mutate("ensure_two", { a: 6, b: 9 })).sqlstate, "P0002");
  assert.deepEqual(Object.keys(await column("id")), ["1", "2", "3", "4", "5"]);
});

test("one row over 256 KB is refused by name, and many rows far over it land", async (t) => {
  const one = mutationOf("retitle_one(card int, words text)", "UPDATE cards SET title = words WHERE id = card");
  const { ana, value } = await boards(t, ARRAYS + one);
  const [fits, over] = ["x".repeat(255 << 10), "x".repeat(257 << 10)];
  for (const [name, args] of [
    ["retitle_one", { card: 1, words: over }],
    ["retitle", { ids: [1, 2], titles: ["small", over] }],
    ["patch:public.cards", { key: { id: 1 }, set: { title: over } }],
  ]) {
    const refusal = await ana.mutate(name, args);
    assert.equal(refusal.sqlstate, "54000");
    assert.match(refusal.message, /256 KB to one row of "cards"/);
  }
  assert.equal(await ana.mutate("retitle", { ids: [1, 2, 3], titles: [fits, fits, fits] }), undefined);
  assert.equal(await value("SELECT sum(length(title))::int FROM cards WHERE board_id = 1"), 3 * fits.length);
});

test("a long array lands after short ones have settled the plans", async (t) => {
  const { ana, sql, value } = await boards(t, `${ARRAYS} CREATE INDEX ON cards (up);`);
  await sql("ANALYZE");
  for (let round = 0; round < 8; round++) {
    await ana.mutate("vote", { ids: [1] });
    await ana.mutate("retitle", { ids: [1], titles: ["warm"] });
  }
  const ids = Array.from({ length: 20_000 }, (_, index) => 100 + index);
  const titles = ids.map((id) => `card ${id}`);
  assert.equal(await ana.mutate("add", { board: 1, ids, titles }), undefined);
  assert.equal(await ana.mutate("vote", { ids }), undefined);
  assert.equal(await ana.mutate("retitle", { ids, titles: ids.map(String) }), undefined);
  assert.equal(await value("SELECT count(*)::int FROM cards WHERE votes = 1 AND title = id::text"), ids.length);
});
