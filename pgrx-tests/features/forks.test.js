import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { k, outlines } from "../fixtures/outlines.js";
import { ROOT, world } from "../harness/index.js";

const MORE = `
  ALTER TABLE books ADD code text UNIQUE, ADD link uuid UNIQUE DEFAULT gen_random_uuid(), ADD secret text,
    ADD cover_id uuid REFERENCES pages ON DELETE SET NULL, ADD label varchar(3), ADD made_by text DEFAULT ship.user_id();
  CREATE TABLE editors (book_id uuid REFERENCES books ON DELETE CASCADE, user_id text, PRIMARY KEY (user_id, book_id));
  CREATE TABLE notes (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, page_id uuid NOT NULL REFERENCES pages ON DELETE CASCADE,
    author text, reply_to bigint REFERENCES notes, body char(4), weight float8, at timestamptz, tags text[], data jsonb,
    size integer GENERATED ALWAYS AS (length(body)) STORED
  );
  CREATE TABLE refs (
    page_id uuid REFERENCES pages ON DELETE CASCADE, target_id uuid REFERENCES pages ON DELETE CASCADE,
    PRIMARY KEY (page_id, target_id)
  );
  SELECT ship.sync('books', via => 'team_id', members => 'editors.user_id', token => 'link', columns => '{id,team_id,name}');
  SELECT ship.sync('editors', via => 'book_id');
  SELECT ship.sync('notes', via => 'page_id', owner => 'author');
  SELECT ship.sync('refs', via => 'page_id');`;

test("ship.fork", async (t) => {
  const { sql, value, session, plant, paths, as, blocked } = await outlines(t, MORE, { fanout: false });
  const fork = async (user, table, name, set = {}, more = "") =>
    (await as(user, `SELECT ship.fork('${table}', k($1), $2 ${more})`, [name, set]))[0].fork;
  const refsIn = (book) =>
    value(
      `SELECT string_agg(page.title || '>' || target.title || CASE target.book_id WHEN $1 THEN '' ELSE '!' END, ' ' ORDER BY target.title)
       FROM refs JOIN pages page ON page.id = page_id JOIN pages target ON target.id = target_id WHERE page.book_id = $1`,
      [book],
    );

  await t.test("it copies a row with all under it, and keys inside the copy point into the copy", async () => {
    await plant("atlas", "a a/b a/b/c gone gone/alive");
    await plant("diary", "x");
    await sql(`
      UPDATE pages SET trashed_at = now() WHERE title = 'gone'; UPDATE pages SET trashed_at = NULL WHERE title = 'alive';
      INSERT INTO refs VALUES (k('a'), k('c')), (k('a'), k('x')), (k('a'), k('gone')), (k('gone'), k('b'));
      UPDATE books SET cover_id = k('b') WHERE name = 'atlas'`);
    const copy = await fork("ana", "books", "atlas", { name: "second" });
    assert.equal(await paths(copy), "a a/b a/b/c alive");
    assert.equal(await refsIn(copy), "a>c a>x!");
    const cover = "SELECT name, title, book_id FROM books JOIN pages ON pages.id = cover_id WHERE books.id = $1";
    assert.deepEqual(await sql(cover, [copy]), [{ name: "second", title: "b", book_id: copy }]);
    assert.equal(await paths("atlas"), "a a/b a/b/c gone* gone*/alive");
    assert.equal(await refsIn(await fork("ana", "books", "atlas", {}, ", leave_out => '{refs}'")), null);
  });

  await t.test("a copy has no share link, member, unique value or owner of the source", async () => {
    await sql(`UPDATE books SET code = 'A1', secret = 'kept', made_by = 'ben' WHERE id = k('atlas');
      INSERT INTO editors VALUES (k('atlas'), 'cy')`);
    const copy = await fork("ana", "books", "atlas");
    const [book] = await sql(
      `SELECT code, secret, made_by, (SELECT count(*)::int FROM books other WHERE other.link = books.link) AS links,
         (SELECT count(*)::int FROM editors WHERE book_id = id) AS editors FROM books WHERE id = $1`,
      [copy],
    );
    assert.deepEqual(book, { code: null, secret: "kept", made_by: "ana", links: 1, editors: 0 });
    await assert.rejects(fork("ana", "books", "atlas", { code: "A1" }), {
      code: "23505",
      constraint: "books_code_key",
    });
    await sql("DELETE FROM editors");
  });

  await t.test("values are exact under any settings, and keys that the server draws are remapped", async () => {
    await sql(`INSERT INTO notes (page_id, author, body, weight, at, tags, data)
        VALUES (k('b'), 'ben', 'ab', 0.1::float8 + 0.2, '2027-03-04 05:06:07.000008Z', '[0:1]={"NULL",NULL}', '{"n": 1e400}');
      INSERT INTO notes (page_id, author, reply_to) SELECT k('c'), 'ben', id FROM notes`);
    await as(
      "ana",
      `SET LOCAL DateStyle = 'SQL, DMY'; SET LOCAL TimeZone = 'Asia/Kolkata'; SET LOCAL extra_float_digits = 0;
       SELECT ship.fork('books', k('atlas'), '{"id": "${k("third")}"}')`,
    );
    const notes = (book) =>
      sql(
        `SELECT note.author, (to_jsonb(first) - '{id,page_id,author}'::text[])::text || first.tags::text AS first, first.author AS its
         FROM notes note JOIN notes first ON first.id = note.reply_to JOIN pages ON pages.id = note.page_id WHERE book_id = k($1)`,
        [book],
      );
    assert.deepEqual(await notes("third"), [{ ...(await notes("atlas"))[0], author: "ana", its: "ana" }]);
  });

  await t.test("a branch is copied beside itself, or whole into another scope", async () => {
    await sql("DELETE FROM notes; DELETE FROM books WHERE id NOT IN (k('atlas'), k('diary'), k('codex'))");
    await plant("atlas", "a a/b a/b/c a/b/d a/b/d/e");
    await sql("UPDATE pages SET trashed_at = now() WHERE title = 'd'");
    await fork("ana", "pages", "b", { title: "B" });
    await fork("ana", "pages", "b", { book_id: k("diary") });
    assert.equal(await paths("atlas"), "a a/B a/B/c a/b a/b/c a/b/d* a/b/d*/e*");
    assert.equal(await paths("diary"), "b b/c x");
  });

  await t.test("it runs under the caller's row security, and a refusal leaves nothing", async () => {
    await plant("atlas", "a a/secret a/secret/c");
    await plant("codex", "theirs");
    const before = await value("SELECT count(*) FROM books");
    for (const name of ["atlas", "nothing"]) await assert.rejects(fork("cy", "books", name), { code: "P0002" });
    for (const set of [{ team_id: k("south") }, { cover_id: k("theirs") }, { cover_id: k("nothing") }]) {
      await assert.rejects(fork("ana", "books", "atlas", set), { code: "23503" });
    }
    await sql(
      "SET LOCAL ship.allow_demotion = on; CREATE POLICY hide ON pages AS RESTRICTIVE FOR INSERT WITH CHECK (title <> 'secret')",
    );
    await assert.rejects(fork("ana", "books", "atlas"), { code: "42501" });
    assert.equal(await value("SELECT count(*) FROM books"), before);
    await sql(
      "SET LOCAL ship.allow_demotion = on; DROP POLICY hide ON pages; CREATE POLICY hide ON pages AS RESTRICTIVE FOR SELECT USING (title <> 'secret')",
    );
    assert.equal(await paths(await fork("ana", "books", "atlas")), "a c");
    await sql("DROP POLICY hide ON pages");
  });

  await t.test("it copies one state of the source, though that changes while it runs", async () => {
    await plant("atlas", "a b");
    const writer = await session();
    await writer.sql(
      "BEGIN; LOCK refs; INSERT INTO refs VALUES (k('a'), k('b')); UPDATE pages SET title = upper(title)",
    );
    const copy = fork("ana", "books", "atlas");
    await blocked();
    await writer.sql("COMMIT");
    assert.deepEqual([await paths(await copy), await refsIn(await copy)], ["a b", null]);
  });

  await t.test("bad arguments name their cause", async () => {
    await assert.rejects(fork("ana", "books", "atlas", { nope: 1 }), { code: "42703", message: /"nope"/ });
    await assert.rejects(fork("ana", "books", "atlas", "[]"), { code: "22023" });
    await assert.rejects(fork("ana", "books", "atlas", { label: "long" }), { code: "22001" });
    await assert.rejects(fork("ana", "refs", "a"), /key of several columns/);
    await assert.rejects(sql("SELECT ship.fork('team_members', 'x')"), /does not sync/);
    await assert.rejects(sql("SELECT ship.fork('books', NULL)"), { code: "22004" });
    assert.match(await value(`SELECT ship.fork('books', '${k("atlas")}')`), /^[\da-f-]{36}$/);
  });
});

test("under a schema's own policies, a fork follows the keys that they read, and leaves memberships", async (t) => {
  const schema = ["schema", "declarations"].map((name) =>
    readFileSync(join(ROOT, `examples/tracker/${name}.sql`), "utf8"),
  );
  const { sql, value } = await world(t, { schema: schema.join("\n"), fanout: false });
  await sql(`
    ALTER TABLE issues DROP CONSTRAINT issues_workspace_id_fkey, ADD FOREIGN KEY (workspace_id) REFERENCES workspaces;
    SELECT ship.sync('members');
    INSERT INTO profiles VALUES (gen_random_uuid(), 'Ana', 'ana@example.com');
    INSERT INTO workspaces (name) VALUES ('First');
    INSERT INTO members SELECT workspaces.id, profiles.id, 'admin' FROM workspaces, profiles;
    INSERT INTO issues (workspace_id, title) SELECT id, 'Leak' FROM workspaces;
    INSERT INTO comments SELECT gen_random_uuid(), issues.id, profiles.id, 'Again' FROM issues, profiles`);
  const copy = await value("SELECT ship.fork('workspaces', id) FROM workspaces");
  const copied = `SELECT number, body, (SELECT count(*)::int FROM members WHERE workspace_id = $1) AS members
    FROM issues JOIN comments ON issue_id = issues.id WHERE workspace_id = $1`;
  assert.deepEqual(await sql(copied, [copy]), [{ number: "2", body: "Again", members: 0 }]);
});
