// Prints the milliseconds from a fork's call until a client has the confirmed copy: made by the client, then by the server.
import { open, project_id, when } from "./script.mjs";

const [size, db] = [process.argv[2], open()];
const loaded = (query) => when(query, ({ state }) => state === "success");

const { data: plans } = await loaded(db.query.plans_of({ project_id }));
const source = plans.find(({ value }) => value.size === Number(size)).value.id;

async function timed(kind) {
  const id = crypto.randomUUID();
  const copy = db.query.steps_of({ plan_id: id });
  await loaded(copy);
  const lengths = new Set();
  const started = performance.now();
  const forked = db.fork.copy_plan({ source, id, size: 0 });
  if (db.writes.get().queued[0].kind !== kind) throw new Error(`the copy is not of kind ${kind}`);
  await Promise.all([forked, when(copy, ({ data }) => lengths.add(data.length) && data[0]?.state === "confirmed")]);
  if ([...lengths].some((length) => length && length !== Number(size))) throw new Error("a part of the copy showed");
  return performance.now() - started;
}

const onServer = await timed("server");
await loaded(db.query.steps_of({ plan_id: source }));
console.log(await timed("accepted"), onServer);
process.exit();
