// SHIP_SEED replays a run, and SHIP_COMMITS makes it longer.
import assert from "node:assert/strict";
import { randomInt } from "node:crypto";
import { test } from "node:test";
import fc from "fast-check";
import { policies, SCHEMA, STAMP, transaction } from "../fixtures/lineage.js";
import { world } from "../harness/index.js";

const SEED = Number(process.env.SHIP_SEED ?? randomInt(2 ** 31));
const COMMITS = Number(process.env.SHIP_COMMITS ?? 600);
const COMMITS_PER_ROUND = 20;
const ROUNDS_PER_POLICY = 2;

const ofBoard = (include, expected) => ({ name: "board", args: { key: 1 }, include, expected });
const ofOpen = (include, expected) => ({ name: "open_cards", include, expected });
const STREAMS = [
  ["ana", [ofBoard("lists.cards", "board_cards")]],
  ["ana", [ofBoard("lists.cards.remarks", "board_remarks")]],
  ["ben", [ofBoard("lists.cards.remarks", "board_remarks")]],
  ["ana", [ofBoard("lists.cards.author", "board_authors")]],
  ["ana", [ofBoard("lists.cards.tags.label_id", "board_labels")]],
  ["ana", [ofOpen("remarks", "open_remarks")]],
  ["ben", [ofOpen("list_id.cards", "open_siblings")]],
  ["ana", [{ name: "all_remarks" }]],
  ["ben", [{ name: "remarks_by", args: { who: "ana" } }]],
  ["ben", [{ name: "open_cards" }, ofOpen("list_id.board_id", "open_boards"), { name: "all_remarks" }]],
];

const selectOf = ({ name, expected = name, args = {} }) =>
  `SELECT stamp FROM ${expected}(${Object.values(args).map((value) => `'${value}'`)})`;
const USERS = STREAMS.map(([user]) => user);
const SELECTS = STREAMS.map(([, queries]) => queries.map(selectOf).join(" UNION ALL "));

const round = fc.record({
  policies,
  scripts: fc.array(transaction, { minLength: COMMITS_PER_ROUND, maxLength: COMMITS_PER_ROUND }),
  /** How many commits come in a row, how many seconds apart, and whether the fanout meets them all at once. */
  run: fc.constantFrom(2, 5, 20),
  gap: fc.constantFrom(0, 0.003, 0.015, 0.015),
  pauses: fc.constantFrom(false, false, false, true),
  returns: fc.nat(STREAMS.length - 1),
});

test(`laws 4, 6 and 7: as parents come, move and go, every frame is a state of Postgres (SHIP_SEED=${SEED})`, async (t) => {
  const { sql, fanout, subscribe, settle } = await world(t, { schema: SCHEMA });
  const play = (scripts, gap = 0) => sql("CALL play($1, $2, $3, $4)", [scripts, USERS, SELECTS, gap]);
  await play(["SELECT"]);
  const subscribers = await Promise.all(STREAMS.map(([user, queries]) => subscribe(user, queries)));
  const stampsOf = ({ replica }) => replica.scopes.flatMap((scope) => scope.rows().map(({ stamp }) => stamp));
  const frames = subscribers.map((subscriber) => subscriber.watch(() => String(stampsOf(subscriber).sort())));

  let current;
  for (let n = 0; n * COMMITS_PER_ROUND < COMMITS; n++) {
    const [{ policies, scripts, run, gap, pauses, returns }] = fc.sample(round, {
      seed: SEED + n,
      numRuns: 1,
      unbiased: true,
    });
    if (n % ROUNDS_PER_POLICY === 0) {
      current = policies;
      await play([`CALL replant(); ${policies}`]);
    }
    const story = `in round ${n}, under\n${current}\nafter\n${scripts.join("\n")}`;
    for (let at = 0; at < scripts.length; at += run) {
      if (pauses) fanout.freeze();
      await play(scripts.slice(at, at + run), gap);
      if (pauses) fanout.thaw();
    }
    await settle(...subscribers).catch((error) => assert.fail(`${story}\n${error.message}`));

    const states = await sql("SELECT stream, stamps FROM states ORDER BY n");
    for (const [stream, subscriber] of subscribers.entries()) {
      const own = states.filter((state) => state.stream === stream).map(({ stamps }) => stamps.sort());
      let at = 0;
      for (const frame of frames[stream].splice(0, frames[stream].length, frames[stream].at(-1))) {
        at = own.map(String).indexOf(frame, at);
        assert.ok(at >= 0, `stream ${stream} held ${frame}, which is not next among\n${own.join("\n")}\n${story}`);
      }
      const leaked = subscriber.bytes.match(STAMP)?.filter((stamp) => !own.flat().includes(stamp)) ?? [];
      assert.deepEqual(leaked, [], `stream ${stream} was sent what was never its own ${story}`);
      subscriber.bytes = "";
    }
    await sql("DELETE FROM states WHERE n <= (SELECT max(n) - $1 FROM states)", [STREAMS.length]);
    await subscribers[returns].connect();
  }

  const [joins, amendments] = await Promise.all(
    ["joins", "amendments"].map((name) => fanout.metric(`ship_${name}_total`)),
  );
  t.diagnostic(`${COMMITS} commits: ${joins} joins, ${amendments} amendments`);
  assert.ok(amendments > COMMITS / 4, `there were only ${amendments} amendments`);
});

test(`law 7: with several writers at once, whose commits snapshots see out of order (SHIP_SEED=${SEED})`, async (t) => {
  const { sql, subscribe, settle } = await world(t, { schema: SCHEMA });
  const subscribers = await Promise.all(STREAMS.map(([user, queries]) => subscribe(user, queries)));
  const collisions = ["23505", "40P01", "55P03"];
  async function write(scripts) {
    for (const script of scripts) {
      await sql(`SET LOCAL lock_timeout = '20ms'; ${script}`).catch((error) =>
        assert.ok(collisions.includes(error.code), error),
      );
    }
  }
  const turn = fc.tuple(
    policies,
    fc.array(fc.array(transaction, { minLength: 15, maxLength: 15 }), { minLength: 4, maxLength: 4 }),
  );
  for (const [rules, writers] of fc.sample(turn, { seed: SEED, numRuns: Math.ceil(COMMITS / 60), unbiased: true })) {
    await sql(`CALL replant(); ${rules}`);
    await settle(...subscribers);
    await Promise.all(writers.map(write));
    await settle(...subscribers).catch((error) => assert.fail(`under\n${rules}\n${error.message}`));
  }
});
