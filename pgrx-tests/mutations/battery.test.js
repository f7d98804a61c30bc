// The differential battery. docs/internals/testing.md says what a case is, and how to replay a seed or make a long run.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { Client } from "../battery/client.js";
import { gaps } from "../battery/coverage.js";
import { FAULTS } from "../battery/faults.js";
import { compareReads } from "../battery/reads.js";
import { Stage } from "../battery/stage.js";
import { Tally } from "../battery/tally.js";
import { compareWrites } from "../battery/writes.js";
import { Cluster } from "../harness/cluster.js";

const { SEED, SCHEMAS, ROUNDS = 24 } = process.env;
const FIRST_SEED = Number(SEED ?? 1);
const SEED_COUNT = Number(SCHEMAS ?? (SEED ? 1 : 8));
/** One set of sample rows gives about as many cases as this many rounds of writes. */
const ROUNDS_PER_SAMPLES = 12;
/** While Postgres works for one schema, Node works for the other. */
const WORKERS = 2;
const MOST_SEEDS_FOR_A_FAULT = 10;
const ROUNDS_FOR_A_FAULT = new Map([
  [compareWrites, 5],
  [compareReads, 1],
]);
const SUMMARY = [
  "cases",
  "mutations",
  "applied",
  "exits",
  "refused requests",
  "rejected calls",
  "rows",
  "direct writes",
];

let cluster;
before(async () => {
  // A long run would otherwise spend its time on the disk.
  cluster = await Cluster.start({ synchronous_commit: "off", full_page_writes: "off" });
});
after(() => cluster.stop());

/** Gives `work` the stage of each seed, until the seeds run out or `isDone`. */
async function onStages(first, count, tally, work, isDone = () => false) {
  let next = first;
  const worker = async () => {
    while (next < first + count && !isDone()) {
      const stage = await Stage.open(cluster, next++, tally);
      await work(stage).finally(() => stage.close());
    }
  };
  await Promise.all(Array.from({ length: WORKERS }, worker));
}

test("accepted writes hold, and ShipRel, the generated client and Postgres agree", async (t) => {
  const tally = new Tally();
  await onStages(FIRST_SEED, SEED_COUNT, tally, async (stage) => {
    const client = await Client.load(stage);
    for (const { kind } of Object.values(client.mutations)) tally.count("mutations", kind);
    await compareWrites(stage, client, tally, Number(ROUNDS));
    await compareReads(stage, client, tally, Math.ceil(ROUNDS / ROUNDS_PER_SAMPLES));
  });

  t.diagnostic(`seeds ${FIRST_SEED} to ${FIRST_SEED + SEED_COUNT - 1}, with ROUNDS=${ROUNDS}`);
  for (const line of tally.lines(...SUMMARY)) t.diagnostic(line);
  assert.ok(tally.findings.length === 0, tally.stories());
  // No one schema has everything.
  if (SEED_COUNT > 1) assert.deepEqual(gaps(tally), []);
});

test("each deliberately wrong rule is reported", async (t) => {
  const unreported = new Map(Object.entries(FAULTS));
  const inject = async (stage) => {
    for (const [name, fault] of unreported) {
      if (fault.affects?.(stage) === false) continue;
      const tally = new Tally();
      await fault.compare(stage, await Client.load(stage, fault), tally, ROUNDS_FOR_A_FAULT.get(fault.compare));
      const finding = tally.findings.find(({ problem }) => problem === fault.problem);
      if (!finding || !unreported.delete(name)) continue;
      assert.match(finding.text, new RegExp(`SEED=${stage.seed}\\b[^]*CREATE (TABLE|FUNCTION)`));
      t.diagnostic(`${name}: ${finding.problem} (${finding.where})`);
    }
  };
  await onStages(1, MOST_SEEDS_FOR_A_FAULT, new Tally(), inject, () => unreported.size === 0);
  assert.deepEqual([...unreported.keys()], []);
});
