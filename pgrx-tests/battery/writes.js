// Several clients choose writes on stale states, and Postgres applies them in a random order among direct writes.

import { directWrite, MOST_ROWS } from "./direct.js";
import { judge } from "./judge.js";
import { Random } from "./random.js";
import { Situation } from "./situation.js";
import { State } from "./state.js";

const CLIENTS = 4;
const WRITES_PER_CLIENT = 12;
const DIRECT_WRITES = 12;
/** A client has seen the end of one of this many last rounds. */
const STALEST = 2;

/** Plays `rounds` interleavings, each on what the last one left. */
export async function compareWrites(stage, client, tally, rounds) {
  const random = new Random(stage.seed, "writes");
  const empty = new State(client, stage.tables);
  const history = [empty.after((await stage.play([]))[0]).state];
  for (let round = 0; round < rounds; round++) {
    const queues = random.list(CLIENTS, CLIENTS, () => offlineWrites(stage, client, random, random.pick(history)));
    const steps = interleave(random, [...queues, directWrites(stage, random, history[0])]);
    const bound = steps.filter(({ call }) => call);
    const [[start, ...outcomes], verdicts] = await Promise.all([
      stage.play(steps.map(toStep)),
      stage.shiprel.ask(`{"mutate":[${bound.map(({ call }) => call.json)}]}`),
    ]);
    for (const [at, write] of bound.entries()) write.verdict = verdicts[at];

    let before = empty.after(start).state;
    for (const [at, write] of steps.entries()) {
      const refusal = outcomes[at].sqlstate && outcomes[at];
      const { state: after, changed } = refusal ? { state: before, changed: [] } : before.after(outcomes[at]);
      if (write.statement) tally.count("direct writes", refusal ? "refused" : "applied");
      else judge({ stage, client, tally, round, write, refusal, before, after, changed });
      before = after;
    }
    history.unshift(before);
    history.splice(STALEST);
  }
}

function offlineWrites(stage, client, random, base) {
  const keys = base.keys();
  const all = [...stage.mutations, ...stage.patches];
  // Writes to a table that is empty, or that deletes keep emptying, would show little.
  const useful = all.filter(
    ({ tables, sql }) =>
      tables.every((table) => keys.get(table).length) && (!sql.includes("DELETE") || random.chance(0.3)),
  );
  const accepted = useful.filter(({ name, patches }) => patches || client.mutations[name].kind === "accepted");
  return random.list(WRITES_PER_CLIENT, WRITES_PER_CLIENT, () => {
    const mutation = random.pick(random.pick([accepted, accepted, useful, useful, useful, all])) ?? random.pick(all);
    const args = mutation.signature.draw(new Situation(random, keys));
    return { mutation, args, base, ...client.write(mutation, args.app) };
  });
}

function directWrites(stage, random, state) {
  const keys = new Map(stage.tables.map((table) => [table, state.of(table).map(({ key }) => key)]));
  const write = (table) => ({ statement: directWrite(new Situation(random, keys), table, state.of(table).length) });
  const crowded = stage.tables.flatMap((table) =>
    state
      .of(table)
      .slice(MOST_ROWS)
      .map(() => table),
  );
  return [...crowded, ...random.list(DIRECT_WRITES, DIRECT_WRITES, () => random.pick(stage.tables))].map(write);
}

/** Keeps the order within each queue. */
function interleave(random, queues) {
  const turns = queues.flatMap((queue) => queue.map(() => queue));
  return [...turns].map(() => turns.splice(random.below(turns.length), 1)[0].shift());
}

function toStep({ statement, mutation, args, call, rejection }) {
  if (statement) return { statement };
  const { name, sql } = mutation;
  if (rejection) return { name, args: args.json, probes: sql.includes("DO UPDATE") ? 2 : 1 };
  return { name, args: call.json.slice(call.json.indexOf('"args":') + '"args":'.length, -1) };
}
