import assert from "node:assert/strict";
import { EventEmitter } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { Replica } from "./replica.js";
import { tokenFor } from "./tokens.js";
import { beforeRetry, until } from "./wait.js";
import { Writer } from "./writer.js";

/** A client of the raw protocol. It keeps every byte that it is sent, and reconnects until it is told to leave. */
export class Subscriber extends EventEmitter {
  /** Everything that its streams have carried. */
  bytes = "";
  /** How each accepted stream began: "load", "replay" or "hashes". */
  starts = [];
  /** The protocol's errors, from responses and from events. */
  errors = [];
  /** Whether the open stream has had its first commit. */
  live = false;
  #leave;
  #response;
  #fatal;

  constructor(fanout, user, queries, { token = () => tokenFor(user) } = {}) {
    super();
    this.fanout = fanout;
    this.user = user;
    this.token = token;
    this.replica = new Replica(queries);
    this.writer = new Writer(fanout, user);
  }

  /** What it holds of the query with this name, or of the first query. */
  scope(name) {
    return this.replica.scopes.find(({ query }) => name === undefined || query.name === name);
  }

  rows(name) {
    return this.scope(name).rows();
  }

  /** Waits until that query, whose strategy is `refresh`, is current. Returns its rows in the query's order. */
  async current(name) {
    await this.until(() => this.scope(name).state === "current", "a current result");
    return this.scope(name).ordered();
  }

  /** One column of those rows, sorted. */
  column(column, name) {
    const values = this.rows(name).map((row) => row[column]);
    return values.sort();
  }

  /** A list that gains `read()` whenever a commit changes it, starting with its present value. */
  watch(read) {
    const seen = [read()];
    this.on("commit", () => {
      const value = read();
      if (JSON.stringify(value) !== JSON.stringify(seen.at(-1))) seen.push(value);
    });
    return seen;
  }

  until(check, what = check.toString()) {
    const checkUnlessBroken = () => {
      if (this.#fatal) throw this.#fatal;
      return check();
    };
    const latest = () => `last error: ${JSON.stringify(this.errors.at(-1))}; last bytes:\n${this.bytes.slice(-600)}`;
    return until(this, checkUnlessBroken, () => `${this.user}: ${what}; ${latest()}`);
  }

  /** Sends a write and waits for its receipt on the stream. Returns the refusal, if it was refused. */
  async mutate(name, args) {
    await this.writer.write([{ name, args }], { acknowledged: this.replica.settled });
    const number = this.writer.written;
    await this.until(() => this.replica.settled >= number, `the receipt of write ${number}`);
    return this.replica.refusals.get(number);
  }

  /** Changes the open stream's queries, and does not wait for their rows. */
  async change(add, drop = []) {
    const body = this.replica.change(add, drop);
    const { status, text } = await this.fanout.request("POST", "/v1/queries", { token: this.token(), body });
    assert.equal(status, 200, text);
  }

  /** Starts connecting, with no wait. */
  open() {
    this.leave();
    this.#leave = new AbortController();
    this.#stayConnected(this.#leave.signal).catch((error) => {
      this.#fatal = error;
      this.emit("change");
    });
  }

  /** Opens a new stream that resumes the last, and waits until it is current. */
  async connect() {
    this.open();
    await this.until(() => this.live, "the first commit");
    return this;
  }

  leave() {
    this.#leave?.abort();
    this.live = false;
  }

  /** Stops reading from the socket, as a frozen tab does. */
  stall() {
    this.#response.pause();
  }

  unstall() {
    this.#response.resume();
  }

  async #stayConnected(signal) {
    let withHashes = false;
    while (!signal.aborted) {
      const error = await this.#stream(signal, withHashes);
      if (signal.aborted) return;
      this.live = false;
      if (error) this.errors.push(error);
      this.emit("change");
      if (error) assert.match(error.code, /^(cursor_expired|token_expired|busy|unavailable)$/, error.message);
      withHashes = error?.code === "cursor_expired";
      if (!withHashes) await beforeRetry();
    }
  }

  /** Reads one stream to its end. Resolves with the protocol's error, if there was one. */
  #stream(signal, withHashes) {
    const after = this.replica.cursor;
    const body = { client: this.writer.client, after, queries: this.replica.resumeQueries({ withHashes }) };
    const options = { method: "POST", agent: false, signal, headers: { authorization: `Bearer ${this.token()}` } };
    return new Promise((resolve, reject) => {
      const lost = () => resolve(undefined);
      const onResponse = (response) => {
        if (response.statusCode !== 200) return json(response).then(({ error }) => resolve(error), lost);
        this.starts.push(after === undefined ? "load" : withHashes ? "hashes" : "replay");
        this.#response = response;
        const read = this.replica.reader({ onCommit: () => this.#committed(), onError: resolve });
        response.setEncoding("utf8").on("error", lost).on("close", lost);
        response.on("data", (text) => {
          if (signal.aborted) return;
          this.bytes += text;
          try {
            read(text);
          } catch (error) {
            reject(error);
          }
          this.emit("change");
        });
      };
      request(`${this.fanout.url}/v1/stream`, options, onResponse).on("error", lost).end(JSON.stringify(body));
    });
  }

  #committed() {
    this.live = true;
    this.emit("commit");
  }
}
