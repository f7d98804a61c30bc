import assert from "node:assert/strict";
import { test } from "node:test";
import { seeds } from "../../client/tests/support/host.js";
import { Random } from "../battery/random.js";
import { k, outlines } from "../fixtures/outlines.js";

const LEVELS = ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"];
const broke = (constraint) => ({ code: "23514", constraint, message: RegExp(constraint.replace("depth", "1000")) });
const move = (page, parent) => `UPDATE pages SET parent_id = k('${parent}') WHERE id = k('${page}')`;
const add = (page, book, parent) => `INSERT INTO pages VALUES (k('${page}'), k('${book}'), k('${parent}'), '${page}')`;

/** Inserts `count` pages, children before parents. `parent` gives the number of the parent of page `n`, or zero. */
const bulk = (prefix, count, parent) => `
  INSERT INTO pages SELECT k('${prefix}' || n), k('atlas'), k('${prefix}' || nullif(${parent}, 0)), 'page'
  FROM generate_series(${count}, 1, -1) n`;

test("a tree stays a tree", async (t) => {
  const { sql, value, session, plant, paths, as, blocked } = await outlines(t, "", { fanout: false });
  const [first, second] = [await session(), await session()];

  await t.test("no statement makes a cycle, and one may pass through one", async () => {
    await plant("atlas", "a a/b a/b/c");
    const statements = [
      move("a", "a"),
      move("a", "c"),
      add("x", "atlas", "x"),
      `${add("x", "atlas", "y")}, (k('y'), k('atlas'), k('x'), 'y')`,
      `WITH added AS (${add("x", "atlas", "c")}) ${move("a", "x")}`,
      `${add("a", "atlas", "c")} ON CONFLICT (id) DO UPDATE SET parent_id = excluded.parent_id`,
      "MERGE INTO pages USING (SELECT) one ON id = k('a') WHEN MATCHED THEN UPDATE SET parent_id = k('b')",
      `SELECT ship.mutate('move_page', '{"page": "${k("a")}", "parent": "${k("b")}"}')`,
    ];
    for (const statement of statements) await assert.rejects(sql(statement), broke("cycle"), statement);
    await sql("UPDATE pages SET parent_id = CASE title WHEN 'a' THEN k('b') WHEN 'b' THEN k('c') END");
    assert.equal(await paths("atlas"), "c c/b c/b/a");
  });

  for (const level of LEVELS) {
    await t.test(`of two crossing moves at ${level}, the later fails with cycle`, async () => {
      await plant("atlas", "a b a/c b/d");
      for (const { sql } of [first, second]) await sql(`BEGIN ISOLATION LEVEL ${level}; SELECT FROM teams`);
      await first.sql(move("a", "d"));
      const refused = assert.rejects(second.sql(move("b", "c")), broke("cycle"));
      await blocked();
      await first.sql("COMMIT");
      await refused;
      await second.sql("ROLLBACK");
      assert.equal(await paths("atlas"), "b b/d b/d/a b/d/a/c");
    });
  }

  await t.test("a move that is under way holds up neither an edit, nor an insert, nor a move to the root", async () => {
    await plant("atlas", "a b b/c");
    await first.sql(`BEGIN; ${move("a", "b")}`);
    await sql(`SET LOCAL lock_timeout = 1; UPDATE pages SET title = 'B' WHERE title = 'b'; ${add("d", "atlas", "b")};
      UPDATE pages SET parent_id = NULL WHERE title = 'c'`);
    await first.sql("COMMIT");
    assert.equal(await paths("atlas"), "B B/a B/d c");
  });

  await t.test("a row has the scope of its parent, and leaves it only with all that is under it", async () => {
    await plant("atlas", "a a/b");
    await plant("diary", "x");
    const leave = (which) => `UPDATE pages SET book_id = k('diary') WHERE title IN (${which})`;
    for (const statement of [move("b", "x"), add("y", "diary", "a"), leave("'a'"), leave("'b'")]) {
      await assert.rejects(sql(statement), broke("scope"), statement);
    }
    await first.sql(`BEGIN; ${add("c", "atlas", "b")}`);
    const refused = assert.rejects(second.sql(leave("'a', 'b'")), broke("scope"));
    await blocked();
    await first.sql("COMMIT");
    await refused;
    await sql(leave("'a', 'b', 'c'"));
    assert.equal(await paths("diary"), "a a/b a/b/c x");
    await plant("diary", "");
  });

  await t.test("rows that row security hides count, and a hidden parent is refused as a missing one", async () => {
    await plant("atlas", "a a/secret a/secret/c");
    await plant("codex", "theirs");
    await sql(
      "SET LOCAL ship.allow_demotion = on; CREATE POLICY hide ON pages AS RESTRICTIVE FOR SELECT USING (title <> 'secret')",
    );
    await sql("ALTER TABLE pages FORCE ROW LEVEL SECURITY");
    await assert.rejects(as("ana", move("a", "c")), broke("cycle"));
    const answer = (statement) =>
      as("ana", statement).then(assert.fail, ({ code, message, detail, constraint }) => [
        code,
        message,
        detail,
        constraint,
      ]);
    assert.deepEqual(await answer(add("x", "atlas", "theirs")), await answer(add("x", "atlas", "nobody")));
    assert.deepEqual(await answer(move("a", "secret")), await answer(move("a", "nobody")));
    await sql("DROP POLICY hide ON pages");
  });

  await t.test("a tree has 1,000 levels at most, also after a move", async () => {
    await plant("atlas", "a a/b");
    await sql(bulk("n", 1000, "n - 1"));
    await assert.rejects(sql(add("x", "atlas", "n1000")), broke("depth"));
    await assert.rejects(sql(move("a", "n999")), broke("depth"));
    await sql(move("a", "n998"));
  });

  await t.test("inserting, moving, trashing and purging in bulk read a few rows for each, however deep", async () => {
    await sql("TRUNCATE pages; ANALYZE pages");
    const read = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'pages'";
    const statements = [
      bulk("n", 1000, "n - 1 - n % 2 * least(n - 1, 1)"),
      "UPDATE pages SET book_id = k('diary')",
      "UPDATE pages SET trashed_at = now() WHERE id = k('n1')",
      "DELETE FROM pages WHERE id = k('n1')",
    ];
    await first.sql("BEGIN; SET LOCAL enable_seqscan = off");
    for (const statement of statements) {
      const [before] = await first.sql(read);
      await first.sql(statement);
      const [after] = await first.sql(read);
      const rows = Object.values(after)[0] - Object.values(before)[0];
      assert.ok(rows >= 1000 && rows < 15 * 1000, `${rows} rows for ${statement}`);
    }
    await first.sql("COMMIT");
    assert.equal(await value("SELECT count(*)::int FROM pages"), 0);
  });

  await t.test("no interleaving of moves makes a cycle", async () => {
    const sessions = [first, second, await session(), await session()];
    const names = [..."abcdef"];
    const outcomes = new Set();
    for (const { sql } of sessions) await sql("SET deadlock_timeout = '20ms'");
    for (const seed of seeds(30)) {
      await plant("atlas", names.join(" "));
      const mover = async ({ sql }, at) => {
        const random = new Random(seed, at);
        for (let round = 0; round < 3; round++) {
          await sql(`BEGIN ISOLATION LEVEL ${random.pick(LEVELS)}; SELECT FROM teams`);
          try {
            for (const statement of random.list(1, 2, () => move(...random.some(2, 2, names)))) await sql(statement);
            await sql("COMMIT");
            outcomes.add("committed");
          } catch (error) {
            if (!error.code.startsWith("40")) outcomes.add(error.constraint);
            await sql("ROLLBACK");
          }
        }
      };
      await Promise.all(sessions.map(mover));
      assert.equal((await paths("atlas"))?.split(" ").length, names.length, `seed ${seed}`);
    }
    assert.deepEqual([...outcomes].sort(), ["committed", "cycle"]);
  });
});
