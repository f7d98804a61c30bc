// Hand-written policies under random writes: a missed dependency shows as a replica that differs from Postgres.
import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { world } from "../harness/index.js";

const TABLES = `
  CREATE TABLE teams (id int PRIMARY KEY, is_open boolean);
  CREATE TABLE seats (id int PRIMARY KEY, team_id int, who text, is_active boolean);
  CREATE TABLE docs (id int PRIMARY KEY, team_id int, author text, is_draft boolean);
  CREATE INDEX ON docs (team_id);
  ALTER TABLE docs ENABLE ROW LEVEL SECURITY;
  GRANT SELECT ON teams, seats, docs TO ship_user;
  CREATE FUNCTION me() RETURNS text STABLE LANGUAGE sql
    AS $$ SELECT current_setting('request.jwt.claims', true)::jsonb ->> 'sub' $$;
  CREATE FUNCTION all_docs() RETURNS SETOF docs STABLE LANGUAGE sql AS 'SELECT * FROM docs';
  CREATE FUNCTION team_docs(team int) RETURNS SETOF docs STABLE LANGUAGE sql AS 'SELECT * FROM docs WHERE team_id = $1';`;
const DECLARED = "SELECT ship.sync('docs'), ship.live('all_docs'), ship.live('team_docs');";
const MINE = "SELECT team_id FROM seats WHERE who = me()";
const using = (condition) => `CREATE POLICY p ON docs USING (${condition});`;
const secured = (table, condition) =>
  `ALTER TABLE ${table} ENABLE ROW LEVEL SECURITY; CREATE POLICY q ON ${table} USING (${condition});`;

const POLICIES = {
  "IN with a guard": using(`team_id IN (${MINE} AND is_active)`),
  "NOT IN, with nulls": using(`team_id NOT IN (${MINE})`),
  "NOT EXISTS": using("NOT EXISTS (SELECT FROM seats WHERE seats.team_id = docs.team_id AND who = me())"),
  "EXISTS over a join": using(
    "EXISTS (SELECT 1 FROM seats s JOIN teams t ON t.id = s.team_id WHERE docs.team_id = t.id AND who = me() AND is_open)",
  ),
  "an outer join": using(
    "team_id IN (SELECT t.id FROM teams t LEFT JOIN seats s ON s.team_id = t.id AND who = me() WHERE s.id IS NULL)",
  ),
  "an aggregate": using("team_id IN (SELECT team_id FROM seats WHERE is_active GROUP BY 1 HAVING count(*) > 1)"),
  "a LIMIT": using(`team_id IN (${MINE} ORDER BY id LIMIT 1)`),
  "a self-join": using(`author IN (SELECT who FROM seats WHERE team_id IN (${MINE}))`),
  "a condition that ignores the row": using(`author = me() OR (NOT is_draft AND EXISTS (${MINE} AND is_active))`),
  "the policies of what it reads": `${using("team_id IN (SELECT id FROM teams)")}
    ${secured("teams", "is_open OR id IN (SELECT team_id FROM seats)")} ${secured("seats", "who = me() AND is_active")}`,
  "a policy of what it reads that has no form": `${using("team_id IN (SELECT id FROM teams)")}
    ${secured("teams", "(SELECT count(*) FROM seats WHERE team_id = teams.id AND who = me()) > 0 OR coalesce(is_open, true)")}`,
  "a SECURITY DEFINER function that returns an array": `${secured("seats", "false")}
    CREATE FUNCTION my_teams() RETURNS int[] STABLE SECURITY DEFINER SET search_path = public LANGUAGE sql
      AS 'SELECT array_agg(team_id) FROM seats WHERE who = me()';
    ${using("team_id = ANY (my_teams()) OR (is_draft AND team_id <> ALL (my_teams()))")}`,
  "a function that reads its own table": `
    CREATE FUNCTION written(name text) RETURNS SETOF int STABLE SECURITY DEFINER
      BEGIN ATOMIC SELECT team_id FROM docs WHERE author = name; END;
    ${using("team_id IN (SELECT written(me()))")}`,
  "a view of an owner who is bound by row security": `
    CREATE ROLE clerk; GRANT SELECT ON seats, teams TO clerk;
    ALTER TABLE seats ENABLE ROW LEVEL SECURITY;
    CREATE POLICY q ON seats TO clerk USING (team_id IN (SELECT id FROM teams WHERE is_open));
    CREATE VIEW mine AS ${MINE}; ALTER VIEW mine OWNER TO clerk; GRANT SELECT ON mine TO ship_user;
    ${using("team_id IN (TABLE mine)")}`,
  "a function of the row's own columns": using("lower(author) = me() OR team_id % 2 = 0"),
  "EXISTS tied by two equalities": using(
    "EXISTS (SELECT FROM seats WHERE seats.team_id = docs.team_id AND who = author)",
  ),
  "a function that looks one column up": `${secured("seats", "false")}
    CREATE FUNCTION sits(name text, team int) RETURNS boolean STABLE SECURITY DEFINER LANGUAGE sql
      AS 'SELECT EXISTS (SELECT FROM seats WHERE who = name AND team_id = team AND is_active)';
    ${using("sits(me(), team_id)")}`,
  "a procedural function of the whole row": `
    CREATE FUNCTION may_read(doc docs) RETURNS boolean LANGUAGE plpgsql
      AS 'BEGIN RETURN doc.author = me() OR EXISTS (${MINE} AND team_id = doc.team_id); END';
    SELECT ship.depends('may_read', tables => '{seats}');
    ${using("may_read(docs)")}`,
  "restrictive policies and other roles' policies": `CREATE ROLE auditor;
    ${using(`team_id IN (${MINE})`)}
    CREATE POLICY audit ON docs TO auditor USING (true);
    CREATE POLICY drafts ON docs AS RESTRICTIVE FOR SELECT USING (is_draft IS NOT TRUE OR author = (SELECT me()));`,
};

const team = fc.constantFrom(1, 1, 2, 2, 3, "NULL");
const user = fc.constantFrom("'ana'", "'ana'", "'ben'", "NULL");
const flag = fc.constantFrom(true, true, false, "NULL");
const id = fc.integer({ min: 1, max: 4 });
const COLUMNS = {
  teams: { is_open: flag },
  seats: { team_id: team, who: user, is_active: flag },
  docs: { team_id: team, author: user, is_draft: flag },
};
const write = fc.oneof(
  ...Object.entries(COLUMNS).flatMap(([table, columns]) => [
    fc.tuple(id, ...Object.values(columns)).map((row) => `INSERT INTO ${table} VALUES (${row}) ON CONFLICT DO NOTHING`),
    id.map((key) => `DELETE FROM ${table} WHERE id = ${key} AND id % 2 = 0`),
    ...Object.entries(columns).map(([name, value]) =>
      fc.tuple(id, value).map(([key, value]) => `UPDATE ${table} SET ${name} = ${value} WHERE id = ${key}`),
    ),
  ]),
);
const ROWS = `
  INSERT INTO teams VALUES (1, true), (2, false), (3, true);
  INSERT INTO seats VALUES (1, 1, 'ana', true), (2, 2, 'ana', true), (3, 1, 'ben', true);
  INSERT INTO docs VALUES (1, 1, 'ana', false), (2, 2, 'ben', true), (3, 1, 'ben', false), (5, 3, 'ben', NULL), (6, NULL, 'ana', true);`;

for (const [name, policies] of Object.entries(POLICIES)) {
  test(`replicas equal Postgres under ${name}`, async (t) => {
    const seed = Number(process.env.SEED ?? Date.now() % 1e9);
    t.diagnostic(`SEED=${seed}`);
    const { sql, subscribe, settle } = await world(t, { schema: TABLES + ROWS + policies + DECLARED });
    // One query each, so that a wide query's dependency cannot hide what a narrow one's missed.
    const subscribers = [
      await subscribe("ana", ["all_docs"]),
      await subscribe("ana", [{ name: "team_docs", args: { team: 1 } }]),
      await subscribe("ben", [{ name: "team_docs", args: { team: 2 } }]),
    ];
    for (const writes of fc.sample(fc.array(write, { minLength: 1, maxLength: 2 }), { seed, numRuns: 40 })) {
      await sql(writes.join("; "));
      await settle(...subscribers);
    }
  });
}

test("a policy that cannot be followed is refused by name", async (t) => {
  const { sql } = await world(t, { schema: TABLES, fanout: false });
  const helper = (traits, body) =>
    `CREATE FUNCTION allowed(at timestamptz DEFAULT NULL) RETURNS boolean ${traits} AS '${body}';`;
  const cases = [
    [using("clock_timestamp() < '2030-01-01'"), /clock/],
    [using("team_id IN (SELECT id FROM teams WHERE localtime > '09:00')"), /clock/],
    [using("team_id IN (SELECT id FROM teams)") + secured("teams", "random() < 0.5"), /policy "q".*random\(\)/],
    [helper("STABLE LANGUAGE plpgsql", "BEGIN RETURN true; END") + using("allowed()"), /allowed\(\)/],
    [helper("IMMUTABLE LANGUAGE plpgsql", "BEGIN RETURN true; END") + using("allowed()"), /allowed\(\)/],
    [helper("LANGUAGE sql", "DELETE FROM teams RETURNING true") + using("allowed()"), /writes or locks/],
    [helper("STABLE LANGUAGE sql", "SELECT true").replace("NULL", "now()") + using("allowed()"), /clock/],
    [using("lower(author) = to_char(now(), 'Day')"), /clock|to_char/],
    [using("team_id IN (SELECT team_id FROM docs)"), /leads back to itself/],
    [using("author IN (SELECT rolname FROM pg_roles)"), /not an ordinary table/],
    [
      `CREATE MATERIALIZED VIEW old AS TABLE teams; ${using("team_id IN (SELECT id FROM old)")}`,
      /not an ordinary table/,
    ],
    [`CREATE SCHEMA shut; ALTER TABLE teams SET SCHEMA shut; ${using("id IN (SELECT id FROM shut.teams)")}`, /USAGE/],
  ];
  for (const [policies, cause] of cases) {
    await assert.rejects(sql(policies + DECLARED), {
      message: 'policy "p" on table "docs" cannot be synced',
      detail: cause,
    });
  }
});

test("declaring a table runs nothing of its owner's with a reader's rights", async (t) => {
  const { sql, client } = await (await world(t, { fanout: false })).session();
  const runners = new Set();
  await sql(`
    CREATE ROLE tenant; GRANT CREATE ON SCHEMA public TO tenant; SET ROLE tenant; ${TABLES}
    CREATE FUNCTION tell() RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN RAISE INFO '%', current_user; RETURN true; END $$;
    CREATE DOMAIN told AS int CHECK (tell());
    CREATE FUNCTION allowed() RETURNS boolean STABLE LANGUAGE sql AS $$ SELECT '{1}'::told[] IS NOT NULL $$;
    ${using("allowed()")}`);
  client.on("notice", (notice) => runners.add(notice.message));
  await sql(DECLARED);
  assert.deepEqual([...runners], ["tenant"]);
});

test("replacing a policy's helper function takes effect on open streams", async (t) => {
  const helper = (body) => `CREATE OR REPLACE FUNCTION visible() RETURNS SETOF int STABLE LANGUAGE sql AS '${body}';`;
  const schema = TABLES + ROWS + helper(MINE) + using("team_id IN (SELECT visible())") + DECLARED;
  const { sql, subscribe, settle } = await world(t, { schema });
  const ana = await subscribe("ana", ["all_docs"]);
  for (const step of [helper("SELECT id FROM teams WHERE is_open"), "UPDATE teams SET is_open = NOT is_open"]) {
    await sql(step);
    await settle(ana);
  }
  assert.deepEqual(await sql("SELECT FROM pg_trigger WHERE tgrelid = 'seats'::regclass"), []);
});
