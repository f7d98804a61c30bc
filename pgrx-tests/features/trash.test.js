import assert from "node:assert/strict";
import { test } from "node:test";
import { drained, loaded, valuesOf, when } from "../../client/tests/support/live.js";
import { k, outlines } from "../fixtures/outlines.js";

const trash = (page) => `UPDATE pages SET trashed_at = clock_timestamp() WHERE id = k('${page}')`;
const restore = (page) => `UPDATE pages SET trashed_at = NULL WHERE id = k('${page}')`;
const purge = (page) => `DELETE FROM pages WHERE id = k('${page}')`;
const titles = (query) =>
  valuesOf(query)
    .map(({ title }) => title)
    .sort()
    .join(" ");

test("the trash of a tree", async (t) => {
  const { sql, session, plant, paths, as, blocked, connect } = await outlines(t);

  await t.test("a row takes its descendants along, and brings back those that went with it", async () => {
    await plant("atlas", "a a/b a/b/c a/d a/d/e f");
    await as("ana", trash("d"));
    await as("ana", `SET LOCAL DateStyle = 'SQL, DMY'; SET LOCAL TimeZone = 'Asia/Kolkata'; ${trash("a")}`);
    assert.equal(await paths("atlas"), "a* a*/b* a*/b*/c* a*/d* a*/d*/e* f");
    await as("ben", restore("a"));
    assert.equal(await paths("atlas"), "a a/b a/b/c a/d* a/d*/e* f");
  });

  await t.test("a row that is trashed again still brings back those that went with it", async () => {
    await plant("atlas", "a a/b a/b/c a/d");
    await sql(`${trash("d")}; ${trash("a")}; ${trash("a")}; ${restore("a")}`);
    assert.equal(await paths("atlas"), "a a/b a/b/c a/d*");
  });

  /** Ana's client, which holds the book and its trash. */
  async function anas(t) {
    const client = await connect(t, "ana");
    const [pages, bin] = await Promise.all(
      ["pages_of", "trash_of"].map((name) => loaded(client.db.query[name]({ book: k("atlas") }))),
    );
    return { ...client, pages, bin };
  }
  const move = (page, parent) =>
    `SELECT ship.mutate('move_page', '${JSON.stringify({ page: k(page), parent: k(parent) })}')`;

  await t.test("trashing takes the subtree as it is when it applies", async (t) => {
    await plant("atlas", "a a/b a/c a/c/d e f");
    const { db, line, module, pages, bin } = await anas(t);
    line.cut();
    db.table.pages.update(k("a"), { trashed_at: module.set(new Date()) });
    assert.deepEqual([titles(pages), titles(bin)], ["e f", "a b c d"]);
    await as("ben", `${move("b", "e")}; ${move("f", "c")}`);
    line.mend();
    await drained(db);
    assert.deepEqual([await paths("atlas"), titles(pages)], ["a* a*/c* a*/c*/d* a*/c*/f* e e/b", "b e"]);
  });

  await t.test("offline, a branch comes back by a restore or an undo, although no query has the trash", async (t) => {
    await plant("atlas", "a a/b a/b/c");
    const { db, line } = await connect(t, "ana");
    const pages = await loaded(db.query.pages_of({ book: k("atlas") }));
    line.cut();
    for (const back of [() => db.history.undo(), () => db.mutate.mark_pages({ ids: [k("a")] })]) {
      db.mutate.mark_pages({ ids: [k("a")], at: new Date() });
      assert.ok(pages.get().data.every(({ filtered_out }) => filtered_out));
      back();
      assert.deepEqual([titles(pages), pages.get().data.some(({ filtered_out }) => filtered_out)], ["a b c", false]);
    }
  });

  await t.test("a row is not moved or added under one that has gone to the trash meanwhile", async (t) => {
    await plant("atlas", "a a/b d");
    const { db, line } = await anas(t);
    line.cut();
    db.mutate.move_page({ page: k("d"), parent: k("b") });
    db.mutate.add_pages({ book: k("atlas"), ids: [k("e")], parents: [k("a")], titles: ["e"] });
    await as("ben", trash("a"));
    line.mend();
    const { failed } = await drained(db);
    assert.deepEqual(
      failed.map(({ failure }) => failure.constraint),
      ["trashed", "trashed"],
    );
    assert.deepEqual([await paths("atlas"), db.tree.pages.canMove(k("d"), k("a"))], ["a* a*/b* d", false]);
  });

  await t.test("of a move and a trashing that overlap, the later sees the earlier", async () => {
    const other = await session();
    await plant("atlas", "a a/b d");
    await other.sql(`BEGIN; ${move("d", "b")}`);
    const trashed = sql(trash("a"));
    await blocked();
    await other.sql("COMMIT");
    await trashed;
    assert.equal(await paths("atlas"), "a* a*/b* a*/b*/d*");

    await plant("atlas", "a a/b d");
    await other.sql(`BEGIN; ${trash("a")}`);
    const refused = assert.rejects(as("ana", move("d", "b")), { constraint: "trashed" });
    await blocked();
    await other.sql("COMMIT");
    await refused;
  });

  await t.test("undoing a restore spares what others have put under the row, or done in it", async (t) => {
    const { db } = await anas(t);
    const rename = `SELECT ship.mutate('patch:public.pages', '{"key": {"id": "${k("b")}"}, "set": {"title": "B"}}')`;
    const spared = [{ reason: "changed", table: "pages", key: { id: k("a") }, fields: ["trashed_at"] }];
    for (const [meanwhile, after, state, skipped] of [
      [move("c", "a"), "a a/b a/c", "skipped", spared],
      [move("c", "b"), "a a/b a/b/c", "skipped", spared],
      [rename, "a a/B c", "skipped", spared],
      [move("b", "c"), "a* c c/b", "applied", []],
      ["SELECT", "a* a*/b* c", "applied", []],
    ]) {
      await plant("atlas", "a a/b c");
      await sql(trash("a"));
      db.history.batch(() => db.mutate.mark_pages({ ids: [k("a")] }));
      await drained(db);
      await as("ben", meanwhile);
      assert.deepEqual([await db.history.undo().result, await paths("atlas")], [{ state, skipped }, after]);
    }
  });

  await t.test("purging a row never takes a live one with it", async () => {
    await plant("atlas", "a a/b a/b/c a/b/c/d a/e");
    await sql(`${trash("a")}; ${restore("c")}; INSERT INTO pages VALUES (k('late'), k('atlas'), k('a'), 'late')`);
    await as("ana", purge("a"));
    assert.equal(await paths("atlas"), "c c/d late");
  });

  await t.test("nor one whose restore it had to wait for", async () => {
    await plant("atlas", "a a/b");
    await sql(trash("a"));
    const restorer = await session();
    await restorer.sql(`BEGIN; ${restore("b")}`);
    const purged = sql(purge("a"));
    await blocked();
    await restorer.sql("COMMIT");
    await purged;
    assert.equal(await paths("atlas"), "b");
  });

  await t.test("deleting a live row, or the whole book, does as the foreign keys say", async () => {
    await plant("diary", "p p/q r r/s");
    await sql(`${purge("p")}; ${trash("r")}; ${restore("s")}`);
    assert.equal(await paths("diary"), "r* r*/s");
    await sql("DELETE FROM books WHERE name = 'diary'");
    assert.equal(await paths("diary"), null);
  });

  await t.test(
    "law 1: offline, a branch goes to the trash and back, and a restore keeps what changed there",
    async (t) => {
      await plant("atlas", "a a/b c");
      const { db, line } = await connect(t, "ana");
      const [pages, bin] = await Promise.all(
        ["pages_of", "trash_of"].map((name) => loaded(db.query[name]({ book: k("atlas") }))),
      );
      line.cut();
      db.mutate.mark_pages({ ids: [k("a")], at: new Date() });
      assert.deepEqual([titles(pages), titles(bin), bin.get().data[0].state], ["c", "a b", "saving"]);
      line.mend();
      await drained(db);

      await as("ben", "UPDATE pages SET title = 'B' WHERE id = k('b')");
      db.mutate.mark_pages({ ids: [k("a")] });
      assert.deepEqual([valuesOf(pages).length, titles(bin)], [3, ""]);
      assert.deepEqual((await drained(db)).dead, []);
      assert.deepEqual([titles(pages), titles(bin)], ["B a c", ""]);
    },
  );

  await t.test("in a tree with no scope, an insert is accepted, so it joins its parent in the trash", async (t) => {
    const declare = (more) =>
      sql(`SET ship.allow_demotion = on; SELECT ship.tree('pages', 'parent_id', 'sort_key' ${more})`);
    await declare("");
    t.after(() => declare(", 'book_id'"));
    await plant("atlas", "a");
    await sql(trash("a"));
    const branch = { book: k("atlas"), ids: [k("b"), k("c")], parents: [k("a"), k("b")], titles: ["b", "c"] };
    await as("ana", "SELECT ship.mutate('add_pages', $1)", [branch]);
    assert.equal(await paths("atlas"), "a* a*/b* a*/b*/c*");
    await sql(restore("a"));
    assert.equal(await paths("atlas"), "a a/b a/b/c");
  });

  await t.test("a purge that comes after someone's restore is refused", async (t) => {
    await plant("atlas", "a b");
    await sql("UPDATE pages SET trashed_at = now()");
    const { db, line } = await connect(t, "ana");
    const bin = await loaded(db.query.trash_of({ book: k("atlas") }));
    line.cut();
    for (const page of "ab") db.mutate.purge_page({ page: k(page) });
    await as("ben", restore("a"));
    line.mend();
    const { failed } = await drained(db);
    assert.deepEqual(
      failed.map(({ args, failure }) => [args.page, failure.sqlstate]),
      [[k("a"), "P0002"]],
    );
    await when(bin, ({ data }) => data.every(({ value }) => value.title === "a"));
    assert.equal(await paths("atlas"), "a");
  });
});
