// Runs in a browser: the generated client over Punchlist's schema, with the words that offline tests need.

import { connect } from "/sync/index.js";

export { disk } from "./disk.js";

export function when(readable, check) {
  return new Promise((resolve) => readable.subscribe((value) => check(value) && resolve(value)));
}

export class Tab {
  deadLetters = [];

  constructor(token, crew_id, options) {
    const onDeadLetter = (letter) => this.deadLetters.push(letter);
    this.db = connect({ url: "/", token: () => token, onDeadLetter, ...options });
    this.stock = this.db.query.stock_for_crew({ crew_id });
    this.stock.subscribe(() => {});
  }

  /** Waits for the stock to be in this state, then describes the door closers. */
  async shows(state) {
    const { data = [] } = await when(this.stock, (synced) => synced.state === state);
    const closers = data.find(({ value }) => value.sku === "Door closer");
    return closers && `${(closers.base ?? closers.value).on_hand} ${closers.state}`;
  }

  /** Waits until just so many writes are queued, all of them on disk. Then gives the codes of those that ended badly. */
  async queues(count) {
    const isThere = ({ queued, stored }) => queued.length === count && stored === count;
    const { failed, dead } = await when(this.db.writes, isThere);
    return [...failed, ...dead].map(({ failure }) => failure.code);
  }
}
