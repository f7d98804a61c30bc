// Prints the MB that a client needs for the tiles of a floor in one query, and in three that overlap. Then, for three
// queries that it answers from those rows, the milliseconds of the first call and of the median one. Last, those of a scan.
import { setTimeout } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { open, percentile, when } from "./script.mjs";

setFlagsFromString("--expose-gc");
const [collect, size, db] = [runInNewContext("gc"), Number(process.argv[2]), open()];

async function heap() {
  await setTimeout(1000);
  collect();
  return process.memoryUsage().heapUsed / 1e6;
}

async function load(query) {
  query.subscribe(() => {});
  return (await when(query, ({ state }) => state === "success")).data;
}

const empty = await heap();
const all = await load(db.query.tiles_on({ level: size }));
const one = await heap();
await load(db.query.tiles_on({ level: size, only_set: true }));
await load(db.query.tiles_from({ level: size, first: size / 10 }));
console.log(one - empty, (await heap()) - empty);

function timed(expected, answer) {
  const times = Array.from({ length: 51 }, (_, round) => {
    const { value } = all[Math.floor((round * size) / 51)];
    const started = performance.now();
    const rows = answer(value);
    const ms = performance.now() - started;
    if ([rows].flat().length !== expected || !rows) throw new Error(`the answer does not have ${expected} rows`);
    return ms;
  });
  return [times[0], percentile(times, 0.5)];
}

// No request is made before this tick ends.
const shown = (query) => query.subscribe(() => {}) && query.get().data;
console.log(
  ...timed(1, ({ id }) => shown(db.query.tile({ wanted: id }))),
  ...timed(100, ({ wall }) => shown(db.query.wall({ wanted: wall }))),
  ...timed(50, ({ wall }) => shown(db.query.next_tiles({ level: size, other: wall }))),
  timed(100, ({ wall }) => all.filter(({ value }) => value.wall === wall))[1],
);
process.exit();
