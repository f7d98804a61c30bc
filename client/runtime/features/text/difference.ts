// Finds what has changed in the places where two documents may differ.

import { blank, DELETE, INSERT, KEEP, keep, type Op, opOf, type Part, remove, Walk } from "./op.js";

/** Two stretches are searched for what they share only if they make at most this many pairs of characters. */
const MAX_PAIRS = 250_000;

/**
 * The outline of the change from `before` to `after`: it is `rough`, but keeps what that deletes only to insert it
 * again. Where an insert could be at several places, it ends at one of `ends`.
 */
export function difference(rough: Op, before: Op, after: Op, ends: ReadonlySet<number>): Op {
  const [old, now, parts]: [Walk, Walk, Part[][]] = [new Walk(before), new Walk(after), []];
  let [inserted, at]: [string[], number] = [[], 0];
  for (const { verb, size } of [...rough, keep(0)]) {
    if (verb === INSERT) inserted = inserted.concat([...textOf(now, size)]);
    else {
      const [deleted, end] = [verb === DELETE ? [...textOf(old, size)] : [], at + inserted.length];
      parts.push(trimmed(deleted, inserted, (tail) => ends.has(end - tail)));
      [inserted, at] = [[], end];
      if (verb !== KEEP) continue;
      for (const walk of [old, now]) textOf(walk, size);
      parts.push([keep(size)]);
      at += size;
    }
  }
  return opOf(parts.flat());
}

function trimmed(old: string[], now: string[], endsBefore: (tail: number) => boolean): Part[] {
  const most = Math.min(old.length, now.length);
  let [head, tail] = [0, 0];
  while (tail < most && !endsBefore(tail) && old.at(-1 - tail) === now.at(-1 - tail)) tail++;
  while (head + tail < most && old[head] === now[head]) head++;
  while (head + tail < most && old.at(-1 - tail) === now.at(-1 - tail)) tail++;
  return [keep(head), ...matched(old.slice(head, old.length - tail), now.slice(head, now.length - tail)), keep(tail)];
}

/** Keeps the longest stretch that both have, and goes on to either side of it. */
function matched(old: string[], now: string[]): Part[] {
  let [from, to, size] = [0, 0, 0];
  const lengths = old.length * now.length <= MAX_PAIRS ? now.map(() => 0) : [];
  for (const [row, character] of old.entries()) {
    for (let column = lengths.length - 1; column >= 0; column--) {
      const length = character === now[column] ? (lengths[column - 1] ?? 0) + 1 : 0;
      lengths[column] = length;
      if (length > size) [from, to, size] = [row + 1 - length, column + 1 - length, length];
    }
  }
  if (!size) return [blank(now.length), remove(old.length)];
  const rest = matched(old.slice(from + size), now.slice(to + size));
  return [...matched(old.slice(0, from), now.slice(0, to)), keep(size), ...rest];
}

function textOf(document: Walk, size: number): string {
  return document.takeAll(size).reduce((all, { text }) => all + text, "");
}
