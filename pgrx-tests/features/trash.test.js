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
      const branch = db.tree.pages
        .nodes(pages)
        .get()
        .data.find(({ key }) => key === k("a"));
      line.cut();
      db.mutate.mark_pages({ ids: db.tree.pages.keys(branch), at: new Date() });
      assert.deepEqual([titles(pages), titles(bin), bin.get().data[0].state], ["c", "a b", "saving"]);
      line.mend();
      await drained(db);

      await as("ben", "UPDATE pages SET title = 'B' WHERE id = k('b')");
      db.mutate.mark_pages({ ids: [k("a")] });
      assert.deepEqual((await drained(db)).dead, []);
      assert.deepEqual([titles(pages), titles(bin)], ["B a c", ""]);
    },
  );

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
