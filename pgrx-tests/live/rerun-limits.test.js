// What refreshed queries may take of Postgres and of a node.
import assert from "node:assert/strict";
import { test } from "node:test";
import { live } from "../fixtures/helpdesk.js";
import { AT_GATE, closeGate, LEDGER, reruns } from "../fixtures/ledger.js";
import { poll, world } from "../harness/index.js";

const gated = (seconds) => ({ name: "gated", args: { seconds } });

/** The error that ends the subscriber's stream for good. */
async function refusal(subscriber) {
  await poll(() => subscriber.errors.length > 0, "an error");
  const [{ code, sqlstate, query }] = subscriber.errors;
  return [code, sqlstate, query];
}

test("one user's stuck queries hold up no other user, and are cancelled when they leave", async (t) => {
  const made = await world(t, { schema: LEDGER });
  const bo = await made.subscribe("bo", ["ranked"]);
  await bo.current();
  const gate = await closeGate(made);
  const stuck = await made.subscribe("ana", [1, 2, 3, 4, 5, 6].map(gated));
  await gate.reached(2);

  await made.sql("UPDATE entries SET amount = 4 WHERE id = 1");
  await made.settle(bo, await made.subscribe("cy", ["ranked"]));
  stuck.leave();
  await gate.reached(0);
  await poll(async () => (await reruns(made.fanout, "unanswered")) === 2, "two cancelled reruns");
});

test("reruns keep to their share of the time, and a first result does not wait for it", async (t) => {
  const { sql, subscribe, fanout } = await world(t, { schema: LEDGER, env: { SHIP_RERUN_PERCENT: "1" } });
  const ana = await subscribe("ana", [gated(1.5)]);
  await ana.current();
  await sql("UPDATE entries SET amount = 0");
  await ana.until(() => ana.scope().state === "refreshing");
  await (await subscribe("ana", ["ranked"])).current();
  // It owes half a second, which takes 50 s at that share.
  assert.equal(await sql("SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'").then(({ length }) => length), 0);
  assert.deepEqual([ana.scope().state, await reruns(fanout)], ["refreshing", 2]);
});

test("a query that meets a lock runs once that is gone, and its stream goes on meanwhile", async (t) => {
  const made = await world(t, { schema: LEDGER });
  const ana = await made.subscribe("ana", ["gated"]);
  await ana.current();
  const [gate, migration] = [await closeGate(made), await made.session()];
  await made.sql("UPDATE entries SET amount = 1 WHERE id = 1");
  await gate.reached();
  await made.sql("UPDATE entries SET amount = 2 WHERE id = 1");
  const locked = migration.sql("BEGIN; LOCK entries");
  await made.database.reaches("SELECT true FROM pg_locks WHERE relation = 'entries'::regclass AND NOT granted");
  await gate.open();
  await locked;
  await poll(async () => (await reruns(made.fanout, "refused")) > 0, "a rerun to meet the lock");
  await ana.mutate("a write that shows that the stream is live");
  await migration.sql("COMMIT");
  await made.settle(ana);
  assert.deepEqual(ana.errors, []);
});

test("a rerun whose connection is lost runs again", async (t) => {
  const made = await world(t, { schema: LEDGER });
  const gate = await closeGate(made);
  const ana = await made.subscribe("ana", ["gated"]);
  await gate.reached();
  await made.sql(`SELECT pg_terminate_backend(pid) ${AT_GATE}`);
  await gate.open();
  await made.settle(ana);
  assert.deepEqual(ana.errors, []);
});

test("a query that fails, is too slow or is too large ends its stream with its number", async (t) => {
  const schema = `${LEDGER}
    ${live("shares()", "SETOF int", "SELECT 100 / amount FROM entries")}
    ${live("padded()", "SETOF text", "SELECT repeat(note, 2000000) FROM entries")}`;
  const env = { SHIP_STATEMENT_SECONDS: "2", SHIP_MEMORY_BYTES: String(64 << 20) };
  const { sql, subscribe, subscriber } = await world(t, { schema, env });
  const sharers = [await subscribe("ana", ["ranked", "shares"]), await subscribe("bo", ["shares"])];
  await Promise.all(sharers.map((sharer) => sharer.current("shares")));
  await sql("UPDATE entries SET amount = 0 WHERE id = 1");
  const others = [subscriber("ana", [gated(60)]), subscriber("bo", ["padded"])];
  for (const other of others) other.open();
  assert.deepEqual(await Promise.all([...sharers, ...others].map(refusal)), [
    ["query_refused", "22012", 1],
    ["query_refused", "22012", 0],
    ["query_refused", "57014", 0],
    ["query_refused", "54000", 0],
  ]);
});

test("a result counts against the memory budget once, for as long as anybody has it", async (t) => {
  const schema = LEDGER + live("padded()", "SETOF text", "SELECT repeat(note, 250000) FROM entries");
  const { subscribe, settle, fanout } = await world(t, { schema });
  const holds = (megabytes) =>
    poll(async () => Math.round((await fanout.metric("ship_memory_bytes")) / 1e6) === megabytes, `${megabytes} MB`);
  const [ana, bo] = [await subscribe("ana", ["padded"]), await subscribe("bo", ["padded"])];
  await settle(ana, bo);
  await holds(2);
  ana.leave();
  await bo.change([], [0]);
  await holds(0);
});
