// Puts included rows on the entries that their foreign keys tie them to.

import { type Includes, identifier, type Query, type Row, type Table, typeOf } from "./schema.js";
import type { Scope } from "./scope.js";
import type { Entry } from "./states.js";
import { identityOf } from "./type.js";

export interface Step {
  readonly path: string;
  readonly name: string;
  /** The position of the step before. With none, it starts from the query's rows. */
  readonly parent?: number;
  /** Each column of the earlier row, with the column here that equals it. */
  readonly on: readonly (readonly [string, string])[];
  readonly many?: true;
  readonly query: Query;
}

type Entries = readonly Entry<Row>[];
type Groups = ReadonlyMap<string | undefined, Entries>;
type Joined = Entry<Row> & { readonly included: Row };

const NONE: Entries = Object.freeze([]);

export function includes(table: Table, steps: readonly Step[]): Includes {
  return { steps, joiner: (scopes) => joiner(table, undefined, steps, scopes) };
}

/** The function that gives each of some entries its rows of the steps after `position`. */
function joiner(table: Table, position: number | undefined, steps: readonly Step[], scopes: readonly Scope[]) {
  const ties = steps.flatMap((step, at) => {
    if (step.parent !== position) return [];
    const join = joiner(step.query.table, at, steps, scopes);
    const keyOf = tieKey(table, step, 0);
    return [{ ...step, keyOf, groups: grouper(step, scopes[at] as Scope, join) }];
  });
  const made = new WeakMap<Entry<Row>, Joined>();
  let last: { readonly inputs: readonly unknown[]; readonly list: Entries } = { inputs: [], list: NONE };

  return (entries: Entries): Entries => {
    if (!ties.length) return entries;
    const groups = ties.map((tie) => tie.groups());
    const inputs = [entries, ...groups];
    if (sameItems(inputs, last.inputs)) return last.list;
    const list = entries.map((entry) => {
      const found = ties.map(({ name, many, keyOf }, at) => {
        const group = groups[at]?.get(keyOf(entry.value)) ?? NONE;
        return [name, many ? group : (group[0] ?? null)] as const;
      });
      const before = made.get(entry);
      if (before && found.every(([name, rows]) => before.included[name] === rows)) return before;
      const joined = { ...entry, included: Object.fromEntries(found) };
      made.set(entry, joined);
      return joined;
    });
    last = { inputs, list: sameItems(list, last.list) ? last.list : list };
    return last.list;
  };
}

/** The function that gives a step's entries by the key that ties them. A group is the same array until it changes. */
function grouper(step: Step, scope: Scope, join: (entries: Entries) => Entries): () => Groups {
  const keyOf = tieKey(step.query.table, step, 1);
  const idOf = identifier(step.query.table);
  const leaving = new WeakMap<Entry<Row>, Entry<Row>>();
  let grouped: Entries | undefined;
  let groups = new Map<string | undefined, Entry<Row>[]>();

  return () => {
    const entries = join(scope.list());
    if (entries === grouped) return groups;
    const before = groups;
    grouped = entries;
    groups = new Map();
    const add = (key: string | undefined, entry: Entry<Row>) => {
      if (key !== undefined && !groups.get(key)?.push(entry)) groups.set(key, [entry]);
    };
    for (const entry of entries) {
      const key = keyOf(entry.value);
      add(key, entry);
      // Nothing vanishes on a guess, so a row that a request moves also stays with the parent that it has.
      const confirmed = (entry.state === "pending" || entry.state === "failed") && scope.confirmed(idOf(entry.value));
      if (!confirmed || keyOf(confirmed) === key) continue;
      if (entry.state === "pending" && !leaving.has(entry)) leaving.set(entry, { ...entry, filtered_out: true });
      add(keyOf(confirmed), leaving.get(entry) ?? entry);
    }
    for (const [key, group] of groups) {
      const old = before.get(key);
      if (old && sameItems(old, group)) groups.set(key, old);
    }
    return groups;
  };
}

/** What a row of `table` is tied by, on one side of a step. The sides may differ in width, and a null ties nothing. */
function tieKey(table: Table, { on }: Step, side: 0 | 1): (row: Row) => string | undefined {
  const columns = on.map((pair) => pair[side]);
  return (row) => {
    if (columns.some((column) => row[column] == null)) return undefined;
    const parts = columns.map((column) => String(identityOf(typeOf(table, column), row[column])));
    return parts.length === 1 ? parts[0] : JSON.stringify(parts);
  };
}

function sameItems(a: readonly unknown[], b: readonly unknown[]): boolean {
  return a.length === b.length && a.every((item, at) => item === b[at]);
}
