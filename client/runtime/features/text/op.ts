// Operational transformation of text with marks. `shiprel/src/text` answers the same vectors.
// Sizes count code points, so no op can split a surrogate pair. A document is the op that inserts it.

import type { MarkChanges } from "./api.js";

export const KEEP = 0;
export const INSERT = 1;
export const DELETE = 2;

export interface Part {
  readonly verb: typeof KEEP | typeof INSERT | typeof DELETE;
  readonly size: number;
  readonly text: string;
  /** Never empty. */
  readonly marks: MarkChanges | undefined;
}

/** A pass over a document from its start. What it does not reach stays as it is. */
export type Op = readonly Part[];

type Json = readonly (number | string | readonly [number | string, MarkChanges])[];

export const keep = (size: number, marks?: MarkChanges): Part => ({ verb: KEEP, size, text: "", marks });
export const remove = (size: number): Part => ({ verb: DELETE, size, text: "", marks: undefined });
export const insert = (text: string, marks?: MarkChanges, size = sizeOf(text)): Part => ({
  verb: INSERT,
  size,
  text,
  marks,
});

/** An insert of an outline, which tells only where an op inserts and deletes. No text holds this character. */
export const blank = (size: number): Part => insert("\0".repeat(size), undefined, size);

/** The op of these parts, in its one spelling. */
export function opOf(parts: readonly Part[]): Op {
  const op: Part[] = [];
  for (const part of parts) push(op, part);
  // A copy has no spare room, and an editor keeps many.
  return trimmed(op).slice();
}

export function fromJson(json: Json): Op {
  const part = (content: number | string, marks?: MarkChanges) =>
    typeof content === "string" ? insert(content, marks) : content < 0 ? remove(-content) : keep(content, marks);
  return json.map((each) => (typeof each === "object" ? part(...each) : part(each)));
}

export function toJson(op: Op): Json {
  return op.map(({ verb, size, text, marks }) => {
    const content = verb === INSERT ? text : verb === KEEP ? size : -size;
    return marks ? [content, marks] : content;
  });
}

/** The one op that does what `first` and then `second` do. */
export function compose(first: Op, second: Op): Op {
  const [made, changes, both]: [Walk, Walk, Part[]] = [new Walk(first), new Walk(second), []];
  while (made.part || changes.part) {
    if (changes.verb === INSERT) push(both, changes.take(changes.size));
    else if (made.verb === DELETE) push(both, made.take(made.size));
    else {
      const size = Math.min(made.size, changes.size);
      const part = made.take(size);
      const change = changes.take(size);
      if (change.verb === KEEP) push(both, marked(part, change.marks));
      else if (part.verb === KEEP) push(both, change);
    }
  }
  return trimmed(both);
}

/** The same for any number, in a time that is nearly linear. */
export function composeAll(ops: readonly Op[], from = 0, to = ops.length): Op {
  if (to - from < 2) return (to > from && ops[from]) || [];
  const middle = (from + to) >> 1;
  return compose(composeAll(ops, from, middle), composeAll(ops, middle, to));
}

/**
 * `op`, for the document that `other` has already changed. Of the two, the one that Postgres has earlier inserts first,
 * except right after a character that `typed` deletes. The marks of the later one win.
 */
export function transform(op: Op, other: Op, isLater: boolean, typed: Op = []): Op {
  const [own, theirs, moved]: [Walk, Walk, Part[]] = [new Walk(op), new Walk(other), []];
  const runs = new Walk(typed);
  for (let isInRun = false; own.part; ) {
    if (theirs.verb === INSERT && (own.verb !== INSERT || isLater !== isInRun))
      push(moved, keep(theirs.take(theirs.size).size));
    else if (own.verb === INSERT) push(moved, own.take(own.size));
    else {
      const size = Math.min(own.size, theirs.size);
      const part = own.take(size);
      const { verb, marks } = theirs.take(size);
      isInRun = runs.takeAll(size).at(-1)?.verb === DELETE;
      if (verb === DELETE) continue;
      const yields = !isLater && part.marks && marks;
      push(
        moved,
        yields
          ? keep(
              size,
              only(part.marks, (name) => !Object.hasOwn(marks, name)),
            )
          : part,
      );
    }
  }
  return trimmed(moved);
}

/** The outline of the op that takes `op` back. */
export function inverted(op: Op): Op {
  return opOf(op.map(({ verb, size }) => (verb === INSERT ? remove : verb === DELETE ? blank : keep)(size)));
}

/** The op from one document to another that inserts and deletes where `outline` does. */
export function filled(outline: Op, before: Op, after: Op): Op {
  const [steps, old, now, op]: [Walk, Walk, Walk, Part[]] = [new Walk(outline), new Walk(before), new Walk(after), []];
  while (steps.part || now.part) {
    const { verb } = steps;
    const size = Math.min(steps.size, verb === INSERT ? Infinity : old.size, verb === DELETE ? Infinity : now.size);
    const step = steps.take(size);
    const was = verb === INSERT ? step : old.take(size);
    const is = verb === DELETE ? step : now.take(size);
    if (verb !== KEEP) push(op, is);
    else {
      const off = Object.fromEntries(Object.keys(was.marks ?? {}).map((name) => [name, null]));
      push(op, keep(size, haveSameMarks(was, is) ? undefined : { ...off, ...is.marks }));
    }
  }
  return trimmed(op);
}

/** Where a position is after `op`. What is inserted right there comes after it, unless it is `pushed`. */
export function follow(position: number, op: Op, pushed = false): number {
  let [at, moved] = [0, position];
  for (const { verb, size } of op) {
    if (at > position || (at === position && !pushed)) break;
    moved += verb === INSERT ? size : verb === DELETE ? -Math.min(size, position - at) : 0;
    if (verb !== INSERT) at += size;
  }
  return moved;
}

/** The position after the last change. */
export function endOf(op: Op): number {
  return op.reduce((sum, { verb, size }) => (verb === DELETE ? sum : sum + size), 0);
}

/** A part with its marks changed. */
export function marked(part: Part, changes: MarkChanges | undefined): Part {
  if (!changes) return part;
  const all = { ...part.marks, ...changes };
  return { ...part, marks: part.verb === KEEP ? all : only(all, (name) => all[name] !== null) };
}

export function haveSameMarks({ marks: a }: Part, { marks: b }: Part): boolean {
  if (a === b || !a || !b) return a === b;
  const names = Object.keys(a);
  return names.length === Object.keys(b).length && names.every((name) => a[name] === b[name]);
}

export function sizeOf(text: string): number {
  return /[\uD800-\uDBFF]/.test(text) ? text.replace(/[\uD800-\uDBFF]/g, "").length : text.length;
}

/** The index in `text` that is `size` code points after `index`. */
export function advance(text: string, index: number, size: number): number {
  let at = index;
  for (let left = size; left > 0; left--) at += (text.charCodeAt(at) & 0xfc00) === 0xd800 ? 2 : 1;
  return at;
}

/** Takes an op apart. Past its end, it keeps everything. */
export class Walk {
  part: Part | undefined;
  verb: Part["verb"] = KEEP;
  /** What is left of `part`. */
  size = 0;
  readonly #op: Op;
  #next = 0;
  #index = 0;

  constructor(op: Op) {
    this.#op = op;
    this.#step();
  }

  take(size: number): Part {
    const { part } = this;
    if (!part) return keep(size);
    const from = this.#index;
    if (size === this.size) this.#step();
    else {
      this.size -= size;
      if (part.text) this.#index = part.size === part.text.length ? from + size : advance(part.text, from, size);
    }
    if (size === part.size) return part;
    return { verb: part.verb, size, text: part.text.slice(from, this.#index || undefined), marks: part.marks };
  }

  /** The same, across parts. */
  takeAll(size: number): Part[] {
    const parts: Part[] = [];
    for (let left = size; left > 0; left -= (parts.at(-1) as Part).size)
      parts.push(this.take(Math.min(left, this.size)));
    return parts;
  }

  #step(): void {
    this.part = this.#op[this.#next++];
    this.verb = this.part?.verb ?? KEEP;
    this.size = this.part?.size ?? Infinity;
    this.#index = 0;
  }
}

/** Like parts are joined, and an insert comes before a delete at the same place. */
function push(op: Part[], part: Part): void {
  if (!part.size) return;
  const deleted = part.verb === INSERT && op.at(-1)?.verb === DELETE && op.pop();
  const last = op.at(-1);
  if (last?.verb === part.verb && haveSameMarks(last, part)) {
    op[op.length - 1] = {
      verb: last.verb,
      size: last.size + part.size,
      text: last.text + part.text,
      marks: last.marks,
    };
  } else op.push(part);
  if (deleted) op.push(deleted);
}

function trimmed(op: Part[]): Op {
  if (op.at(-1)?.verb === KEEP && !op.at(-1)?.marks) op.pop();
  return op;
}

function only(marks: MarkChanges | undefined, isKept: (name: string) => boolean): MarkChanges | undefined {
  const kept = Object.entries(marks ?? {}).filter(([name]) => isKept(name));
  return kept.length ? Object.fromEntries(kept) : undefined;
}
