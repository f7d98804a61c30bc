// SHIP_SEED replays a round, SHIP_COMMITS makes the run longer, and SHIP_ROUND_COMMITS makes each round longer.
import assert from "node:assert/strict";
import { randomInt } from "node:crypto";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { world } from "../harness/index.js";
import { FAULTS } from "./faults.js";
import { Violation } from "./judge.js";
import { Round, STRATEGIES } from "./round.js";

const SCHEMA = readFileSync(new URL("schema.sql", import.meta.url), "utf8");
const SEED = Number(process.env.SHIP_SEED ?? randomInt(2 ** 31));
const COMMITS = Number(process.env.SHIP_COMMITS ?? 600);
const ROUND_COMMITS = Number(process.env.SHIP_ROUND_COMMITS ?? 50);
const WRITERS = 3;

/** Plays rounds with consecutive seeds, and counts what happens in them. */
async function run(t, { script = "", rewrite } = {}) {
  const made = await world(t, { schema: `${SCHEMA}; ${script}` });
  const sessions = await Promise.all(Array.from({ length: WRITERS }, () => made.session()));
  const counts = {};
  const count = (what, times = 1) => {
    counts[what] = (counts[what] ?? 0) + times;
  };
  for (let round = 0; round * ROUND_COMMITS < COMMITS; round++) {
    await new Round(made, sessions, SEED + round, { count, rewrite }).run(ROUND_COMMITS);
  }
  return counts;
}

test(`laws 2, 4, 6 and 7: every frame of every strategy is what Postgres showed (SHIP_SEED=${SEED})`, async (t) => {
  const counts = await run(t);
  t.diagnostic(JSON.stringify(counts));
  for (const strategy of STRATEGIES) assert.ok(counts[`changes by ${strategy}`] > 0, `no ${strategy} query had a row`);
});

for (const [name, fault] of Object.entries(FAULTS)) {
  test(`the oracle catches ${name} (SHIP_SEED=${SEED})`, async (t) => {
    await assert.rejects(run(t, fault), (error) => {
      if (!(error instanceof Violation)) throw error;
      t.diagnostic(`${error.message.slice(0, 70)}… ${error.message.match(/in the round of [^,]*/)}`);
      return true;
    });
  });
}
