// Puts included rows on the entries that their foreign keys link them to.

import type { Entry } from "../api/states.js";
import { type Replica, scopesOf } from "../replica/replica.js";
import type { Scope } from "../replica/scope.js";
import { type Order, type Place, patch } from "../replica/sorted.js";
import type { Attach, Includes } from "../replica/view.js";
import { idOfKey } from "../schema/call.js";
import { identifier, type Query, type Row, type Table } from "../schema/schema.js";
import { valueKey } from "./local/conditions.js";
import type { Placement } from "./shared/groups.js";
import { linked } from "./shared/links.js";
import { carry, difference, type Entries, NONE, sameItems } from "./shared/lists.js";

export interface Step {
  readonly path: string;
  readonly name: string;
  /** The position of the step before. With none, it starts from the query's rows. */
  readonly parent?: number;
  /** Each column of the earlier row, with the column here that equals it. */
  readonly on: readonly (readonly [string, string])[];
  /** Those of them that decide the others, if that is not all. */
  readonly byKey?: Step["on"];
  readonly many?: true;
  readonly query: Query;
}

interface Sources {
  readonly steps: readonly Step[];
  /** One for each step. */
  readonly scopes: readonly Scope[];
  readonly replica: Replica;
}

type WithIncluded = Entry<Row> & { readonly included: Row };

/** Some entries, and the same ones with their included rows. */
interface Attached {
  readonly entries: Entries;
  readonly list: Entries;
}

/** An entry's arrival in a group, or its departure. */
interface Move extends Place<Entry<Row>> {
  readonly next?: Entry<Row>;
}

/** What one update does to a group. */
interface Touched {
  readonly left: Entry<Row>[];
  readonly come: Entry<Row>[];
  outdated: Set<Entry<Row>> | undefined;
}

type Key = string | undefined;

const NOTHING: Attached = { entries: NONE, list: NONE };
/** Up to this many entries are each looked for in a list. */
const FEW = 8;

export function includes(table: Table, declared: readonly Step[]): Includes {
  const steps = declared.map((step) => ({ ...step, query: linked(step.query, step.byKey ?? step.on) }));

  function attacher(all: readonly Scope[], replica: Replica): Attach {
    const scopes = all.slice(1);
    for (const [at, scope] of scopes.entries()) scope.parent = all[(steps[at]?.parent ?? -1) + 1];
    const parents = new Parents(table, undefined, { steps, scopes, replica });
    let last = NOTHING;
    return (entries) => {
      last = parents.attach(last, entries, parents.update(entries).outdated);
      return last.list;
    };
  }
  return { steps, attacher };
}

/** The entries of the query or of one step, with the steps after `position`. It works only on those that change. */
class Parents {
  readonly #links: readonly Link[];
  /** Its copies already own a step that is named `__proto__`. */
  readonly #blank: Row;
  readonly #made = new WeakMap<Entry<Row>, WithIncluded>();
  #entries = NONE;

  constructor(table: Table, position: number | undefined, sources: Sources) {
    this.#links = sources.steps.flatMap((step, at) => (step.parent === position ? new Link(table, at, sources) : []));
    this.#blank = Object.fromEntries(this.#links.map(({ step }) => [step.name, null]));
  }

  /** Tells which entries have gone and come, and which of those that stay have other included rows. */
  update(entries: Entries): { removed: Entries; added: Entries; outdated: Set<Entry<Row>> } {
    const { removed, added } = difference(this.#entries, entries);
    this.#entries = entries;
    const outdated = new Set(this.#links.flatMap((link) => link.update(entries, removed, added)));
    return { removed, added, outdated };
  }

  attach(last: Attached, entries: Entries, outdated?: ReadonlySet<Entry<Row>>): Attached {
    if (entries === last.entries && !outdated?.size) return last;
    if (!this.#links.length) return { entries, list: sameItems(entries, last.list) ? last.list : entries };
    if (last === NOTHING) return { entries, list: entries.length ? entries.map(this.#withIncluded, this) : NONE };
    const list = carry(last.entries, entries, last.list, { make: (entry) => this.#withIncluded(entry) });
    const positions =
      outdated && outdated.size > FEW
        ? entries.map((entry, at) => (outdated.has(entry) ? at : -1))
        : Array.from(outdated ?? NONE, (entry) => entries.indexOf(entry));
    for (const at of positions) if (at >= 0) list[at] = this.#withIncluded(entries[at] as Entry<Row>);
    return { entries, list: sameItems(list, last.list) ? last.list : list };
  }

  #withIncluded(entry: Entry<Row>): Entry<Row> {
    const included = { ...this.#blank };
    for (const link of this.#links) included[link.step.name] = link.of(entry);
    const before = this.#made.get(entry);
    if (before && this.#links.every(({ step }) => before.included[step.name] === included[step.name])) return before;
    // A spread with a further field is several times slower.
    const { state, value } = entry;
    const after = state === "confirmed" ? { state, value, included } : { ...entry, included };
    this.#made.set(entry, after);
    return after;
  }
}

/** One step: its entries and those before it, each grouped by the key that links them. */
class Link {
  readonly step: Step;
  readonly #scope: Scope;
  readonly #rows: Attach;
  readonly #own: Parents;
  readonly #keyOfParent: (row: Row) => Key;
  readonly #place: (entry: Entry<Row>) => Placement<Key>[];
  readonly #parents = new Map<Key, Set<Entry<Row>>>();
  readonly #groups = new Map<Key, Attached>();
  /** Entries under a request are placed anew each time, since their rows may have moved. */
  readonly #undecided = new Map<Entry<Row>, Placement<Key>[]>();

  constructor(parentTable: Table, position: number, sources: Sources) {
    const [step, scope] = [sources.steps[position] as Step, sources.scopes[position] as Scope];
    this.step = step;
    this.#scope = scope;
    this.#rows = borrower(step, scope, sources.replica, parentTable);
    this.#own = new Parents(step.query.table, position, sources);
    this.#keyOfParent = linkKey(parentTable, step, 0);
    this.#place = placer(step, scope);
  }

  of({ value }: Entry<Row>): Entries | Entry<Row> | null {
    const { list } = this.#groups.get(this.#keyOfParent(value)) ?? NOTHING;
    // A window needs the spare rows too, and cuts them off itself.
    return this.step.many || this.step.query.limit !== undefined ? list : (list[0] ?? null);
  }

  /** Returns the parents that stay, and whose rows have changed. */
  update(parents: Entries, removed: Entries, added: Entries): Entries {
    for (const parent of removed) {
      const key = this.#keyOfParent(parent.value);
      const siblings = this.#parents.get(key);
      if (siblings?.delete(parent) && !siblings.size) this.#parents.delete(key);
    }
    const changed = this.#regroup(this.#rows(parents));
    const outdated = this.#parents.size ? changed.flatMap((key) => [...(this.#parents.get(key) ?? [])]) : NONE;
    for (const parent of added) {
      const key = this.#keyOfParent(parent.value);
      if (!this.#parents.get(key)?.add(parent)) this.#parents.set(key, new Set<Entry<Row>>().add(parent));
    }
    return outdated;
  }

  /** Returns the keys whose groups have changed. */
  #regroup(entries: Entries): Key[] {
    const { removed, added, outdated } = this.#own.update(entries);
    const touched = new Map<Key, Touched>();
    const under = (key: Key) => {
      const group = touched.get(key) ?? { left: [], come: [], outdated: undefined };
      touched.set(key, group);
      return group;
    };
    const placed = (entry: Entry<Row>) => this.#undecided.get(entry) ?? this.#place(entry);
    const gone = new Set(removed);
    const again = gone.size || added.length ? [...this.#undecided.keys()].filter((entry) => !gone.has(entry)) : NONE;
    for (const entry of removed.concat(again)) {
      for (const [key, listed] of placed(entry)) under(key).left.push(listed);
      this.#undecided.delete(entry);
    }
    for (const entry of added.concat(again)) {
      const places = this.#place(entry);
      if (isUndecided(entry)) this.#undecided.set(entry, places);
      for (const place of places) under(place[0]).come.push(place[1]);
    }
    // An entry that has left the list and come back may still be in its group.
    for (const entry of gone.size ? [...outdated, ...added.filter((entry) => gone.has(entry))] : outdated) {
      for (const [key, shown] of placed(entry)) {
        const group = under(key);
        group.outdated = (group.outdated ?? new Set()).add(shown);
      }
    }
    const changed: Key[] = [];
    touched.forEach((group, key) => {
      const before = this.#groups.get(key) ?? NOTHING;
      const after = this.#own.attach(before, regrouped(before.entries, group, this.#scope.order), group.outdated);
      if (after.entries.length) this.#groups.set(key, after);
      else this.#groups.delete(key);
      if (after.list !== before.list) changed.push(key);
    });
    return changed;
  }
}

function regrouped(entries: Entries, { left, come }: Touched, order: Order): Entries {
  if (!entries.length) return come.length > 1 ? come.sort(order.compare) : come;
  const moves: Move[] = [
    ...left.map((listed) => ({ listed, at: 0 })),
    ...come.map((next) => ({ listed: undefined, at: 0, next })),
  ];
  return patch(entries, moves, ({ next }) => next, order);
}

/**
 * The function that gives a step's entries. The server has not sent a row that only a prediction points to, so that
 * is borrowed from any other query that holds it.
 */
function borrower({ on, many, query }: Step, scope: Scope, replica: Replica, parentTable: Table): Attach {
  const { table } = query;
  const pointers = table.key.flatMap((column) => on.find(([, here]) => here === column)?.[0] ?? []);
  if (many || query.limit !== undefined || pointers.length < table.key.length) return () => scope.list();
  const idOfTarget = ({ value }: Entry<Row>) =>
    idOfKey(
      table,
      pointers.map((column) => value[column]),
    );
  let wanted = { parents: NONE, ids: [] as unknown[] };
  let last = { inputs: [] as readonly unknown[], list: NONE };

  function borrow(id: unknown): Entries {
    for (const other of scope.entry(id) ? [] : scopesOf(replica, table)) {
      const entry = other.entry(id);
      if (entry && !(entry.state === "pending" && entry.filtered_out) && scope.selects(entry.value)) return [entry];
    }
    return NONE;
  }

  return (parents) => {
    if (parents !== wanted.parents) {
      const isWritten = [...replica.state(parentTable).scopes].some(({ overlaid }) => overlaid.size);
      const predicted = isWritten ? parents.filter(({ state }) => state !== "confirmed") : NONE;
      wanted = { parents, ids: [...new Set(predicted.map(idOfTarget))] };
    }
    const [own, borrowed] = [scope.list(), wanted.ids.flatMap(borrow)];
    const inputs = [own, ...borrowed];
    if (!sameItems(inputs, last.inputs)) last = { inputs, list: borrowed.length ? own.concat(borrowed) : own };
    return last.list;
  };
}

/** The function that tells under which keys an entry of a step is shown, and as what. */
function placer(step: Step, scope: Scope): (entry: Entry<Row>) => Placement<Key>[] {
  const keyOf = linkKey(step.query.table, step, 1);
  const idOf = identifier(step.query.table);
  const leaving = new WeakMap<Entry<Row>, Entry<Row>>();

  return (entry) => {
    const key = keyOf(entry.value);
    const places: Placement<Key>[] = key === undefined ? [] : [[key, entry]];
    // Nothing vanishes on a guess, so a row that a request moves also stays with the parent that it has.
    const confirmed = isUndecided(entry) && scope.confirmed(idOf(entry.value));
    const held = confirmed ? keyOf(confirmed) : undefined;
    if (held !== undefined && held !== key) {
      if (entry.state === "pending" && !leaving.has(entry)) leaving.set(entry, { ...entry, filtered_out: true });
      places.push([held, leaving.get(entry) ?? entry]);
    }
    return places;
  };
}

function isUndecided({ state }: Entry<Row>): boolean {
  return state === "pending" || state === "failed";
}

/** What a row of `table` is linked by, on one side of a step. The sides may differ in width, and a null links nothing. */
export function linkKey(table: Table, { on }: Step, side: 0 | 1): (row: Row) => string | undefined {
  const parts = on.map(
    ({ [side]: column }) =>
      (row: Row) =>
        valueKey(table, column, row[column]),
  );
  if (parts.length === 1 && parts[0]) return parts[0];
  return (row) => {
    const values = parts.map((part) => part(row));
    return values.includes(undefined) ? undefined : JSON.stringify(values);
  };
}
