import type { Core, Undoable } from "../../core/internals.js";
import { composeAll, type Op, transform } from "./op.js";

/** Edits that follow each other this closely are undone together. */
const PAUSE_MS = 1000;
const MAX_STEPS = 100;

interface Step extends Undoable {
  /** What takes it back, or does it again, the last of them first. */
  ops: Op[];
}

/** One document's part of `db.history`: the inverses of this tab's edits, kept apart from everybody else's. */
export class TextUndo {
  readonly #core: Core;
  readonly #edit: (op: Op) => Op;
  readonly #stacks = { undo: [] as Step[], redo: [] as Step[] };
  #lastAt = -Infinity;

  /** `edit` makes an edit that is not added here, and returns its inverse. */
  constructor(core: Core, edit: (op: Op) => Op) {
    this.#core = core;
    this.#edit = edit;
  }

  get hasSteps(): boolean {
    return this.#stacks.undo.length + this.#stacks.redo.length > 0;
  }

  add(inverse: Op): void {
    const { undo: history, host } = this.#core;
    const { undo, redo } = this.#stacks;
    const [last, now] = [undo.at(-1), host.now()];
    if (last && now - this.#lastAt < PAUSE_MS && history?.isOpen(last)) last.ops.push(inverse);
    else if (history) {
      const step: Step = { ops: [inverse], isAlive: true, turn: (verb) => this.#turn(verb, step) };
      for (const old of [...redo.splice(0), ...undo.splice(0, undo.push(step) - MAX_STEPS)]) old.isAlive = false;
      history.add("Typing", step);
    }
    this.#lastAt = now;
  }

  /** Somebody else has changed the document. */
  follow(op: Op): void {
    for (const stack of Object.values(this.#stacks)) {
      let beside = op;
      for (const step of stack.toReversed()) {
        const own = joined(step);
        step.ops = [transform(own, beside, true)];
        beside = transform(beside, own, false);
      }
    }
  }

  clear(): void {
    const gone = Object.values(this.#stacks).flatMap((stack) => stack.splice(0));
    for (const step of gone) step.isAlive = false;
    if (gone.length) this.#core.undo?.outdate();
  }

  #turn(verb: "undo" | "redo", step: Step): void {
    const stack = this.#stacks[verb];
    stack.length = stack.lastIndexOf(step);
    this.#stacks[verb === "undo" ? "redo" : "undo"].push(step);
    step.ops = [this.#edit(joined(step))];
  }
}

function joined({ ops }: Step): Op {
  return composeAll(ops.toReversed());
}
