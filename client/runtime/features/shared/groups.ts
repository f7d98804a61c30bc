// Keeps a list's entries grouped, and works only on those that have changed.

import type { Entry } from "../../api/states.js";
import type { Row } from "../../schema/schema.js";
import { carry, type Entries, NONE, sameItems } from "./lists.js";

/** A group's key, and what stands for the entry there. */
export type Placement<Key> = readonly [Key, Entry<Row>];

interface Member<Key> {
  readonly entry: Entry<Row>;
  at: number;
  placements: readonly Placement<Key>[];
}

/** Which of a list's entries are in each group, and where they are in the list. */
class Members<Key> {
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
