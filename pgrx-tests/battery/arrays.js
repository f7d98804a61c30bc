import { arrayOf } from "./types.js";

/** Now and then, an array has a null in it. */
export const withHoles = (draw) => (situation) =>
  draw(situation).map((item) => (situation.random.chance(0.02) ? null : item));

/** The array parameters of one `unnest`, which mostly have the same length. */
export class Arrays {
  #signature;
  #names = [];

  constructor(signature) {
    this.#signature = signature;
    signature.rowLists.push(this.#names);
  }

  add(type, draw) {
    const ragged = (situation) => withHoles(draw)(situation).slice(situation.random.chance(0.02) ? 1 : 0);
    return `given.a${this.#names.push(this.#signature.add(arrayOf(type), { draw: ragged, nullable: 0.02 })) - 1}`;
  }

  /** One result of `draw` for each row. */
  each(situation, subject, draw) {
    const count = situation.once(this, () => situation.random.pick([0, 1, 1, 2, 2, 2, 3, 3]));
    return situation.once(subject, () => situation.random.list(count, count, () => draw(situation)));
  }

  unnest() {
    return `unnest(${this.#names.join(", ")}) AS given (${this.#names.map((_, at) => `a${at}`).join(", ")})`;
  }
}
