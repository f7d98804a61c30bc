// What a document must read, by who has typed what. No character is typed twice, so each tells where it came from.

import type { Context } from "../context/context.js";

/** Of Chinese characters in the first plane and in the third, where each takes two UTF-16 units. */
const FIRST_CODE_POINTS = [0x4e00, 0x20000];

/** The characters that one tab has typed one after the other at one place. */
export type Run = string[];

export class RunChecker {
  readonly #context: Context;
  readonly #runOf = new Map<string, Run>();
  readonly #deleted = new Set<string>();
  /** Those whose tab crashed, perhaps before they were stored, and those whose deletion it may have lost. */
  readonly #unsure = new Set<string>();

  constructor(context: Context) {
    this.#context = context;
  }

  /** Adds a character to a run, and returns it. */
  type(run: Run): string {
    const first = this.#context.random.pick(FIRST_CODE_POINTS) as number;
    const character = String.fromCodePoint(first + this.#runOf.size);
    this.#runOf.set(character, run);
    run.push(character);
    return character;
  }

  delete(character: string): void {
    this.#deleted.add(character);
  }

  doubt(characters: readonly string[]): void {
    for (const character of characters) this.#unsure.add(character);
  }

  runOf(character: string | undefined): Run | undefined {
    return this.#runOf.get(character as string);
  }

  /** Holds at every moment: no character shows twice, and what shows of a run is in one piece, in order. */
  check(tab: string, text: string): void {
    const characters = [...text];
    const fail = (law: number, words: string) => this.#context.fail(law, `${tab} shows ${words}: ${text}`);
    if (new Set(characters).size < characters.length) fail(5, "a character twice");
    const begun = new Set<Run>();
    for (const [at, character] of characters.entries()) {
      const [run, before] = [this.runOf(character), characters[at - 1] as string];
      if (!run) fail(2, "a character that nobody typed");
      else if (!begun.has(run)) begun.add(run);
      else if (this.runOf(before) !== run || run.indexOf(before) > run.indexOf(character)) {
        fail(1, `the run ${run.join("")} in pieces`);
      }
    }
  }

  /** Holds once all is quiet: the text has what was typed and not deleted. */
  checkWhole(tab: string, text: string): void {
    for (const character of this.#runOf.keys()) {
      const isThere = text.includes(character);
      if (this.#unsure.has(character) || isThere !== this.#deleted.has(character)) continue;
      this.#context.fail(5, `${tab} has lost the ${isThere ? "deletion" : "typing"} of ${character}: ${text}`);
    }
  }
}
