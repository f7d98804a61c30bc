// Ship sync report and ship sync diff.
import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { liveQueryOf } from "../fixtures/index.js";
import { Program, run, SHIP, scratchFolder, world } from "../harness/index.js";

const mutation = (name, params, body) => `
  CREATE FUNCTION ${name}(${params}) RETURNS void LANGUAGE sql AS $$ ${body} $$; SELECT ship.mutation('${name}');`;
const sync = (writable) => `SELECT ship.sync('cards', owner => 'author', writable => '{${writable}}');`;
const SCHEMA = `
  CREATE TABLE cards (id uuid PRIMARY KEY, author text, title text, note text, votes int CHECK (votes >= 0), color text);
  ${sync("title,note,votes")} ${liveQueryOf("cards", "my_cards")}
  ${mutation("add_card", "card uuid, words text", "INSERT INTO cards (id, author, title) VALUES (card, ship.user_id(), words)")}
  ${mutation("retitle", "card uuid, words text", "UPDATE cards SET title = words WHERE id = card")}
  ${mutation("unvote", "card uuid", "UPDATE cards SET votes = votes - 1 WHERE id = card")}`;
const UNIQUE_TITLES = "SET ship.allow_demotion = on; CREATE UNIQUE INDEX one_each ON cards (title);";

async function ship(args, options) {
  const program = new Program(SHIP, ["sync", ...args], options);
  const { code } = await program.ended();
  return { code, stdout: program.stdout, stderr: program.stderr };
}

/** A database, and `diff`, which compares it with the report that it gave at first. */
async function deployed(t) {
  const made = await world(t, { schema: SCHEMA, fanout: false });
  const options = { env: { DATABASE_URL: made.database.url }, cwd: scratchFolder() };
  writeFileSync(join(options.cwd, "saved.json"), (await ship(["report", "--json"], options)).stdout);
  return { ...made, options, diff: (...more) => ship(["diff", "--against=saved.json", ...more], options) };
}

test("the report has each kind with its reasons and contract, each query, and each table's routing", async (t) => {
  const { options, sql } = await deployed(t);
  await sql("CREATE POLICY shouted ON cards FOR SELECT USING (upper(author) = ship.user_id())");
  const { mutations, tables } = JSON.parse((await ship(["report", "--json"], options)).stdout);
  for (const { name, kind, contract_hash } of await sql("SELECT * FROM ship.mutations WHERE name !~ ':'")) {
    assert.deepEqual([mutations[name].kind, mutations[name].contract_hash], [kind, contract_hash]);
  }
  assert.deepEqual(tables["public.cards"].access, [
    { role: "ship_user", routing: "asking", topic: ["author"], depends_on: [] },
  ]);
  const { stdout } = await ship(["report"], options);
  assert.match(stdout, /^retitle +accepted +applies and queues +v1-\w+-accepted$/m);
  assert.match(stdout, /^unvote +request +queues as pending +v1-\w+-request\n +Decrementing .*"cards_votes_check"/m);
  assert.match(stdout, /^public.cards.votes +accepted +request /m);
  assert.match(stdout, /^my_cards\(\) +rows +setof public.cards$/m);
});

test("a demotion is shown under its constraint with all that it reaches, and breaks nothing", async (t) => {
  const { sql, diff } = await deployed(t);
  assert.deepEqual(await diff(), { code: 0, stdout: "Nothing has changed for clients.\n", stderr: "" });
  await sql(`${UNIQUE_TITLES} ALTER TABLE cards ADD CONSTRAINT said CHECK (note <> ''), ADD due date;
    ${sync("title,note,votes,due")}`);
  const { demotions, changes } = JSON.parse((await diff("--json")).stdout);
  const [[cause, reached], ...others] = Object.entries(demotions);
  assert.match(cause, /"cards".*"one_each"/);
  assert.deepEqual(others, []);
  const demoted = (subject) => ({ subject, from: "accepted", to: "request", fate: "replayed" });
  assert.deepEqual(reached, ["mutation add_card", "mutation retitle", "patch public.cards.title"].map(demoted));
  assert.match(changes.find(({ subject }) => subject === "patch public.cards.note").change, /must now pass "said"/);
  const { code, stdout } = await diff();
  assert.equal(code, 0);
  assert.match(stdout, /^mutation retitle +accepted +request +replayed$/m);
});

test("what a deployed client or its queue would lose is a break", async (t) => {
  const { sql, diff } = await deployed(t);
  await sql(`
    DROP FUNCTION retitle, unvote, add_card, my_cards;
    ALTER TABLE cards DROP color, ALTER votes TYPE bigint; ${sync("title,votes")} ${UNIQUE_TITLES}
    ${mutation("retitle", "card uuid, text text", "UPDATE cards SET title = text WHERE id = card")}
    ${mutation("unvote", "card uuid", "UPDATE cards SET votes = votes - 2 WHERE id = card")}
    CREATE FUNCTION my_cards(least_votes bigint) RETURNS SETOF cards STABLE LANGUAGE sql
      AS 'SELECT * FROM cards WHERE votes >= least_votes';
    SELECT ship.live('my_cards')`);
  const { code, stdout } = await diff();
  assert.equal(code, 3);
  assert.match(stdout, /^mutation retitle +accepted +request +broken$/m);
  assert.deepEqual(
    stdout
      .split(/^BROKEN.*\n/m)[1]
      .replace(/^ .*v1-.*\n/gm, "")
      .replace(/ +/g, " ")
      .trim()
      .split(/\n+/),
    [
      "mutation add_card removed; its queued writes are broken",
      "mutation retitle parameter words is gone, parameter text is new; its queued writes are broken",
      "mutation unvote what it does has changed; its queued writes are broken",
      "patch public.cards.note removed; its queued writes are broken",
      "patch public.cards.votes its type or its table's key has changed; its queued writes are broken",
      "query my_cards parameter least_votes is new",
      "table public.cards column color removed",
      "table public.cards column votes is bigint, not integer",
      "8 changes break deployed clients or their queued writes.",
    ],
  );
});

test("each query shows its strategy with the reasons, and a change of strategy is a break", async (t) => {
  const { sql, options, diff } = await deployed(t);
  const define = (name, returns, body) => `
    CREATE OR REPLACE FUNCTION ${name}() RETURNS ${returns} STABLE LANGUAGE sql AS $$ ${body} $$; SELECT ship.live('${name}');`;
  const save = (report) => writeFileSync(join(options.cwd, "saved.json"), JSON.stringify(report));
  const report = async () => JSON.parse((await ship(["report", "--json"], options)).stdout);
  const titles = (rest) => define("titles", "TABLE (card uuid, words text)", `SELECT id, title FROM cards ${rest}`);
  await sql(
    `ALTER TABLE cards ALTER title SET NOT NULL; ${define("top_card", "cards", "TABLE cards ORDER BY votes DESC")}`,
  );

  // As 0.1.0 wrote it.
  const old = await report();
  for (const [name, { strategy, reasons, nullable, definitions, ...rest }] of Object.entries(old.queries))
    old.queries[name] = rest;
  save(old);
  assert.deepEqual(JSON.parse((await diff("--json")).stdout).changes, [
    { subject: "query top_card", change: "has the strategy window, not rows", is_break: false },
  ]);

  await sql(`${titles("LIMIT 5")} ${define("total", "bigint", "SELECT count(*) FROM cards")}`);
  const { stdout } = await ship(["report"], options);
  assert.match(stdout, /^titles\(\) +window +setof \(card uuid, words text\)\n +It has a LIMIT\.$/m);
  assert.match(stdout, /^total\(\) +aggregate +bigint$/m);
  save(await report());
  await sql(titles("LIMIT 6"));
  assert.match((await diff()).stdout, /^query titles +sorts, limits or fills its result in another way.*1 change/ms);
  await sql(titles("WHERE title <> '' LIMIT 5"));
  assert.match((await diff()).stdout, /^query titles +its condition or order has changed.*Nothing breaks/ms);
  await sql(`${titles("LIMIT 5 OFFSET 5")} ALTER TABLE cards ALTER title DROP NOT NULL`);
  const broken = await diff();
  assert.equal(broken.code, 3);
  assert.match(broken.stdout, /^query titles +has the strategy refresh, not window\n +It uses OFFSET\./m);
  assert.match(broken.stdout, /^query titles field words +may now be null$/m);
});

test("the earlier state may be a git revision with the files that it includes, or another database", async (t) => {
  const cwd = join(scratchFolder(), "app", "db");
  mkdirSync(cwd, { recursive: true });
  const git = (...args) => run("git", ["-c", "user.name=Ana", "-c", "user.email=ana@example.com", ...args], { cwd });
  writeFileSync(join(cwd, "schema.sql"), "\\ir ../cards.sql\n");
  writeFileSync(join(cwd, "../cards.sql"), SCHEMA);
  await git("init", "..");
  await git("add", "..");
  await git("commit", "--no-gpg-sign", "-m", "Add cards");
  writeFileSync(join(cwd, "../cards.sql"), SCHEMA + UNIQUE_TITLES);
  await git("add", "..");

  const { database } = await world(t, { schema: SCHEMA, fanout: false });
  for (const against of ["HEAD", database.url]) {
    const { code, stdout, stderr } = await ship(["diff", "--schema=schema.sql", "--against", against], { cwd });
    assert.equal(code, 0, stderr);
    assert.match(stdout, /"one_each".*^mutation retitle +accepted +request +replayed$/ms);
  }
  assert.equal(await git("status", "--porcelain"), "M  cards.sql\n");

  writeFileSync(join(cwd, "package.json"), "{}");
  for (const [args, cause] of [
    [["--schema=schema.sql", "--against=absent"], /schema.sql at absent/],
    [["--against=HEAD"], /if --schema is given/],
    [["--against=package.json"], /is not from ship sync report/],
    [["--against=absent.sql"], /cannot read absent.sql/],
  ]) {
    const { code, stderr } = await ship(["diff", ...args], { cwd, env: { DATABASE_URL: database.url } });
    assert.equal(code, 1);
    assert.match(stderr, cause);
  }
});
