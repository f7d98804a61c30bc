// Keeps a list's entries grouped, and works only on those that have changed.

import type { Entry } from "../../api/states.js";
import type { Row } from "../../schema/schema.js";

export type Entries = readonly Entry<Row>[];

/** A group's key, and what stands for the entry there. */
export type Placement<Key> = readonly [Key, Entry<Row>];

export const NONE: Entries = [];

/** An entry that has not come within this many others of its old place counts as gone, and then as new. */
const LOOKAHEAD = 64;
/** So many lost entries in a row suggest that a long run of new ones is in the way, as when a page is added. */
const LOST_RUN = 4;
/** How often one update searches the whole list to get past such a run. */
const FAR_SEARCHES = 16;

interface Member<Key> {
  readonly entry: Entry<Row>;
  at: number;
  placements: readonly Placement<Key>[];
}

/** Which of a list's entries are in each group, and where they are in the list. */
export class Members<Key> {
  readonly #place: (entry: Entry<Row>) => readonly Placement<Key>[];
  readonly #byKey = new Map<Key, Set<Member<Key>>>();
  /** Entries under a request are placed anew each time, since their rows may have moved. */
  readonly #undecided = new Set<Member<Key>>();
  #entries = NONE;
  #all: Member<Key>[] = [];

  constructor(place: (entry: Entry<Row>) => readonly Placement<Key>[]) {
    this.#place = place;
  }

  of(key: Key): Member<Key>[] {
    return [...(this.#byKey.get(key) ?? [])];
  }

  /** Returns the keys whose groups may have changed. */
  update(entries: Entries): Set<Key> {
    const touched = new Set<Key>();
    if (entries === this.#entries) return touched;
    const leave = (member: Member<Key>) => {
      this.#undecided.delete(member);
      for (const [key] of member.placements) {
        const group = this.#byKey.get(key);
        if (group?.delete(member) && !group.size) this.#byKey.delete(key);
        touched.add(key);
      }
    };
    const enter = (member: Member<Key>) => {
      member.placements = this.#place(member.entry);
      if (member.entry.state === "pending" || member.entry.state === "failed") this.#undecided.add(member);
      for (const [key] of member.placements) {
        this.#byKey.set(key, (this.#byKey.get(key) ?? new Set()).add(member));
        touched.add(key);
      }
      return member;
    };
    for (const member of [...this.#undecided]) {
      leave(member);
      enter(member);
    }
    this.#all = carry(this.#entries, entries, this.#all, {
      make: (entry, at) => enter({ entry, at, placements: [] }),
      move: (member, at) => {
        member.at = at;
      },
      drop: leave,
    });
    this.#entries = entries;
    return touched;
  }
}

export class Groups<Key> {
  /** Each is in the order of the list, and is the same array until it changes. */
  readonly byKey: Map<Key, Entries> = new Map();
  readonly #members: Members<Key>;

  constructor(place: (entry: Entry<Row>) => readonly Placement<Key>[]) {
    this.#members = new Members(place);
  }

  /** Returns the keys whose groups have changed. */
  update(entries: Entries): Key[] {
    return [...this.#members.update(entries)].filter((key) => {
      const members = this.#members.of(key).sort((a, b) => a.at - b.at);
      const group = members.map(({ placements }) => placements.find(([own]) => own === key)?.[1] as Entry<Row>);
      if (sameItems(group, this.byKey.get(key) ?? NONE)) return false;
      if (group.length) this.byKey.set(key, group);
      else this.byKey.delete(key);
      return true;
    });
  }
}

interface Changes<T> {
  make(entry: Entry<Row>, at: number): T;
  move?(value: T, at: number): void;
  drop?(value: T): void;
}

/** `values` has one for each entry `before`. This gives one for each entry `after`, and looks into none that stays. */
export function carry<T>(before: Entries, after: Entries, values: readonly T[], { make, move, drop }: Changes<T>): T[] {
  const result: T[] = new Array(after.length);
  let [to, lost, searches] = [0, 0, 0];
  for (let from = 0; from < before.length; from++) {
    let found = to;
    const end = Math.min(after.length, to + LOOKAHEAD);
    while (found < end && after[found] !== before[from]) found++;
    if (found === end) {
      const isWorthIt = ++lost >= LOST_RUN && !(lost & (lost - 1)) && searches++ < FAR_SEARCHES;
      found = isWorthIt ? after.indexOf(before[from] as Entry<Row>, end) : -1;
    }
    if (found < 0) drop?.(values[from] as T);
    else {
      lost = 0;
      for (; to < found; to++) result[to] = make(after[to] as Entry<Row>, to);
      if (to !== from) move?.(values[from] as T, to);
      result[to++] = values[from] as T;
    }
  }
  for (; to < after.length; to++) result[to] = make(after[to] as Entry<Row>, to);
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
