// The generated client on a real stack.

import { EventEmitter } from "node:events";
import { inspect } from "node:util";
import { generateClient, tokenFor, until, world } from "../../../pgrx-tests/harness/index.js";
import { FanoutProxy } from "./proxy.js";

export { failsWith } from "./world.js";

/** A world for `schema`, with its generated client and a proxy. `connect(user, options)` goes through that proxy. */
export async function liveWorld(t, schema) {
  const made = await world(t, { schema });
  const { folder, module } = await generateClient(made.database);
  const proxy = await FanoutProxy.start(t, made.fanout.url);
  function connect(user, options) {
    const token = user && (() => tokenFor(user));
    const db = module.connect({ url: proxy.url, token, onDeadLetter: () => {}, ...options });
    t.after(() => db.close());
    return db;
  }
  return { ...made, folder, module, proxy, connect };
}

/** Waits until `check` accepts the value of a query or of `db.writes`, and returns that value. */
export async function when(readable, check) {
  const changes = new EventEmitter();
  const stop = readable.subscribe(() => changes.emit("change"));
  const what = () => `${check}, but the value is ${inspect(readable.get(), { depth: 4, maxArrayLength: 10 })}`;
  return until(changes, () => check(readable.get()) && readable.get(), what).finally(stop);
}

/** Subscribes for good, and waits for the first rows. */
export async function loaded(query) {
  query.subscribe(() => {});
  await when(query, ({ state }) => state === "success");
  return query;
}

export const drained = (db) => when(db.writes, ({ queued }) => queued.length === 0);

export const valuesOf = (query) => query.get().data.map(({ value }) => value);
