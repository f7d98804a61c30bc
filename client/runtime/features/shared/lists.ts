// Compares two versions of a list by the identity of their entries, and never looks into one that stays.

import type { Entry } from "../../api/states.js";
import type { Row } from "../../schema/schema.js";

export type Entries = readonly Entry<Row>[];

export const NONE: Entries = [];

/** An entry that has not come within this many others of its old place counts as gone, and then as new. */
const LOOKAHEAD = 64;
/** So many lost entries in a row suggest that a long run of new ones is in the way, as when a page is added. */
const LOST_RUN = 4;
/** How often one update searches the whole list to get past such a run. */
const FAR_SEARCHES = 16;

interface Aligner {
  /** So many entries stay, and have moved from one position to another. */
  keep?(from: number, to: number, count: number): void;
  drop(from: number): void;
  add(to: number): void;
}

/** Tells what has become of each entry, in the order of the lists. */
function align(before: Entries, after: Entries, { keep, drop, add }: Aligner): void {
  let [from, to, lost, searches] = [0, 0, 0, 0];
  while (from < before.length) {
    let found = to;
    const end = Math.min(after.length, to + LOOKAHEAD);
    while (found < end && after[found] !== before[from]) found++;
    if (found === end) {
      const isWorthIt = ++lost >= LOST_RUN && !(lost & (lost - 1)) && searches++ < FAR_SEARCHES;
      found = isWorthIt ? after.indexOf(before[from] as Entry<Row>, end) : -1;
    }
    if (found < 0) {
      drop(from++);
      continue;
    }
    while (to < found) add(to++);
    let count = 1;
    while (from + count < before.length && before[from + count] === after[to + count]) count++;
    keep?.(from, to, count);
    [from, to, lost] = [from + count, to + count, 0];
  }
  while (to < after.length) add(to++);
}

/** An entry that has moved may be in both. */
export function difference(before: Entries, after: Entries): { removed: Entries; added: Entries } {
  if (before === after || !before.length) return { removed: NONE, added: before.length ? NONE : after };
  const [removed, added]: [Entry<Row>[], Entry<Row>[]] = [[], []];
  align(before, after, {
    drop: (from) => removed.push(before[from] as Entry<Row>),
    add: (to) => added.push(after[to] as Entry<Row>),
  });
  return { removed, added };
}

interface Changes<T> {
  make(entry: Entry<Row>, at: number): T;
  move?(value: T, at: number): void;
  drop?(value: T): void;
}

/** `values` has one for each entry `before`. This gives one for each entry `after`. */
export function carry<T>(before: Entries, after: Entries, values: readonly T[], { make, move, drop }: Changes<T>): T[] {
  // Copying in one go is far quicker than filling, and is right for every entry that has not moved.
  const result = values.slice(0, after.length);
  align(before, after, {
    keep(from, to, count) {
      for (let at = 0; from !== to && at < count; at++) {
        result[to + at] = values[from + at] as T;
        move?.(values[from + at] as T, to + at);
      }
    },
    drop: (from) => drop?.(values[from] as T),
    add(to) {
      result[to] = make(after[to] as Entry<Row>, to);
    },
  });
  return result;
}

/** Makes a function that maps each version of a list. It looks only into new entries, unless it is told to do all `again`. */
export function mapper(): (entries: Entries, make: (entry: Entry<Row>) => Entry<Row>, again?: boolean) => Entries {
  let last = { entries: NONE, list: NONE };
  return (entries, make, again) => {
    if (entries === last.entries && !again) return last.list;
    last = { entries, list: carry(again ? NONE : last.entries, entries, last.list, { make }) };
    return last.list;
  };
}

export function sameItems(a: readonly unknown[], b: readonly unknown[]): boolean {
  return a.length === b.length && a.every((item, at) => item === b[at]);
}
