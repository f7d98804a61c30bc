import assert from "node:assert/strict";
import { test } from "node:test";
import { drained, failsWith, loaded, when } from "../../client/tests/support/live.js";
import { k, outlines } from "../fixtures/outlines.js";

const MORE = `
  SELECT ship.properties('pages');
  CREATE FUNCTION whole_book(book uuid) RETURNS books STABLE BEGIN ATOMIC SELECT it FROM books it WHERE id = book; END;
  CREATE FUNCTION my_books() RETURNS SETOF books STABLE BEGIN ATOMIC SELECT it FROM books it; END;
  SELECT ship.live('whole_book', include => '{pages.pages_values, pages_properties.pages_options}'), ship.live('my_books');
  SELECT ship.template('new_book', 'books', given => '{name}');
  SELECT ship.template('bare_book', 'books', leave_out => '{pages_properties,pages_values}');
  SELECT ship.template('copy_page', 'pages', given => '{book_id}', leave_out => '{pages_values}');`;

/** A book's values, with a mark on one whose property belongs to another book. */
const VALUES = `
  SELECT string_agg(concat(title, '.', name, '=', label, text_value, CASE WHEN scope_id <> $1 THEN '!' END), ' ' ORDER BY title, label)
  FROM pages_values cell JOIN pages ON pages.id = row_id JOIN pages_properties property ON property.id = property_id
  LEFT JOIN pages_options choice ON (choice.property_id, choice.id) = (cell.property_id, option_id) WHERE book_id = $1`;

const queued = (db) => db.writes.get().queued.map(({ name, kind }) => `${name} ${kind}`);

test("templates", async (t) => {
  const { sql, value, stored, plant, paths, connect } = await outlines(t, MORE);
  const hold = (db, name, book) => loaded(db.query[name](book && { book: k(book) }));

  await t.test(
    "a client that holds the source copies it offline, as the server does for one that does not",
    async (t) => {
      await plant("atlas", "a a/b a/b/c gone gone/alive");
      await sql(
        "UPDATE pages SET trashed_at = now() WHERE title = 'gone'; UPDATE pages SET trashed_at = NULL WHERE title = 'alive'",
      );
      const [{ db, line }, ben] = [await connect(t, "ana"), (await connect(t, "ben")).db];
      const bag = db.properties.pages;
      const tags = bag.define(k("atlas"), { name: "tags", type: "multi_select" });
      bag.choose(k("b"), tags, { add: ["red", "blue"].map((label) => bag.addOption(tags, label)) });
      await drained(db);
      const [, books] = [await hold(db, "whole_book", "atlas"), await hold(db, "my_books")];
      line.cut();
      await when(books, ({ state }) => state === "stale");

      db.mutate.add_pages({ book: k("atlas"), ids: [k("d")], parents: [k("c")], titles: ["d"] });
      bag.set(k("d"), bag.define(k("atlas"), { name: "note", type: "text" }), "queued");
      const own = await db.fork.new_book({ source: k("atlas"), name: "offline" });
      assert.equal(queued(db).at(-1), "new_book_rows accepted");
      assert.equal(books.get().data.find(({ value }) => value.id === own).value.name, "offline");
      await assert.rejects(db.fork.new_book({ source: k("diary"), name: "not held" }), failsWith("offline"));
      line.mend();
      assert.deepEqual(await drained(db), { queued: [], failed: [], dead: [] });

      await hold(ben, "pages_of", "atlas");
      const served = ben.fork.new_book({ source: k("atlas"), name: "served" });
      assert.deepEqual(queued(ben), ["new_book server"]);
      for (const copy of [own, await served]) {
        assert.equal(await paths(copy), "a a/b a/b/c a/b/c/d alive");
        assert.equal(await stored(VALUES, [copy]), "b.tags=blue b.tags=red d.note=queued");
      }
    },
  );

  await t.test(
    "a client's copy leaves out the values of archived properties and options, as the server's does",
    async (t) => {
      await sql(`UPDATE pages_properties SET archived_at = now() WHERE name = 'note';
      UPDATE pages_options SET archived_at = now() WHERE label = 'red'`);
      const [{ db, line }, ben] = [await connect(t, "ana"), (await connect(t, "ben")).db];
      await hold(db, "whole_book", "atlas");
      line.cut();
      const own = await db.fork.new_book({ source: k("atlas"), name: "tidy" });
      assert.deepEqual(queued(db), ["new_book_rows accepted"]);
      line.mend();
      await drained(db);
      for (const copy of [own, await ben.fork.new_book({ source: k("atlas"), name: "tidy" })]) {
        assert.equal(await stored(`${VALUES} AND num_nonnulls(option_id, text_value) > 0`, [copy]), "b.tags=blue");
      }
    },
  );

  await t.test("a query of a tree's scope is enough to copy a branch, beside itself or elsewhere", async (t) => {
    await plant("atlas", "a a/b a/b/c");
    const { db } = await connect(t, "ana");
    await hold(db, "pages_of", "atlas");
    for (const book of ["atlas", "diary"]) db.fork.copy_page({ source: k("b"), book_id: k(book) });
    assert.deepEqual(queued(db), ["copy_page_rows request", "copy_page_rows accepted"]);
    await assert.rejects(db.fork.copy_page({ source: k("b") }), { name: "InvalidArgument" });
    assert.deepEqual((await drained(db)).failed, []);
    assert.deepEqual([await paths("atlas"), await paths("diary")], ["a a/b a/b a/b/c a/b/c", "b b/c"]);
  });

  await t.test("law 4: 10,000 nodes appear all at once, to their author and to a subscriber, either way", async (t) => {
    await sql(`DELETE FROM books WHERE id <> k('atlas'); DELETE FROM pages;
      INSERT INTO pages SELECT k(n::text), k('atlas'), k(nullif(n / 4, 0)::text), 'page ' || n FROM generate_series(1, 10000) n`);
    const [ana, ben] = [(await connect(t, "ana")).db, (await connect(t, "ben")).db];
    await Promise.all([hold(ana, "my_books"), hold(ana, "pages_of", "atlas")]);
    for (const [author, watcher, way] of [
      [ana, ben, "bare_book_rows accepted"],
      [ben, ana, "bare_book server"],
    ]) {
      const views = await Promise.all(
        [author, watcher].map((db) => loaded(db.tree.pages.nodes(db.query.pages_of({ book: k(way) })))),
      );
      const count = (nodes) => nodes.reduce((sum, node) => sum + !node.is_detached + count(node.children), 0);
      const sizes = new Set();
      for (const view of views) view.subscribe(({ data }) => sizes.add(count(data)));
      const started = performance.now();
      const done = author.fork.bare_book({ source: k("atlas"), id: k(way) });
      const shown = performance.now();
      assert.deepEqual(queued(author), [way]);
      await Promise.all([done, ...views.map((view) => when(view, ({ data }) => data[0]?.entry.state === "confirmed"))]);
      t.diagnostic(
        `${way}: the call took ${Math.round(shown - started)} ms, and all ${Math.round(performance.now() - started)} ms`,
      );
      assert.deepEqual([...sizes], [0, 10000]);
    }
  });

  await t.test("a template follows its tables, and says when only the server can expand it", async () => {
    const state = async () =>
      (await sql("SELECT expands_on_client, reason FROM ship.templates WHERE name = 'new_book'"))[0];
    const declare = (more = "") => sql(`SELECT ship.template('new_book', 'books', given => '{name}' ${more})`);
    await sql("ALTER TABLE books ADD color text");
    assert.match((await state()).reason, /"color" of table "books" does not sync/);
    await sql("SELECT ship.sync('books', via => 'team_id')");
    assert.match((await state()).reason, /run ship.template again/);
    await declare();
    assert.deepEqual(await state(), { expands_on_client: true, reason: null });
    await declare(", offline => 'unavailable'");
    assert.equal(await value("SELECT to_regproc('new_book_rows')"), null);

    for (const change of [
      "ALTER TABLE books RENAME name TO title",
      "DROP FUNCTION new_book",
      "ALTER FUNCTION new_book RENAME TO other",
    ]) {
      await assert.rejects(sql(change), { hint: /ship.drop_template/ }, change);
    }
    await assert.rejects(
      sql(
        "ALTER TABLE books ADD code serial UNIQUE; ALTER TABLE books ALTER code DROP DEFAULT; SELECT ship.template('coded', 'books')",
      ),
      { hint: /given/ },
    );
    await assert.rejects(sql("SELECT ship.template('move_page', 'books')"), /move_page/);
    await sql("SELECT ship.drop_template('new_book')");
    assert.equal(await value("SELECT count(*)::int FROM ship.mutations WHERE name LIKE 'new_book%'"), 0);
  });
});
