import assert from "node:assert/strict";
import { after } from "node:test";
import { Cluster } from "./cluster.js";
import { Fanout } from "./fanout.js";
import { settle } from "./settle.js";
import { Subscriber } from "./subscriber.js";

let shared;
after(async () => (await shared)?.stop());

/**
 * A database of the test's own with the extension and `schema`, and a fanout on it.
 * `env` goes to the fanout, and `fanout: false` starts none. Tests in a file share one cluster, unless `settings`
 * asks for a private one: `{}` will do. `memoryCap` is the most private memory, in bytes, that each backend and each
 * fanout can allocate. It makes the cluster private too.
 */
export async function world(t, { schema = "", env, memoryCap, settings = memoryCap && {}, fanout = true } = {}) {
  if (!settings) shared ??= Cluster.start();
  const cluster = await (settings ? Cluster.start(settings, undefined, memoryCap) : shared);
  const made = new World(cluster, await cluster.createDatabase());
  t.after(async () => {
    await made.close();
    if (settings) await cluster.stop();
    made.assertNoCrash();
  });
  await cluster.psql(made.database, `CREATE EXTENSION ship_sync; ${schema}`);
  Object.assign(made.database, { role: env?.SHIP_ROLE ?? "ship_user", preRequest: env?.SHIP_PRE_REQUEST });
  if (fanout) made.fanout = await made.startFanout(env);
  return made;
}

/** Its functions are bound, so that a test can destructure them. */
class World {
  #fanouts = [];
  #subscribers = [];
  #logStart;

  constructor(cluster, database) {
    this.cluster = cluster;
    this.database = database;
    this.#logStart = cluster.server.stderr.length;
  }

  sql = (text, values) => this.database.sql(text, values);
  value = (text, values) => this.database.value(text, values);
  session = (url) => this.database.session(url);

  startFanout = async (env, databaseUrl = this.database.url) => {
    const fanout = new Fanout(databaseUrl, env, this.cluster.memoryCap);
    this.#fanouts.push(fanout);
    await fanout.start();
    return fanout;
  };

  /** A subscriber that has not connected yet. A query is `{ name, args }`, or just its name. */
  subscriber = (user, queries, { fanout = this.fanout, ...options } = {}) => {
    const named = queries.map((query) => (typeof query === "string" ? { name: query } : query));
    const subscriber = new Subscriber(fanout, user, named, options);
    this.#subscribers.push(subscriber);
    return subscriber;
  };

  subscribe = (user, queries, options) => this.subscriber(user, queries, options).connect();

  settle = (...subscribers) => Promise.all(subscribers.map((subscriber) => settle(this.database, subscriber)));

  async close() {
    for (const subscriber of this.#subscribers) subscriber.leave();
    await Promise.all(this.#fanouts.map((fanout) => fanout.kill()));
    await this.database.close();
  }

  assertNoCrash() {
    assert.doesNotMatch(this.cluster.server.stderr.slice(this.#logStart), /terminated by signal|PANIC|panicked/);
    for (const fanout of this.#fanouts) assert.doesNotMatch(fanout.process.stderr, /panicked|memory allocation of/);
  }
}
