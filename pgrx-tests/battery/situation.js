// What someone knows as they choose a write's arguments: some past state, which may be stale by now.

import { integer, uuid } from "./types.js";

export class Situation {
  #keys;
  #memo = new Map();

  /** `keys` lists, by table, the keys that the user believes to exist. It gains those that they make. */
  constructor(random, keys) {
    this.random = random;
    this.#keys = keys;
  }

  /** One answer for each `subject`, so that the parameters of a composite key name the same row. */
  once(subject, make) {
    if (!this.#memo.has(subject)) this.#memo.set(subject, make());
    return this.#memo.get(subject);
  }

  /** The key of a row, now and then of one that never was. */
  oldKey(table) {
    const known = this.#keys.get(table);
    return known.length && this.random.chance(0.98) ? this.random.pick(known) : this.#anyKey(table);
  }

  /** A key for a new row, which is taken with about this probability. */
  newKey(table, taken) {
    const key = this.random.chance(taken) ? this.oldKey(table) : this.#anyKey(table);
    if (this.random.chance(0.2)) this.#keys.get(table).push(key);
    return key;
  }

  #anyKey(table) {
    const { random } = this;
    return table.key.map(({ type }) => {
      if (type === uuid) return random.uuid();
      return type === integer ? String(random.below(40)) : random.pick(type.values) + random.below(3);
    });
  }
}
