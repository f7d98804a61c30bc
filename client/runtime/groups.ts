// Keeps a list's entries grouped, and works only on those that have changed.

import type { Row } from "./schema.js";
import type { Entry } from "./states.js";

export type Entries = readonly Entry<Row>[];

/** A group's key, and what stands for the entry there. */
export type Placement<Key> = readonly [Key, Entry<Row>];

export const NONE: Entries = [];

export class Groups<Key> {
  /** Each is in the order of the list, and is the same array until it changes. */
  readonly byKey: Map<Key, Entries> = new Map();
  readonly #place: (entry: Entry<Row>) => readonly Placement<Key>[];
  readonly #placed = new Map<Entry<Row>, readonly Placement<Key>[]>();
  /** The entries that were placed in each group. */
  readonly #members = new Map<Key, Set<Entry<Row>>>();
  #entries = NONE;

  constructor(place: (entry: Entry<Row>) => readonly Placement<Key>[]) {
    this.#place = place;
  }

  /** Returns the keys whose groups have changed. Entries under a request are placed anew, since their rows may have moved. */
  update(entries: Entries): Key[] {
    if (entries === this.#entries) return [];
    const [removed, added] = differences(this.#entries, entries);
    const undecided = entries.filter(({ state }) => state === "pending" || state === "failed");
    const touched = new Map<Key, Entry<Row>[]>();
    this.#entries = entries;
    for (const entry of [...removed, ...undecided]) {
      for (const [key] of this.#placed.get(entry) ?? []) {
        this.#members.get(key)?.delete(entry);
        touched.set(key, []);
      }
      this.#placed.delete(entry);
    }
    for (const entry of [...added, ...undecided]) {
      const placements = this.#place(entry);
      this.#placed.set(entry, placements);
      for (const [key] of placements) {
        this.#members.set(key, (this.#members.get(key) ?? new Set()).add(entry));
        touched.set(key, []);
      }
    }

    const due = new Set([...touched.keys()].flatMap((key) => [...(this.#members.get(key) ?? [])]));
    for (const entry of entries) {
      if (due.has(entry)) for (const [key, shown] of this.#placed.get(entry) ?? []) touched.get(key)?.push(shown);
    }
    return [...touched].flatMap(([key, group]) => {
      if (!group.length) this.#members.delete(key);
      if (sameItems(group, this.byKey.get(key) ?? NONE)) return [];
      if (group.length) this.byKey.set(key, group);
      else this.byKey.delete(key);
      return [key];
    });
  }
}

/** What only the first list has, and what only the second has. An entry that has moved may be in both. */
export function differences(before: Entries, after: Entries): [removed: Entries, added: Entries] {
  if (before.length === after.length) {
    return [before.filter((entry, at) => entry !== after[at]), after.filter((entry, at) => entry !== before[at])];
  }
  let [head, tail] = [0, 0];
  const most = Math.min(before.length, after.length);
  while (head < most && before[head] === after[head]) head++;
  while (head + tail < most && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  return [before.slice(head, before.length - tail), after.slice(head, after.length - tail)];
}

export function sameItems(a: readonly unknown[], b: readonly unknown[]): boolean {
  return a.length === b.length && a.every((item, at) => item === b[at]);
}
