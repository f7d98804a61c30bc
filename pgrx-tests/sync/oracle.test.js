// SHIP_SEED replays a run, and SHIP_COMMITS makes it longer.
import assert from "node:assert/strict";
import { randomInt } from "node:crypto";
import { test } from "node:test";
import fc from "fast-check";
import { NAME, policies, SCHEMA, transaction, USERS } from "../fixtures/policies.js";
import { world } from "../harness/index.js";

const SEED = Number(process.env.SHIP_SEED ?? randomInt(2 ** 31));
const COMMITS = Number(process.env.SHIP_COMMITS ?? 2500);
const COMMITS_PER_ROUND = 25;
const ROUNDS_PER_POLICY = 4;

const teamDocs = (team) => ({ name: "team_docs", args: { team } });
// Mostly one query each, so that a wide query's dependency cannot hide what a narrow one's missed.
const STREAMS = [
  ["ana", ["all_docs"]],
  ["ana", [teamDocs(1)]],
  ["ben", [teamDocs(1)]],
  ["ben", ["my_docs"]],
  ["ana", [{ name: "doc", args: { key: "one" } }]],
  ["ben", ["fixed_docs"]],
  ["cai", ["all_docs", teamDocs(2), "my_docs"]],
];

// The first commit may change policies, which would wait for the locks of a fanout that is paused.
const cut = fc.integer({ min: 1, max: COMMITS_PER_ROUND });
const round = fc.record({
  policies,
  scripts: fc
    .constantFrom(0, 1, 10)
    .chain((weight) => fc.array(transaction(weight), { minLength: COMMITS_PER_ROUND, maxLength: COMMITS_PER_ROUND })),
  /** Before which commit the trouble starts, and then ends. */
  cuts: fc.tuple(cut, cut).map((cuts) => cuts.sort((a, b) => a - b)),
  away: fc.subarray([...STREAMS.keys()], { maxLength: 2 }),
  pauses: fc.constantFrom(false, false, true),
});

test(`laws 6 and 7: under random policies, replicas equal Postgres and nothing leaks (SHIP_SEED=${SEED})`, async (t) => {
  const { sql, fanout, subscribe, settle } = await world(t, { schema: SCHEMA, env: { SHIP_PRE_REQUEST: "find_home" } });
  const subscribers = await Promise.all(STREAMS.map(([user, queries]) => subscribe(user, queries)));
  const play = (scripts) => sql("CALL play($1, $2)", [scripts, USERS]);
  const seen = { sets: 0, asking: 0, names: 0, withheld: 0 };

  let current;
  for (let n = 0; n * COMMITS_PER_ROUND < COMMITS; n++) {
    const [{ policies, scripts, cuts, away, pauses }] = fc.sample(round, {
      seed: SEED + n,
      numRuns: 1,
      unbiased: true,
    });
    if (n % ROUNDS_PER_POLICY === 0) {
      current = policies;
      scripts[0] += `; ${policies}`;
    }
    await play(scripts.slice(0, cuts[0]));
    for (const index of away) subscribers[index].leave();
    if (pauses) fanout.freeze();
    await play(scripts.slice(...cuts));
    if (pauses) fanout.thaw();
    for (const index of away) subscribers[index].open();
    await play(scripts.slice(cuts[1]));

    const story = `in round ${n}, under\n${current}`;
    await settle(...subscribers).catch((error) => assert.fail(`${story}\n${error.message}`));
    for (const subscriber of subscribers) {
      const names = [...new Set(subscriber.bytes.match(NAME))];
      const leaked = await sql(
        "SELECT unnest($2::text[]) EXCEPT SELECT name FROM readable WHERE who = $1 AND name = ANY ($2)",
        [subscriber.user, names],
      );
      assert.deepEqual(leaked, [], `${subscriber.user} was sent what was never theirs ${story}`);
      seen.names += names.length;
      subscriber.bytes = "";
    }
    const [{ routing, docs }] = await sql("SELECT routing, (SELECT count(*)::int FROM docs) docs FROM ship.access");
    seen[routing]++;
    seen.withheld += docs - subscribers[0].rows().length;
  }

  t.diagnostic(`${COMMITS} commits: ${JSON.stringify(seen)}`);
  for (const [what, count] of Object.entries(seen)) assert.ok(count > 0, `the run had no ${what}`);
});
