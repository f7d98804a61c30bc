import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { tokenFor } from "./tokens.js";
import { poll } from "./wait.js";

/** The writing half of docs/reference/protocol.md: one client's numbered writes. */
export class Writer {
  client = randomUUID();
  /** The number of the last write. */
  written = 0;

  constructor(fanout, user) {
    this.fanout = fanout;
    this.user = user;
  }

  /** Sends writes under the numbers given, once, and returns the response. */
  post(first, writes, { fanout = this.fanout, ...fields } = {}) {
    const body = { client: this.client, first, writes, ...fields };
    return fanout.request("POST", "/v1/mutate", { token: tokenFor(this.user), body });
  }

  /** Sends the next writes until they are settled, through any outage. Returns each one's refusal, or undefined. */
  async write(writes, fields) {
    const first = this.written + 1;
    this.written += writes.length;
    let response;
    const answered = async () => {
      response = await this.post(first, writes, fields).catch((error) => ({ status: 503, text: error.message }));
      // An answer that took long has the status 200, and its error only in the body.
      return response.status !== 503 && !["busy", "unavailable"].includes(response.json?.error?.code);
    };
    await poll(answered, () => `an answer to write ${first} of ${this.user}: ${response.text}`);
    assert.equal(response.status, 200, response.text);
    assert.equal(response.json.settled, first + writes.length - 1);
    return writes.map((_, index) => response.json.refusals?.find(({ n }) => n === first + index));
  }

  async mutate(name, args = {}) {
    const [refusal] = await this.write([{ name, args }]);
    return refusal;
  }
}
