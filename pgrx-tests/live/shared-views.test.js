// Users whose views hold the same share each update, until a row at hand tells them apart.
import { test } from "node:test";
import { assertNeverSent, world } from "../harness/index.js";

const SCHEMA = `
  CREATE TABLE posts (id int PRIMARY KEY, score int NOT NULL, title text NOT NULL, only_for text);
  CREATE TABLE notes (id int PRIMARY KEY, post_id int NOT NULL REFERENCES posts ON DELETE CASCADE, body text, only_for text);
  CREATE TABLE tags (post_id int REFERENCES posts ON DELETE CASCADE, name text, PRIMARY KEY (post_id, name));
  CREATE INDEX ON posts (score DESC, id);
  CREATE INDEX ON notes (post_id);
  INSERT INTO posts SELECT n, n, 'post ' || n FROM generate_series(1, 100) n;
  INSERT INTO tags SELECT n, 'hot' FROM generate_series(11, 100) n;
  ALTER TABLE posts ENABLE ROW LEVEL SECURITY;
  ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
  CREATE POLICY readable ON posts USING (only_for IS NULL OR only_for = ship.user_id());
  CREATE POLICY readable ON notes USING (only_for IS NULL OR only_for = ship.user_id());
  GRANT SELECT ON posts, notes TO ship_user;
  SELECT ship.sync('posts'), ship.sync('notes'), ship.sync('tags', public => true);

  CREATE FUNCTION hot() RETURNS SETOF posts STABLE BEGIN ATOMIC
    SELECT p FROM posts p WHERE EXISTS (SELECT FROM tags WHERE post_id = p.id AND name = 'hot') ORDER BY score DESC LIMIT 5;
  END;
  SELECT ship.live('hot', include => '{notes}', strategy => 'window');`;

const USERS = ["ana", "ben", "cy", "dee"];

/** Each has a write that nobody's view shows, and then one that brings `secret` to `user` alone. */
const WAYS = {
  "a row that becomes private": (user, secret) => [
    "SELECT",
    `UPDATE posts SET title = '${secret}', only_for = '${user}' WHERE id = 100`,
  ],
  "one of the rows that a commit has for each user": (user, secret) => [
    "SELECT",
    `INSERT INTO notes SELECT n, 100, CASE name WHEN '${user}' THEN '${secret}' END, name
     FROM unnest('{${USERS}}'::text[]) WITH ORDINALITY users (name, n)`,
  ],
  "an included row that is looked up": (user, secret) => [
    `INSERT INTO notes VALUES (1, 20, '${secret}', '${user}')`,
    "UPDATE posts SET score = 500 WHERE id = 20",
  ],
  "a row that another table's change brings in": (user, secret) => [
    `UPDATE posts SET score = 500, title = '${secret}', only_for = '${user}' WHERE id = 1`,
    "INSERT INTO tags VALUES (1, 'hot')",
  ],
  "a row that a refill finds": (user, secret) => [
    `UPDATE posts SET title = '${secret}', only_for = '${user}' WHERE id = 79`,
    "UPDATE posts SET score = -score WHERE id > 80",
  ],
};

for (const [way, writes] of Object.entries(WAYS)) {
  // The first user's view is the one that is updated.
  for (const user of [USERS[0], USERS.at(-1)]) {
    test(`the view of ${user} is told apart from the others by ${way}`, async (t) => {
      const [hidden, shown] = writes(user, "secret");
      const { sql, subscribe } = await world(t, { schema: `${SCHEMA} ${hidden};` });
      const all = [];
      for (const name of USERS) all.push(await subscribe(name, [{ name: "hot" }, { name: "hot", include: "notes" }]));
      await sql(shown);
      await all[USERS.indexOf(user)].until(() => all[USERS.indexOf(user)].bytes.includes("secret"));
      await sql("UPDATE posts SET score = 900, title = 'the end' WHERE id = 50");
      for (const other of all.filter((one) => one.user !== user)) {
        await other.until(() => other.bytes.includes("the end"));
        assertNeverSent(other, "secret");
      }
    });
  }
}
