// Puts included rows on the entries that their foreign keys link them to.

import type { Entry } from "../api/states.js";
import type { Replica } from "../replica/replica.js";
import type { Scope } from "../replica/scope.js";
import type { Attach, Includes } from "../replica/view.js";
import { idOfKey } from "../schema/call.js";
import { identifier, type Query, type Row, type Table, typeOf } from "../schema/schema.js";
import { identityOf } from "../values/type.js";
import { carry, type Entries, Groups, Members, NONE, type Placement, sameItems } from "./shared/groups.js";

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

interface Sources {
  readonly steps: readonly Step[];
  /** One for each step. */
  readonly scopes: readonly Scope[];
  readonly replica: Replica;
}

type WithIncluded = Entry<Row> & { readonly included: Row };

export function includes(table: Table, steps: readonly Step[]): Includes {
  return { steps, attacher: (scopes, replica) => attacher(table, undefined, { steps, scopes, replica }) };
}

/** The function that gives each of some entries its rows of the steps after `position`. */
function attacher(table: Table, position: number | undefined, sources: Sources): Attach {
  const links = sources.steps.flatMap((step, at) => {
    if (step.parent !== position) return [];
    const scope = sources.scopes[at] as Scope;
    const rows = borrower(step, scope, sources.replica);
    const attach = attacher(step.query.table, at, sources);
    const keyOf = linkKey(table, step, 0);
    const parents = new Members((entry) => [[keyOf(entry.value), entry]]);
    return [
      { ...step, keyOf, parents, groups: grouper(step, scope), rows: (entries: Entries) => attach(rows(entries)) },
    ];
  });
  const made = new WeakMap<Entry<Row>, WithIncluded>();
  let last = { entries: NONE, list: NONE };

  function withIncluded(entry: Entry<Row>): Entry<Row> {
    const found = links.map(({ name, many, query, keyOf, groups }) => {
      const group = groups.byKey.get(keyOf(entry.value)) ?? NONE;
      // A window needs the spare rows too, and cuts them off itself.
      return [name, many || query.limit !== undefined ? group : (group[0] ?? null)] as const;
    });
    const before = made.get(entry);
    if (before && found.every(([name, rows]) => before.included[name] === rows)) return before;
    const after = { ...entry, included: Object.fromEntries(found) };
    made.set(entry, after);
    return after;
  }

  return (entries: Entries): Entries => {
    if (!links.length) return entries;
    const due = links.flatMap(({ parents, groups, rows }) => {
      parents.update(entries);
      return groups.update(rows(entries)).flatMap((key) => parents.of(key));
    });
    if (entries === last.entries && !due.length) return last.list;
    const list = carry(last.entries, entries, last.list, { make: withIncluded });
    for (const { entry, at } of due) list[at] = withIncluded(entry);
    last = { entries, list: sameItems(list, last.list) ? last.list : list };
    return last.list;
  };
}

/**
 * The function that gives a step's entries. The server has not sent a row that only a prediction points to, so that
 * is borrowed from any other query that holds it.
 */
function borrower({ on, many, query }: Step, scope: Scope, replica: Replica): Attach {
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
    for (const other of scope.entry(id) ? [] : replica.scopesOf(table)) {
      const entry = other.entry(id);
      if (entry && !(entry.state === "pending" && entry.filtered_out) && scope.selects(entry.value)) return [entry];
    }
    return NONE;
  }

  return (parents) => {
    if (parents !== wanted.parents) {
      wanted = { parents, ids: [...new Set(parents.filter(({ state }) => state !== "confirmed").map(idOfTarget))] };
    }
    const [own, borrowed] = [scope.list(), wanted.ids.flatMap(borrow)];
    const inputs = [own, ...borrowed];
    if (!sameItems(inputs, last.inputs)) last = { inputs, list: borrowed.length ? own.concat(borrowed) : own };
    return last.list;
  };
}

/** Groups a step's entries by the key that links them. */
function grouper(step: Step, scope: Scope): Groups<string | undefined> {
  const keyOf = linkKey(step.query.table, step, 1);
  const idOf = identifier(step.query.table);
  const leaving = new WeakMap<Entry<Row>, Entry<Row>>();

  return new Groups((entry) => {
    const key = keyOf(entry.value);
    const places: Placement<string | undefined>[] = [[key, entry]];
    // Nothing vanishes on a guess, so a row that a request moves also stays with the parent that it has.
    const confirmed = (entry.state === "pending" || entry.state === "failed") && scope.confirmed(idOf(entry.value));
    if (confirmed && keyOf(confirmed) !== key) {
      if (entry.state === "pending" && !leaving.has(entry)) leaving.set(entry, { ...entry, filtered_out: true });
      places.push([keyOf(confirmed), leaving.get(entry) ?? entry]);
    }
    return places.filter(([key]) => key !== undefined);
  });
}

/** What a row of `table` is linked by, on one side of a step. The sides may differ in width, and a null links nothing. */
export function linkKey(table: Table, { on }: Step, side: 0 | 1): (row: Row) => string | undefined {
  const columns = on.map((pair) => pair[side]);
  return (row) => {
    if (columns.some((column) => row[column] == null)) return undefined;
    const parts = columns.map((column) => String(identityOf(typeOf(table, column), row[column])));
    return parts.length === 1 ? parts[0] : JSON.stringify(parts);
  };
}
