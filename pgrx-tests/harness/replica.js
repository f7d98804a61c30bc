import assert from "node:assert/strict";
import { createParser } from "eventsource-parser";
import { xxHash32 } from "js-xxhash";
import { sorted } from "./oracle.js";

const ROWS_PER_BUCKET = 32;
const hash = (value, seed) => xxHash32(JSON.stringify(value), seed);

/** The reading half of docs/reference/protocol.md, written from that page alone and sharing no code with the client. */
export class Replica {
  cursor;
  settled = 0;
  /** By write number. */
  refusals = new Map();
  scopes = [];
  /** The open stream's name, and its scopes by number. */
  stream;
  numbered = [];

  constructor(queries) {
    for (const query of queries) this.add(query);
  }

  add(query) {
    this.scopes.push(new Scope(query));
  }

  /** The body of a request that adds these queries to the open stream, and drops those with these numbers. */
  change(queries, drop) {
    const [added, first] = [queries.map((query) => new Scope(query)), this.numbered.length];
    this.scopes = [...this.scopes.filter((scope) => !drop.includes(this.numbered.indexOf(scope))), ...added];
    this.numbered.push(...added);
    return { stream: this.stream, first, add: added.map(({ query }) => query), drop };
  }

  /** The `queries` of a request that resumes this replica. */
  resumeQueries({ withHashes = false } = {}) {
    return this.scopes.map((scope) => ({
      ...scope.query,
      tag: scope.tag,
      hashes: withHashes && scope.tag ? scope.hashes() : undefined,
    }));
  }

  /** A function that takes one response's text, piece by piece. */
  reader({ onCommit = () => {}, onError = assert.fail } = {}) {
    let aside = [];
    this.numbered = [...this.scopes];
    const parser = createParser({
      onEvent: ({ event, data }) => {
        const fields = JSON.parse(data);
        if (event === "error") return onError(fields.error);
        if (event === "presence") return;
        if (event !== "commit") return aside.push({ event, fields });
        this.#fold(aside, fields);
        aside = [];
        onCommit();
      },
    });
    return (text) => parser.feed(text);
  }

  #fold(events, { cursor, stream = this.stream, settled = this.settled, refusals = [] }) {
    for (const { event, fields } of events) {
      assert.match(event, /^(scope|rows)$/);
      if (event === "scope") this.numbered[fields.query].describe(fields);
      else this.numbered[fields.query].change(fields);
    }
    this.cursor = cursor;
    this.stream = stream;
    this.settled = settled;
    for (const refusal of refusals) this.refusals.set(refusal.n, refusal);
  }
}

/** The rows of one query. */
class Scope {
  tag;
  #columns = [];
  #key = [];
  /** By the JSON of the key. */
  #rows = new Map();

  /** `expected` names a function that returns what an `include` must hold. */
  constructor({ name, args = {}, include, expected = name }) {
    this.query = { name, args, include };
    this.expected = { name: expected, args };
  }

  rows() {
    const named = (row) => Object.fromEntries(this.#columns.map((column, index) => [column, row[index]]));
    return sorted([...this.#rows.values()].map(named));
  }

  describe({ tag, columns, key, buckets, clear }) {
    const cleared = new Set(clear);
    for (const held of this.#rows.keys()) {
      if (cleared.has(xxHash32(held, 0) % buckets)) this.#rows.delete(held);
    }
    this.tag = tag;
    this.#columns = columns;
    this.#key = key;
  }

  change({ remove = [], put = [] }) {
    for (const key of remove) this.#rows.delete(JSON.stringify(key));
    for (const row of put) this.#rows.set(JSON.stringify(this.#key.map((index) => row[index])), row);
  }

  hashes() {
    let buckets = 1;
    while (buckets < 4096 && buckets * ROWS_PER_BUCKET < this.#rows.size) buckets *= 2;
    const sums = new Uint32Array(buckets * 2);
    for (const [key, row] of this.#rows) {
      const bucket = xxHash32(key, 0) % buckets;
      sums[2 * bucket] += hash(row, 1);
      sums[2 * bucket + 1] += hash(row, 2);
    }
    return Array.from(sums, (sum) => sum.toString(16).padStart(8, "0")).join("");
  }
}
