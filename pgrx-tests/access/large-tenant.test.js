// Access costs what a query returns, and not what the user's tenant holds.
import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { rowsRead } from "../fixtures/tenants.js";
import { assertNeverSent, world } from "../harness/index.js";

const live = (head, body, options = "") =>
  `CREATE FUNCTION ${head} STABLE BEGIN ATOMIC ${body}; END; SELECT ship.live('${head.split("(")[0]}'${options});`;

// Ana and Ben are in the first space, which has all the issues but the ten last. Those are in Cy's.
const tenant = (issues, access = "SELECT ship.sync('comments', via => 'issue_id');") => `
  CREATE TABLE spaces (id int PRIMARY KEY);
  CREATE TABLE members (space_id int REFERENCES spaces, who text, PRIMARY KEY (who, space_id));
  CREATE TABLE issues (id int PRIMARY KEY, space_id int NOT NULL REFERENCES spaces, open boolean NOT NULL DEFAULT true, title text);
  CREATE TABLE comments (id int PRIMARY KEY, issue_id int NOT NULL REFERENCES issues, author text, body text);
  CREATE TABLE emoji (id int PRIMARY KEY, issue_id int NOT NULL REFERENCES issues, comment_id int REFERENCES comments);
  CREATE TABLE votes (id int PRIMARY KEY, comment_id int NOT NULL REFERENCES comments, voter text);
  CREATE TABLE watchers (who text, issue_id int REFERENCES issues, PRIMARY KEY (who, issue_id));
  CREATE INDEX ON issues (space_id); CREATE INDEX ON comments (issue_id); CREATE INDEX ON comments (author);
  CREATE INDEX ON emoji (issue_id); CREATE INDEX ON emoji (comment_id); CREATE INDEX ON watchers (issue_id);
  CREATE INDEX ON votes (comment_id); CREATE INDEX ON votes (voter);
  INSERT INTO spaces VALUES (1), (2);
  INSERT INTO members VALUES (1, 'ana'), (1, 'ben'), (2, 'cy');
  INSERT INTO issues SELECT n, 1 + (n > ${issues})::int FROM generate_series(1, ${issues} + 10) n;
  INSERT INTO comments SELECT n, n, CASE WHEN n < 4 THEN 'ana' ELSE 'ben' END FROM generate_series(1, 20) n;
  INSERT INTO emoji VALUES (1, 1, 1), (2, 2, 2);
  INSERT INTO votes VALUES (1, 1, 'ana'), (2, 5, 'ben');
  INSERT INTO watchers VALUES ('ana', 1), ('ana', ${issues} + 1), ('ben', 2);
  ANALYZE;
  SELECT ship.sync('spaces', members => 'members.who'), ship.sync('members'), ship.sync('issues', via => 'space_id');
  ${access}
  SELECT ship.sync('emoji', via => 'issue_id'), ship.sync('votes', via => 'comment_id'), ship.sync('watchers', via => 'issue_id');
  ${live("comments_on(issue int) RETURNS SETOF comments", "SELECT * FROM comments WHERE issue_id = issue", ", include => '{emoji, votes}'")}
  ${live("watching() RETURNS SETOF watchers", "SELECT * FROM watchers WHERE who = ship.user_id()", ", include => '{issue_id}'")}
  ${live("written(name text) RETURNS SETOF comments", "SELECT * FROM comments WHERE author = name")}
  ${live("voted(name text) RETURNS SETOF votes", "SELECT * FROM votes WHERE voter = name")}
  ${live("latest(name text) RETURNS SETOF comments", "SELECT * FROM comments WHERE author = name ORDER BY id DESC LIMIT 50", ", include => '{emoji}'")}
  ${live("tally(name text) RETURNS TABLE (n int)", "SELECT max(id) FROM comments WHERE author = name", ", strategy => 'aggregate'")}
  ${live("shouted(name text) RETURNS TABLE (id int, loud text)", "SELECT id, upper(body) FROM comments WHERE author = name")}`;

const policy = (condition, helper = "") => `${helper}
  ALTER TABLE comments ENABLE ROW LEVEL SECURITY; GRANT SELECT ON comments TO ship_user;
  CREATE POLICY own ON comments USING (${condition}); SELECT ship.sync('comments');`;

const POLICIES = {
  "a shorthand": undefined,
  "a condition on the parent": policy("EXISTS (SELECT FROM issues i WHERE i.id = issue_id AND i.open)"),
  "either of two grounds": policy("author = ship.user_id() OR issue_id IN (SELECT id FROM issues)"),
  "a join": policy(`EXISTS (SELECT FROM issues i JOIN members m USING (space_id)
    WHERE i.id = issue_id AND i.open AND m.who = ship.user_id())`),
  "a helper function": policy(
    "may_read(issue_id)",
    `CREATE FUNCTION may_read(issue int) RETURNS boolean STABLE SECURITY DEFINER RETURN EXISTS (
       SELECT FROM issues i JOIN members m USING (space_id) WHERE i.id = issue AND i.open AND m.who = ship.user_id());`,
  ),
};

const on = (include) => ({ name: "comments_on", args: { issue: 1 }, include });
const by = (name, author = "ana") => ({ name, args: { name: author } });

for (const [what, query, count, access] of [
  ["an include whose policy names another parent", on("emoji"), 1],
  ["an include whose policy names its own parent", on("votes"), 1],
  ["a query by user over rows that belong to issues", { name: "watching" }, 1],
  ["an include of that query", { name: "watching", include: "issue_id" }, 1],
  ["a query two levels below the issues", by("voted"), 1],
  ["a window", by("latest"), 3],
  ["an include of a window", { ...by("latest"), include: "emoji" }, 2],
  ["an aggregate", by("tally"), 1],
  ["a refreshed query", by("shouted"), 3],
  ["a query under a policy with a join", by("written"), 3, "a join"],
  ["a query under a helper function", by("written"), 3, "a helper function"],
  ["a query on one parent under a helper function", on(), 1, "a helper function"],
]) {
  test(`${what} does not read the tenant's issues, as it opens or when others are added`, async (t) => {
    const made = await world(t, { schema: tenant(50_000, POLICIES[access]) });
    const read = await rowsRead(made, ["issues"], async () => {
      const ana = await made.subscribe("ana", [query]);
      await ana.until(() => ana.rows().length === count);
      for (const id of [-1, -2, -3]) {
        await made.sql("INSERT INTO issues VALUES ($1, 1)", [id]);
        await ana.mutate("a write that marks the end of the stream");
      }
      assert.equal(ana.rows().length, count);
    });
    t.diagnostic(`${read} rows`);
    assert.ok(read > 0 && read < 6000, `it read ${read} rows`);
  });
}

test("a result about as large as its sets follows a new row without asking Postgres", async (t) => {
  const many = "INSERT INTO comments SELECT n, n, 'ben' FROM generate_series(21, 900) n;";
  const { sql, fanout, subscribe } = await world(t, { schema: tenant(1000) + many });
  const ana = await subscribe("ana", [by("written", "ben")]);
  const joins = await fanout.metric("ship_joins_total");
  await sql("INSERT INTO comments VALUES (0, 950, 'ben')");
  await ana.until(() => ana.column("id").includes(0));
  assert.equal(await fanout.metric("ship_joins_total"), joins);
});

test("law 6: nothing written with or after the loss of an unlisted parent gets through", async (t) => {
  const { sql, subscribe, settle } = await world(t, { schema: tenant(1000) });
  const ana = await subscribe("ana", [by("written"), by("latest"), by("voted")]);
  await sql(`UPDATE issues SET space_id = 2 WHERE id = 1; UPDATE comments SET body = 'with the move' WHERE id = 1`);
  await sql("INSERT INTO comments VALUES (0, 1, 'ana', 'after the move')");
  await settle(ana);
  assert.deepEqual(ana.column("id"), [2, 3]);
  await sql("DELETE FROM members WHERE who = 'ana'; UPDATE comments SET body = 'with the dismissal'");
  await settle(ana);
  assert.deepEqual(ana.rows(), []);
  assertNeverSent(ana, "with the move", "after the move", "with the dismissal");
});

test("a link implies no more of a policy than that the parent is readable", async (t) => {
  const queries = `
    ${live("first_issues() RETURNS SETOF issues", "SELECT * FROM issues WHERE id < 3 ORDER BY id LIMIT 5", ", include => '{comments.emoji}'")}
    ${live("discussed() RETURNS SETOF issues", "SELECT * FROM issues i WHERE id < 4 AND EXISTS (SELECT FROM comments WHERE issue_id = i.id)")}`;
  const { sql, subscribe } = await world(t, { schema: tenant(1000, POLICIES["a condition on the parent"]) + queries });
  const paths = ["comments", "comments.emoji"].map((include) => ({ name: "first_issues", include }));
  const ana = await subscribe("ana", [...paths, "discussed"]);
  const held = () => ana.replica.scopes.map((scope) => scope.rows().map(({ id }) => id)).join(" ");
  assert.equal(held(), "1,2 1,2 1,2,3");
  await sql("UPDATE issues SET open = false WHERE id = 2; UPDATE comments SET body = 'closed' WHERE id = 2");
  await ana.until(() => held() === "1 1 1,3");
  // The comment is readable, and the issue that decides about its emoji is not.
  await sql("UPDATE emoji SET issue_id = 1001 WHERE id = 1");
  await ana.until(() => held() === "1  1,3");
  assertNeverSent(ana, "closed");
});

const seed = Number(process.env.SEED ?? Date.now() % 2 ** 31);
const issue = fc.constantFrom(1, 2, 3, 4, 401, 402);
const [small, user, space] = [fc.integer({ min: 1, max: 6 }), fc.constantFrom("ana", "cy"), fc.constantFrom(1, 2)];
const statement = (text, ...parts) =>
  fc.tuple(...parts).map((values) => text.replace(/\$(\d)/g, (_, n) => values[n - 1]));
const write = fc.oneof(
  statement("UPDATE issues SET space_id = $2 WHERE id = $1", issue, space),
  statement("UPDATE issues SET open = NOT open WHERE id = $1", issue),
  statement("UPDATE comments SET issue_id = $2 WHERE id = $1", small, issue),
  statement("UPDATE comments SET author = '$2', body = concat(body, '!') WHERE id = $1", small, user),
  statement("INSERT INTO votes VALUES ($1, $2, 'ana') ON CONFLICT (id) DO UPDATE SET comment_id = $2", small, small),
  statement("INSERT INTO members VALUES ($1, '$2') ON CONFLICT DO NOTHING", space, user),
  statement("DELETE FROM members WHERE (space_id, who) = ($1, '$2')", space, user),
);

for (const [name, access] of Object.entries(POLICIES)) {
  test(`rows under a large set equal Postgres's through random writes, with ${name}`, async (t) => {
    t.diagnostic(`SEED=${seed}`);
    const { sql, subscribe, settle } = await world(t, { schema: tenant(400, access) });
    const queries = [by("written"), by("voted"), by("latest"), on(), "watching"];
    const subscribers = [await subscribe("ana", queries), await subscribe("cy", queries)];
    for (const writes of fc.sample(fc.array(write, { minLength: 1, maxLength: 3 }), { seed, numRuns: 25 })) {
      await sql(writes.join("; "));
      await settle(...subscribers);
    }
  });
}

test("a window and a user's own totals take the narrow index, in a tenant far above the average size", async (t) => {
  const schema = `
    CREATE TABLE spaces (id int PRIMARY KEY);
    CREATE TABLE members (space_id int REFERENCES spaces, who text, PRIMARY KEY (who, space_id));
    CREATE TABLE tasks (id int PRIMARY KEY, space_id int NOT NULL REFERENCES spaces, owner text, rank int, secret boolean);
    INSERT INTO spaces SELECT generate_series(1, 1000);
    INSERT INTO members VALUES (1, 'u1');
    INSERT INTO tasks SELECT n, CASE WHEN n <= 50000 THEN 1 ELSE 1 + n % 1000 END, 'u' || n % 500, n, n % 3 = 0
      FROM generate_series(1, 55000) n;
    CREATE INDEX ON tasks (space_id); CREATE INDEX ON tasks (space_id, rank, id); CREATE INDEX ON tasks (owner, rank, id);
    ANALYZE;
    CREATE POLICY secret ON tasks AS RESTRICTIVE USING (NOT secret OR owner = ship.user_id());
    SELECT ship.sync('spaces', members => 'members.who'), ship.sync('tasks', via => 'space_id');
    ${live("owned(space int, name text) RETURNS SETOF tasks", "SELECT * FROM tasks WHERE space_id = space AND owner = name ORDER BY rank LIMIT 50")}
    ${live("counted(space int) RETURNS bigint", "SELECT count(*) FROM tasks WHERE space_id = space")}`;
  const made = await world(t, { schema, env: { SHIP_JOIN_CONNECTIONS: "1" } });
  const read = await rowsRead(made, ["tasks"], async () => {
    // Postgres may settle on one plan after five calls.
    for (let n = 0; n < 8; n++) await made.subscribe("u1", [{ name: "owned", args: { space: 1, name: `u${n}` } }]);
    await made.subscribe("u1", [{ name: "counted", args: { space: 1 } }]);
  });
  assert.ok(read < 55_000 + 5000, `${read} rows were read, where one scan counts the common rows`);
});
