// Mutations that only Postgres can run: declaring them, and their results.
import assert from "node:assert/strict";
import { test } from "node:test";
import { boards, mutationOf } from "../fixtures/mutations.js";

const FUNCTIONS = `
  CREATE FUNCTION join_team(team int) RETURNS int LANGUAGE plpgsql SECURITY DEFINER AS $$
  BEGIN
    INSERT INTO public.seats VALUES (team, ship.user_id());
    RETURN (SELECT count(*) FROM public.seats WHERE team_id = team);
  END $$;
  CREATE FUNCTION vote_all() RETURNS TABLE (id int, votes bigint) LANGUAGE sql
    AS 'WITH voted AS (UPDATE cards SET votes = votes + 1 RETURNING id, votes) SELECT * FROM voted ORDER BY 1';
  CREATE FUNCTION name_team(words text) RETURNS teams LANGUAGE sql AS 'UPDATE teams SET name = words RETURNING *';
  CREATE FUNCTION clear(card int) RETURNS SETOF int LANGUAGE sql AS 'DELETE FROM cards WHERE id = card RETURNING id';
  CREATE FUNCTION shout(fail boolean DEFAULT false) RETURNS void LANGUAGE plpgsql AS $$
  BEGIN
    UPDATE cards SET title = upper(title);
    IF fail THEN RAISE 'too loud' USING ERRCODE = 'LOUD1'; END IF;
  END $$;`;
const DECLARED = `${FUNCTIONS}
  SELECT ship.mutation('join_team', kind => 'Server');
  SELECT ship.mutation(name) FROM unnest('{vote_all,name_team,clear,shout}'::text[]) name;`;

async function declaring(t, schema) {
  const made = await boards(t, schema, { fanout: false });
  const { client, sql } = await made.session();
  const notices = [];
  client.on("notice", (notice) => notices.push(notice));
  return { ...made, sql, notices };
}

test("a server mutation runs once among other writes, and its result is repeated until acknowledged", async (t) => {
  const vote = mutationOf("vote(card int)", "UPDATE cards SET votes = votes + 1 WHERE id = card");
  const { ana, column } = await boards(t, DECLARED + vote);
  const writes = [
    { name: "vote", args: { card: 1 } },
    { name: "vote_all", args: {} },
    { name: "join_team", args: { team: 2 } },
    { name: "vote", args: { card: 9 } },
  ];
  const votes = [
    [1, "2"],
    [2, "1"],
    [3, "1"],
  ];
  const expected = {
    settled: 4,
    results: [
      { n: 2, rows: votes },
      { n: 3, rows: [[2]] },
    ],
  };
  assert.deepEqual((await ana.post(1, writes)).json, expected);
  assert.deepEqual((await ana.post(1, writes)).json, expected);
  assert.deepEqual(await column("votes"), { 1: 2, 2: 1, 3: 1 });
});

test("a server mutation that raises is refused whole, with its own SQLSTATE", async (t) => {
  const { ana, column } = await boards(t, DECLARED);
  assert.deepEqual(await ana.mutate("shout", { fail: true }), {
    n: 1,
    sqlstate: "LOUD1",
    message: "too loud",
    constraint: null,
  });
  assert.deepEqual(await column("title"), { 1: "new", 2: "new", 3: "new" });
  assert.equal(await ana.mutate("shout"), undefined);
  assert.deepEqual(await column("title"), { 1: "NEW", 2: "NEW", 3: "NEW" });
});

test("ship.mutate gives a result as to_json would, and the first one again for a repeated key", async (t) => {
  const { mutate, column } = await boards(t, DECLARED, { fanout: false });
  const once = [1, 2, 3].map((id) => ({ id, votes: 1 }));
  assert.deepEqual([await mutate("vote_all", {}, "key"), await mutate("vote_all", {}, "key")], [once, once]);
  assert.deepEqual(await mutate("name_team", { words: "Reds" }), { id: 1, name: "Reds" });
  assert.deepEqual([await mutate("clear", { card: 3 }), await mutate("clear", { card: 3 })], [[3], []]);
  assert.equal(await mutate("shout"), null);
  assert.deepEqual(await column("title"), { 1: "NEW", 2: "NEW" });
  assert.equal(await mutate("join_team", { team: 2 }), 2);
});

test("with no kind, what cannot be predicted becomes server and says why", async (t) => {
  const { sql, notices } = await declaring(t, "");
  await sql(mutationOf("loud(card int, words text)", "UPDATE cards SET title = upper(words) WHERE id = card"));
  assert.match(notices[0].message, /"loud" runs only on the server/);
  assert.match(notices[0].detail, /upper\(\)/);
  const [row] = await sql("SELECT kind, provable_kind, offline, reasons FROM ship.mutations WHERE name = 'loud'");
  assert.deepEqual(row, {
    kind: "server",
    provable_kind: "server",
    offline: "unavailable",
    reasons: [notices[0].detail],
  });
  await assert.rejects(sql("SELECT ship.mutation('loud', kind => 'request')"), {
    message: 'mutation "loud" cannot be a request',
    hint: "Declare it with kind => 'server'.",
  });
});

test("a mistake or a privilege never becomes a server mutation unasked", async (t) => {
  const { sql } = await declaring(t, `${FUNCTIONS} CREATE TABLE audit (note text);`);
  for (const [text, cause] of [
    ["SELECT ship.mutation('join_team')", /SECURITY DEFINER/],
    [mutationOf("f(id int, t text)", "UPDATE cards SET title = upper(t) WHERE id = id"), /compared with itself/],
    [mutationOf("f(card int, title text)", "UPDATE cards SET title = title WHERE id = card"), /set to itself/],
    [mutationOf("f()", "INSERT INTO audit VALUES ('x')"), /"audit" does not sync/],
    ['ALTER FUNCTION shout RENAME TO "patch:x"; SELECT ship.mutation(\'"patch:x"\')', /derived updates/],
  ]) {
    await assert.rejects(sql(text), { detail: cause });
  }
});

test("offline restricts and never widens, and purges opens a table with a trash", async (t) => {
  const { sql } = await declaring(
    t,
    `${FUNCTIONS} ALTER TABLE boards ADD trashed_at timestamptz;
     SELECT ship.sync('boards', via => 'team_id', soft_delete => 'trashed_at');`,
  );
  const purge = (options) => mutationOf("purge(board int)", "DELETE FROM boards WHERE id = board", options);
  await assert.rejects(sql(purge("")), { hint: /"trashed_at".*purges => true/ });
  await sql(purge(", purges => true, offline => 'unavailable'"));
  assert.deepEqual(await sql("SELECT offline, purges FROM ship.mutations WHERE name = 'purge'"), [
    { offline: "unavailable", purges: true },
  ]);
  await assert.rejects(sql("SELECT ship.mutation('shout', offline => 'queues')"), /cannot queue offline/);
  await assert.rejects(sql("SELECT ship.mutation('shout', offline => 'always')"), { code: "22023" });
  await assert.rejects(sql("SELECT ship.mutation('shout', kind => 'eager')"), { code: "22023" });
});

test("a migration that may demote a mutation warns, and still fails if it leaves one unpredictable", async (t) => {
  const head = "retitle(card int, words text)";
  const { sql, notices } = await declaring(t, mutationOf(head, "UPDATE cards SET title = words WHERE id = card"));
  await sql("SET ship.allow_demotion = on");
  await sql("ALTER TABLE cards ADD CONSTRAINT tidy CHECK (title !~ '  ')");
  await sql("ALTER TABLE cards ADD CHECK (votes < 100)");
  assert.deepEqual(
    notices.map(({ severity, message }) => [severity, message]),
    ["retitle", "patch:public.cards"].map((name) => [
      "WARNING",
      `mutation "${name}" is no longer accepted, and becomes a request`,
    ]),
  );
  assert.match(notices[0].detail, /"title".*"tidy"/);

  const replace = `CREATE OR REPLACE FUNCTION ${head} RETURNS void LANGUAGE plpgsql AS 'BEGIN END'`;
  await assert.rejects(sql(replace), /"retitle" can no longer be predicted/);
  await sql(`SELECT ship.mutation('retitle', kind => 'server'); ${replace}`);
});
