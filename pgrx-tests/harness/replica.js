import assert from "node:assert/strict";
import { createParser } from "eventsource-parser";
import { xxHash32 } from "js-xxhash";
import { sorted } from "./oracle.js";

const ROWS_PER_BUCKET = 32;
const hash = (value, seed) => xxHash32(JSON.stringify(value), seed);

/** The reading half of docs/reference/protocol.md, written from that page alone and sharing no code with the client. */
export class Replica {
  cursor;
  /** How many `commit` events it has applied. Two can have one cursor. */
  frames = 0;
  settled = 0;
  /** By write number. */
  refusals = new Map();
  scopes = [];
  /** The open stream's name, and its scopes by number. */
  stream;
  numbered = [];
  /** If set, it is called with the scope, the event's name and its fields, after each event is applied. */
  onEvent;

  constructor(queries) {
    for (const query of queries) this.add(query);
  }

  add(query) {
    this.scopes.push(new Scope(query));
  }

  /**
   * The body of a request that adds these queries to the open stream, and drops those with these numbers.
   * A query with `replaces` takes the place of the one with that number.
   */
  change(queries, drop) {
    const [added, first] = [queries.map((query) => new Scope(query)), this.numbered.length];
    this.scopes = this.scopes.filter((scope) => !drop.includes(this.numbered.indexOf(scope)));
    const add = added.map((scope, index) => {
      const { replaces } = queries[index];
      scope.replaced = this.numbered[replaces];
      const place = this.scopes.indexOf(scope.replaced);
      this.scopes[place < 0 ? this.scopes.length : place] = scope;
      return { ...scope.query, replaces };
    });
    this.numbered.push(...added);
    return { stream: this.stream, first, add, drop };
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
    for (const scope of this.scopes) scope.resume();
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
      assert.match(event, /^(scope|rows|state)$/);
      const scope = this.numbered[fields.query];
      if (event === "scope") scope.describe(fields);
      else if (event === "rows") scope.change(fields);
      else scope.mark(fields);
      this.onEvent?.(scope, event, fields);
    }
    this.cursor = cursor;
    this.frames++;
    this.stream = stream;
    this.settled = settled;
    for (const refusal of refusals) this.refusals.set(refusal.n, refusal);
  }
}

/** The rows of one query. */
class Scope {
  tag;
  columns = [];
  key = [];
  /** What the last `state` event said. Only a `refresh` query has any. */
  state;
  /** The scope whose rows stand in for these until the first `scope` event. */
  replaced;
  /** By the JSON of the key. */
  #rows = new Map();

  /** `expected` names a function that returns what an `include` must hold. */
  constructor({ name, args = {}, include, expected = name }) {
    this.query = { name, args, include };
    this.expected = { name: expected, args };
  }

  /** The rows as they came, each an array, in no order. */
  held() {
    return this.replaced?.held() ?? [...this.#rows.values()];
  }

  /** The rows as objects, without `$id` and `$rank`, in an order that depends only on their contents. */
  rows() {
    return sorted(this.ordered());
  }

  /** The same in the order of `$rank`, which only a `refresh` query's own rows have. */
  ordered() {
    if (this.replaced) return this.replaced.ordered();
    const [rows, rank] = [this.held(), this.columns.indexOf("$rank")];
    if (rank >= 0) {
      assert.equal(new Set(rows.map((row) => row[rank])).size, rows.length, "two rows have one rank");
      rows.sort((a, b) => a[rank] - b[rank]);
    }
    const fields = [...this.columns.entries()].filter(([, column]) => column !== "$id" && column !== "$rank");
    return rows.map((row) => Object.fromEntries(fields.map(([index, column]) => [column, row[index]])));
  }

  /** A new stream knows nothing of what the last one said. */
  resume() {
    this.replaced = undefined;
    if (this.state === "current") this.state = "refreshing";
  }

  mark({ state }) {
    assert.match(state, /^(current|refreshing|withdrawn)$/);
    this.state = state;
    if (state !== "withdrawn") return;
    this.#rows.clear();
    this.replaced = undefined;
  }

  describe({ tag, columns, key, buckets, clear }) {
    let source = this;
    while (source.replaced) source = source.replaced;
    if (source !== this) this.#rows = new Map(source.#rows);
    this.replaced = undefined;
    const cleared = new Set(clear);
    for (const held of this.#rows.keys()) {
      if (cleared.has(xxHash32(held, 0) % buckets)) this.#rows.delete(held);
    }
    this.tag = tag;
    this.columns = columns;
    this.key = key;
  }

  change({ remove = [], put = [] }) {
    for (const key of remove) this.#rows.delete(JSON.stringify(key));
    for (const row of put) this.#rows.set(JSON.stringify(this.key.map((index) => row[index])), row);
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
