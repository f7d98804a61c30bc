import type { Violation } from "../api.js";

const LAWS = [
  "a pending write renders in its target state",
  "a confirmed row changes only by a new fact, and never goes back",
  "nothing vanishes on a guess",
  "a commit folds whole, in the step that drops its overlay",
  "a write applies exactly once, in order, or ends visibly",
  "no row reaches someone who may not read it",
  "once quiet, every replica equals the database",
];
const LAST_LINES = 40;

export class LawViolation extends Error implements Violation {
  override readonly name = "Violation";
  readonly law: number | undefined;
  readonly seed: number;
  readonly #trace: readonly string[];

  constructor(law: number | undefined, words: string, seed: number, trace: readonly string[]) {
    const what = law ? `breaks law ${law}: ${LAWS[law - 1]}` : "makes the client fail";
    const left = trace.length > LAST_LINES ? [`${"".padStart(9)}  (${trace.length - LAST_LINES} earlier lines)`] : [];
    super(shorten([`seed ${seed} ${what}`, "", ...left, ...trace.slice(-LAST_LINES), "", words].join("\n")));
    this.law = law;
    this.seed = seed;
    this.#trace = trace;
  }

  get trace(): readonly string[] {
    return this.#trace;
  }
}

/** The ends of a uuid are enough to tell it from the others in a trace. */
export function shorten(text: string): string {
  return text.replace(/\b([\da-f]{4})[\da-f]{4}(?:-[\da-f]{4}){3}-[\da-f]{10}([\da-f]{2})\b/g, "$1…$2");
}
