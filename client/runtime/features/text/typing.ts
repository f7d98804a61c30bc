// Runs of typing, which stay in one piece however their keys are split into writes.
// `shiprel/src/text/typing.rs` answers the same vectors.

import { compose, DELETE, INSERT, inverted, type Op, opOf, transform } from "./op.js";

export interface Typing {
  readonly op: Op;
  /**
   * The op that would delete what the author typed last, from the same document. An insert right after a character of
   * that text continues a run, and so comes before whatever others have inserted there.
   */
  readonly typed: Op;
}

export const NO_TYPING: Typing = { op: [], typed: [] };

/** Moves `typing` past an op that comes before it. Also gives what that op does to the document after `typing`. */
export function past({ op, typed }: Typing, earlier: Op): [Typing, Op] {
  const moved = { op: transform(op, earlier, true, typed), typed: transform(typed, earlier, true) };
  return [moved, op.length ? transform(earlier, op, false, typed) : earlier];
}

/** `first` and then `second`, as one. */
export function joined(first: Typing, second: Typing): Typing {
  if (!first.op.length) return second;
  return { op: compose(first.op, second.op), typed: union(first.typed, without(second, first.op).typed) };
}

/** As if `made`, which came before it, had not been made. */
export function without(typing: Typing, made: Op): Typing {
  return past(typing, inverted(made))[0];
}

/** What the author has typed last, in the document after `op`. A new run ends those before it. */
export function typedAfter({ op, typed }: Typing): Op {
  const inserted = opOf(inverted(op).filter(({ verb }) => verb !== INSERT));
  const all = union(inserted, transform(typed, op, true));
  return inserted.length && runEnds(all).size > runEnds(typed).size ? inserted : all;
}

export function runEnds(typed: Op): Set<number> {
  const ends = new Set<number>();
  let at = 0;
  for (const { verb, size } of typed) {
    at += size;
    if (verb === DELETE) ends.add(at);
  }
  return ends;
}

/** Of two ops that only delete. */
function union(one: Op, other: Op): Op {
  return compose(one, transform(other, one, true));
}
