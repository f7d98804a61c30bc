// Times local writes in a sorted query of 100,000 rows, from the call to the subscriber, beside TanStack DB.
// Prints both medians in milliseconds: for writes that leave a row in place, that move it, and that come in a burst.
import { setTimeout } from "node:timers/promises";
import { createCollection, createLiveQueryCollection, eq } from "@tanstack/db";
import { open, percentile, project_id } from "./script.mjs";

const ROUNDS = 200;
const FRAME_MS = 16;

const db = open();
const query = db.query.items_for_project({ project_id });
let heard;
const rows = await new Promise((resolve) =>
  query.subscribe(({ state, data }) => {
    heard = performance.now();
    if (state === "success") resolve(data.map(({ value }) => value));
  }),
);

let server;
const items = createCollection({
  getKey: ({ id }) => id,
  sync: {
    sync(given) {
      server = given;
      server.begin();
      for (const row of rows) server.write({ type: "insert", value: { ...row } });
      server.commit();
      server.markReady();
    },
  },
  async onUpdate({ transaction }) {
    await new Promise(setImmediate);
    server.begin();
    for (const { modified } of transaction.mutations) server.write({ type: "update", value: modified });
    server.commit();
  },
});
const sorted = createLiveQueryCollection((q) =>
  q
    .from({ item: items })
    .where(({ item }) => eq(item.project_id, project_id))
    .orderBy(({ item }) => item.sort_key, { stringSort: "lexical" }),
);
await sorted.preload();
// It is given only the change, and does not have to make the list that ours is given.
sorted.subscribeChanges(() => {
  heard = performance.now();
});

const drained = () =>
  new Promise((resolve) => {
    const stop = db.writes.subscribe(({ queued }) => queued.length || queueMicrotask(() => resolve(stop())));
  });

async function timed(write, pause) {
  if (pause) await setTimeout(pause);
  heard = undefined;
  const started = performance.now();
  const result = write();
  if (heard === undefined) throw new Error("the subscriber was not called");
  return [heard - started, result];
}

const anyRow = () => rows[Math.floor(Math.random() * rows.length)];

/** Each side makes `burst` writes in a turn. Single ones come after a frame's pause, as a person's do. */
async function compare(mutation, column, valueFor, burst = 1) {
  const [ours, theirs] = [[], []];
  const pause = burst === 1 && FRAME_MS;
  while (ours.length < ROUNDS) {
    const writes = Array.from({ length: burst }, () => ({ id: anyRow().id, [column]: valueFor() }));
    for (const args of writes) ours.push((await timed(() => db.mutate[mutation](args), pause))[0]);
    await drained();
    const persisted = [];
    for (const args of writes) {
      const change = (draft) => void Object.assign(draft, args);
      const [time, transaction] = await timed(() => items.update(args.id, change), pause);
      theirs.push(time);
      persisted.push(transaction.isPersisted.promise);
    }
    await Promise.all(persisted);
  }
  const [shown, peers] = [query.get().data.map(({ value }) => value), sorted.toArray];
  if (shown.some((row, at) => row.id !== peers[at].id || row[column] !== peers[at][column])) {
    throw new Error("the two lists differ");
  }
  console.log(percentile(ours, 50), percentile(theirs, 50));
}

await compare("rename_item", "title", () => crypto.randomUUID());
await compare("sort_item", "sort_key", () => `${anyRow().sort_key}-${crypto.randomUUID()}`);
await compare("rename_item", "title", () => crypto.randomUUID(), 20);
process.exit();
