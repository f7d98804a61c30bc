import { createHash } from "node:crypto";

/** A stream of choices that depends on nothing but its labels, so a seed replays it. */
export class Random {
  #state;

  constructor(...labels) {
    const digest = createHash("sha256").update(labels.join("/")).digest();
    this.#state = Uint32Array.from([0, 4, 8, 12], (at) => digest.readUInt32LE(at));
  }

  /** Marsaglia's xorshift128. */
  #next() {
    const state = this.#state;
    const mixed = state[0] ^ (state[0] << 11);
    state.copyWithin(0, 1);
    state[3] ^= (state[3] >>> 19) ^ mixed ^ (mixed >>> 8);
    return state[3];
  }

  below(limit) {
    return Math.floor((this.#next() / 2 ** 32) * limit);
  }

  between(low, high) {
    return low + this.below(high - low + 1);
  }

  chance(probability) {
    return this.#next() / 2 ** 32 < probability;
  }

  pick(items) {
    return items[this.below(items.length)];
  }

  /** From `low` to `high` results of `make`, which is given each position. */
  list(low, high, make) {
    return Array.from({ length: this.between(low, high) }, (_, position) => make(position));
  }

  /** From `low` to `high` distinct items, as far as there are any. */
  some(low, high, items) {
    const left = [...items];
    return this.list(low, high, () => left.splice(this.below(left.length), 1)).flat();
  }

  uuid() {
    const digits = this.list(4, 4, () => this.#next().toString(16).padStart(8, "0")).join("");
    return digits.replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  }
}
