// SHIP_SEED replays a run's steps, and SHIP_STEPS makes it longer.
import assert from "node:assert/strict";
import { randomInt } from "node:crypto";
import { test } from "node:test";
import { CREWS } from "../fixtures/index.js";
import { FRESH_NAME, fresh, NODES, pickedItem, QUERIES, sqlOf, stepsOf, USERS } from "../fixtures/workload.js";
import { oracle, Writer, world } from "../harness/index.js";

const SEEDS = process.env.SHIP_SEED ? [Number(process.env.SHIP_SEED)] : [1, randomInt(2 ** 31)];
const STEPS = Number(process.env.SHIP_STEPS ?? 300);
const DEADLOCK = "40P01";

/** A world with a subscriber per user, and a function that takes one step and commits at most once. */
async function playground(t) {
  const site = await world(t, { schema: CREWS });
  const nodes = [site.fanout];
  while (nodes.length < NODES) nodes.push(await site.startFanout());
  const clients = await Promise.all(
    USERS.map((user, n) => site.subscribe(user, QUERIES, { fanout: nodes[n % NODES] })),
  );
  const clientOf = (user) => clients[USERS.indexOf(user)];
  const slow = await site.session();
  await slow.sql("BEGIN");

  const mutate = (user, name, args) => new Writer(clientOf(user).fanout, user).mutate(name, args);
  const item = async (pick) => (await site.value(`SELECT ${pickedItem(pick)}`)) ?? "none";
  const script = (statements) => statements.map(sqlOf).join(";");
  const actions = {
    commit: ({ statements }) => site.sql(script(statements)),
    "commit part": ({ statements, undone }) =>
      site.sql(
        `${script(statements)}; DO $$ BEGIN ${script(undone)}; RAISE 'undo'; EXCEPTION WHEN raise_exception THEN END $$`,
      ),
    "commit late": ({ project }) => slow.sql(`COMMIT; BEGIN; ${sqlOf({ kind: "insert", project })}`),
    add_item: ({ user, project }) => mutate(user, "add_item", { id: fresh(), project_id: project, title: fresh() }),
    rename_item: async ({ user, pick }) => mutate(user, "rename_item", { id: await item(pick), title: fresh() }),
    move_item: async ({ user, pick, project }) =>
      mutate(user, "move_item", { id: await item(pick), project_id: project }),
    take_part: ({ user, part }) => mutate(user, "take_part", { stock_id: part }),
    leave: ({ user }) => clientOf(user).leave(),
    connect: ({ user, node }) => Object.assign(clientOf(user), { fanout: nodes[node] }).open(),
    kill: async ({ node }) => {
      await nodes[node].kill();
      // A new slot waits for open transactions.
      await slow.sql("COMMIT; BEGIN");
      await nodes[node].listen();
    },
  };
  async function comeToRest() {
    await slow.sql("ROLLBACK");
    await Promise.all(clients.map((client) => client.live || client.connect()));
    await site.settle(...clients);
  }
  return { database: site.database, clients, take: (step) => actions[step.kind](step), comeToRest };
}

const heldBy = (client) => JSON.stringify(client.replica.scopes.map((scope) => scope.rows()));
const owedTo = async (database, user) =>
  JSON.stringify(await Promise.all(QUERIES.map((query) => oracle(database, user, query))));

for (const seed of SEEDS) {
  test(`laws 2, 4, 6 and 7: replicas pass only through states of Postgres, in order (SHIP_SEED=${seed})`, async (t) => {
    const { database, clients, take, comeToRest } = await playground(t);
    const records = clients.map((client) => ({ client, held: client.watch(() => heldBy(client)), owed: [] }));
    const recordPostgres = () =>
      Promise.all(records.map(async ({ client, owed }) => owed.push(await owedTo(database, client.user))));

    await recordPostgres();
    for (const step of stepsOf(seed, STEPS)) {
      await take(step);
      await recordPostgres();
    }
    await comeToRest();

    for (const { client, held, owed } of records) {
      let reached = 0;
      for (const state of held) {
        const next = owed.indexOf(state, reached);
        assert.notEqual(next, -1, `after step ${reached}, ${client.user} held what Postgres did not: ${state}`);
        reached = next;
      }
      const readable = new Set(owed.join().match(FRESH_NAME));
      const leaked = client.bytes.match(FRESH_NAME)?.filter((name) => !readable.has(name)) ?? [];
      assert.deepEqual(leaked, [], `${client.user} was sent rows that were never theirs`);
    }
    t.diagnostic(`replicas passed through ${records.map(({ held }) => held.length).join(", ")} states`);
  });

  test(`law 7: replicas equal Postgres after four writers race (SHIP_SEED=${seed})`, async (t) => {
    const { take, comeToRest } = await playground(t);
    const steps = stepsOf(seed, STEPS * 2);
    // One lane has all the steps that use the slow session or restart a node.
    const laneOf = ({ kind }, n) => (kind === "kill" || kind === "commit late" ? 0 : n % 4);
    const runLane = async (lane) => {
      for (const step of steps.filter((step, n) => laneOf(step, n) === lane)) {
        try {
          await take(step);
        } catch (error) {
          if (error.code !== DEADLOCK) throw error;
        }
      }
    };
    await Promise.all([0, 1, 2, 3].map(runLane));
    await comeToRest();
  });
}
