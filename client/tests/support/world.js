// One client on a fake host, with the words that its tests' stories need.

import assert from "node:assert/strict";
import { createClient } from "../../compiled/runtime/client.js";
import { FakeHost, tick, tokenFor } from "./host.js";
import { COLUMNS, schema } from "./schema.js";

export const DOOR = [1, "Door", "open", 1];
export const ROOF = [2, "Roof", "open", 5];
export const CHECK_VIOLATION = { sqlstate: "23514", message: "violates a check", constraint: "items_count_check" };

/** The options of a client that keeps only the queries that are in use. */
export const NO_RECENT = { recent: { queries: 0 } };

/** For `assert.throws` and `assert.rejects`. */
export const failsWith = (code) => (error) => error.name === "CallFailed" && error.failure.code === code;

export class World {
  deadLetters = [];
  #commits = 0;

  constructor(host = new FakeHost(), firstToken = tokenFor("ana"), declared = schema, options = {}) {
    this.token = firstToken;
    this.host = host;
    const token = () => (this.token instanceof Error ? Promise.reject(this.token) : this.token);
    const onDeadLetter = (letter) => this.deadLetters.push(letter);
    this.db = createClient(declared, { token, onDeadLetter, ...options }, host);
  }

  get stream() {
    return only(this.host.open("v1/stream"));
  }

  get post() {
    return only(this.host.open("v1/mutate"));
  }

  get change() {
    return only(this.host.open("v1/queries"));
  }

  /** Subscribes, and records every result. */
  watch(name, args) {
    const query = this.db.query[name](args);
    const seen = [];
    const stop = query.subscribe((synced) => seen.push(synced));
    return {
      seen,
      stop,
      get: query.get,
      entry: (id) => query.get().data.find((entry) => entry.value.id === id),
      summary: () => query.get().data.map(({ state, value }) => `${value.title} ${state}`),
    };
  }

  scope(query, put, more) {
    this.stream.event("scope", { query, tag: "t", columns: COLUMNS, key: [0], buckets: 1, clear: [0], ...more });
    this.stream.event("rows", { query, put });
  }

  /** Sends `changes`, each the data of a `rows` event, as one commit. */
  commit(changes = [], more = {}) {
    for (const change of changes) this.stream.event("rows", { query: 0, ...change });
    this.stream.event("commit", { cursor: `c${++this.#commits}`, ...more });
  }

  /** Answers the stream with these rows, a list for each query. */
  async load(...lists) {
    await tick();
    for (const [query, rows] of lists.entries()) this.scope(query, rows);
    this.commit([], { settled: 0, stream: "s" });
    await tick();
  }

  async disconnect() {
    this.stream.end("connection reset");
    await this.host.advance(15_000);
  }
}

/** A client that is showing all of `rows`. */
export async function showing(rows = [DOOR, ROOF], host = undefined, options = {}) {
  const world = new World(host, undefined, undefined, options);
  const all = world.watch("all_items");
  await world.load(rows);
  return { world, db: world.db, host: world.host, all };
}

function only(requests) {
  assert.equal(requests.length, 1, "exactly one such request is open");
  return requests[0];
}
