import assert from "node:assert/strict";
import { test } from "node:test";
import { orderedOracle } from "../harness/oracle.js";
import { world } from "../harness/world.js";

const SCHEMA = `
  CREATE TABLE posts (id int PRIMARY KEY, score int NOT NULL, title text NOT NULL, only_for text);
  CREATE TABLE tags (post_id int REFERENCES posts ON DELETE CASCADE, name text, PRIMARY KEY (post_id, name));
  CREATE INDEX ON posts (score DESC, id);
  INSERT INTO posts SELECT n, n, 'post ' || n FROM generate_series(1, 3000) n;
  INSERT INTO tags SELECT n, 'tag of ' || n FROM generate_series(1, 3000) n;
  INSERT INTO tags SELECT n, 'even' FROM generate_series(2, 3000, 2) n;
  ANALYZE;
  ALTER TABLE posts ENABLE ROW LEVEL SECURITY;
  CREATE POLICY readable ON posts USING (only_for IS NULL OR only_for = ship.user_id());
  GRANT SELECT, UPDATE ON posts TO ship_user;
  SELECT ship.sync('posts'), ship.sync('tags', via => 'post_id');

  CREATE FUNCTION best(n int, tag text DEFAULT NULL) RETURNS SETOF posts STABLE BEGIN ATOMIC
    SELECT p FROM posts p WHERE tag IS NULL OR EXISTS (SELECT FROM tags WHERE post_id = p.id AND name = tag)
    ORDER BY score DESC LIMIT n;
  END;
  SELECT ship.live('best', include => '{tags}', strategy => 'window');
  CREATE FUNCTION titles() RETURNS TABLE (title text) STABLE BEGIN ATOMIC SELECT title FROM posts WHERE id < 3; END;
  CREATE FUNCTION firsts() RETURNS SETOF posts STABLE BEGIN ATOMIC SELECT p FROM posts p WHERE id < 3; END;
  SELECT ship.live('titles', strategy => 'rows'), ship.live('firsts');
  CREATE FUNCTION rate(post int, points int) RETURNS void BEGIN ATOMIC UPDATE posts SET score = points WHERE id = post; END;
  SELECT ship.mutation('rate');`;

const withTags = (args) => [
  { name: "best", args },
  { name: "best", args, include: "tags" },
];

function shown(subscriber) {
  const [posts, tags] = subscriber.replica.scopes;
  const rows = posts.rows().sort((a, b) => b.score - a.score || a.id - b.id);
  const tagsOf = ({ id }) => tags.rows().filter(({ post_id }) => post_id === id);
  return rows.slice(0, posts.query.args.n).map((row) => ({ ...row, tags: tagsOf(row).length }));
}

test("a window with an include", async (t) => {
  const { database, fanout, sql, session, subscribe } = await world(t, { schema: SCHEMA });
  const reads = () => fanout.metric("ship_view_reads_total");

  /** Waits until the subscriber shows what Postgres does. */
  async function agrees(subscriber) {
    const rows = await orderedOracle(database, subscriber.user, subscriber.replica.scopes[0].query);
    const counts = await sql("SELECT post_id, count(*)::int FROM tags GROUP BY 1");
    const tagsOf = new Map(counts.map(({ post_id, count }) => [post_id, count]));
    const expected = JSON.stringify(rows.map((row) => ({ ...row, tags: tagsOf.get(row.id) ?? 0 })));
    await subscriber.until(() => JSON.stringify(shown(subscriber)) === expected, `the rows ${expected.slice(0, 300)}`);
  }

  const ana = await subscribe("ana", withTags({ n: 10 }));
  const frames = ana.watch(() => shown(ana));

  await t.test("it holds its rows and a few spare ones", async () => {
    await agrees(ana);
    assert.equal(ana.rows().length, 14);
  });

  await t.test("an edit, a move inside it and a change beyond it read nothing", async () => {
    const before = await reads();
    await sql("UPDATE posts SET title = 'far away' WHERE id = 5");
    await sql("INSERT INTO tags VALUES (5, 'unseen'), (2999, 'seen')");
    await sql("UPDATE posts SET title = 'edited', score = 5000 WHERE id = 2995");
    await agrees(ana);
    assert.equal(await reads(), before);
    assert.doesNotMatch(ana.bytes, /far away|unseen/);
  });

  await t.test("a row enters together with its included rows and its write's receipt", async () => {
    await ana.mutate("rate", { post: 8, points: 6000 });
    assert.deepEqual(shown(ana)[0], { id: 8, score: 6000, title: "post 8", only_for: null, tags: 2 });
  });

  await t.test("it is refilled in the frame that empties it", async () => {
    await sql("DELETE FROM posts WHERE id > 2900");
    await agrees(ana);
    await sql("UPDATE posts SET score = 10000 - id WHERE id BETWEEN 100 AND 2600");
    await agrees(ana);
    for (const frame of frames) assert.ok(frame.length === 10 && frame.every(({ tags }) => tags > 0));
  });

  await t.test("a greater limit brings only the new rows, and a smaller one none", async () => {
    const resize = async (n) => {
      const [before, numbers] = [ana.bytes.length, ana.replica.scopes.map((it) => ana.replica.numbered.indexOf(it))];
      await ana.change(withTags({ n }).map((query, at) => ({ ...query, replaces: numbers[at] })));
      await ana.until(() => ana.rows().length > n && ana.rows().length < n * 1.2 + 5, `${n} rows`);
      await agrees(ana);
      return ana.bytes.slice(before);
    };
    const held = ana.column("title");
    const more = await resize(40);
    assert.deepEqual(
      held.filter((title) => more.includes(`"${title}"`)),
      [],
    );
    assert.doesNotMatch(await resize(5), /"put"/);
    await sql("INSERT INTO tags VALUES (100, 'after paging')");
    await agrees(ana);
  });

  await t.test("users with different access share one lookup, and each gets only their own rows", async () => {
    const users = await Promise.all(Array.from({ length: 20 }, (_, n) => subscribe(`u${n}`, withTags({ n: 5 }))));
    const before = await reads();
    await sql(`UPDATE posts SET score = 20000 + id, only_for = CASE id WHEN 12 THEN 'u3' END WHERE id IN (11, 12)`);
    for (const user of users) await agrees(user);
    assert.ok((await reads()) - before < users.length);
    assert.deepEqual(
      users.filter(({ bytes }) => /"(post|tag of) 12"/.test(bytes)).map(({ user }) => user),
      ["u3"],
    );
    for (const user of users) user.leave();
  });

  await t.test("a filter through another table follows that table", async () => {
    const ben = await subscribe("ben", withTags({ n: 3, tag: "even" }));
    await agrees(ben);
    await sql("INSERT INTO tags VALUES (11, 'even')");
    await agrees(ben);
    await sql("DELETE FROM tags WHERE name = 'even' AND post_id < 120");
    await agrees(ben);
    assert.doesNotMatch(ben.bytes, /"(post|tag of) (12|101)"/);
  });

  await t.test("it waits out a lock on the included table, and survives TRUNCATE", async () => {
    const migration = await session();
    await migration.sql("BEGIN; LOCK tags");
    const before = await reads();
    await sql("UPDATE posts SET score = 30000 WHERE id = 20");
    while ((await reads()) < before + 3);
    assert.notEqual(shown(ana)[0].id, 20);
    await migration.sql("TRUNCATE tags; INSERT INTO tags VALUES (20, 'only'); COMMIT");
    await agrees(ana);
  });

  await t.test("a client that returns is brought up to date", async () => {
    ana.leave();
    await sql("UPDATE posts SET only_for = 'ben' WHERE id = 20");
    await ana.connect();
    assert.notEqual(shown(ana)[0].id, 20);
    await agrees(ana);
    assert.deepEqual(ana.errors, []);
  });

  await t.test("a list of columns and whole rows of one table each get their own text", async () => {
    const cy = await subscribe("cy", ["titles", "firsts"]);
    await sql("UPDATE posts SET title = 'both' WHERE id = 1");
    await cy.until(() => cy.column("title", "titles").includes("both"));
    assert.deepEqual(cy.rows("titles")[0], { id: 1, title: "both" });
    assert.deepEqual(cy.rows("firsts")[0], { id: 1, score: 1, title: "both", only_for: null });
  });
});
