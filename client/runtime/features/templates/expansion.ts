// Copies a row with everything under it from the rows that a client holds, as `ship.fork` would.

import type { Core } from "../../core/internals.js";
import { identifier, type Row, type Table } from "../../schema/schema.js";
import { completeRows, groupBy, type Rows } from "../shared/coverage.js";
import { finder } from "../shared/held.js";
import { newUuid } from "../shared/new-uuid.js";
import type { Hierarchy } from "../trees/advice.js";

/** The rows that are copied from one table. The source's comes first. */
export interface Step {
  readonly table: Table;
  readonly tree?: Hierarchy;
  readonly trash?: string;
  /** For each column that the mutation takes, its array parameter. */
  readonly params: Readonly<Record<string, string>>;
  /** The columns that get a new uuid, and those that get null. */
  readonly fresh: readonly string[];
  readonly cleared: readonly string[];
  readonly links: readonly Link[];
}

/** A foreign key to the same step or an earlier one. */
interface Link {
  readonly step: number;
  /** Each column here, with the one there. */
  readonly on: readonly [Pair, ...Pair[]];
  /** A row is copied because its target is. */
  readonly under?: true;
  /** It is the parent column of a tree. */
  readonly parent?: true;
  /** Its target is under the source too, as a value's property is. So one that no query holds is in the trash. */
  readonly inner?: true;
}

type Pair = readonly [own: string, its: string];
type Copy = { readonly from: Row; readonly to: Record<string, unknown> };

/** The arguments that insert the copies, or undefined if the held rows do not tell what those are. */
export function expand(core: Core, steps: readonly Step[], key: unknown, given: Row): Row | undefined {
  const made: Copy[][] = [];
  const args: [string, unknown[]][] = [];
  for (const step of steps) {
    let rows = gather(core, step, made, key);
    if (!rows) return undefined;
    for (const link of step.links.filter(({ inner }) => inner)) {
      const targetOf = targets(core, steps, made, link);
      rows = rows.filter((row) => linkKey(row, link, 0) === undefined || targetOf(row));
    }
    const copies = rows.map((from) => ({ from, to: renewed(core, step, from) }));
    if (made.push(copies) === 1) place(step, copies, given);
    if (!step.links.every((link) => remap(core, steps, made, link, given))) return undefined;
    for (const [column, param] of Object.entries(step.params)) args.push([param, copies.map(({ to }) => to[column])]);
  }
  // A prediction lacks what only the server can fill.
  return args.some(([, values]) => values.includes(undefined)) ? undefined : Object.fromEntries(args);
}

function gather(core: Core, step: Step, made: readonly Copy[][], key: unknown): Row[] | undefined {
  const { table, tree, trash } = step;
  const [idOf, complete] = [identifier(table), completeRows(core, table, trash)];
  const found = new Map<unknown, Row>();
  const add = (row: Row | undefined) => row && (!trash || row[trash] == null) && found.set(idOf(row), row);
  if (!made.length && !add(finder(core, table)(key))) return undefined;
  for (const link of step.links.filter(({ under }) => under)) {
    const children = childrenBy(link, complete, link.parent && tree?.scope);
    // A map's iterator reaches the rows that are added meanwhile, and so a link to this step goes to any depth.
    for (const parent of made[link.step]?.map(({ from }) => from) ?? found.values()) {
      const rows = children(parent);
      if (!rows) return undefined;
      for (const row of rows) add(row);
    }
  }
  return tree ? parentsFirst([...found.values()], table, tree) : [...found.values()];
}

/** A query that holds a whole scope of a tree holds the children of each row in it. */
function childrenBy(
  link: Link,
  complete: Rows,
  scope: string | undefined,
): (parent: Row) => readonly Row[] | undefined {
  const [[own, its]] = link.on;
  const scopes = new Map<unknown, Map<string, Row[]>>();
  return (parent) => {
    const whole = scope !== undefined && parent[scope] != null && complete(scope, parent[scope]);
    if (whole && !scopes.has(whole)) scopes.set(whole, groupBy(whole, own));
    const rows = whole ? (scopes.get(whole)?.get(`${parent[its]}`) ?? []) : complete(own, parent[its]);
    return rows?.filter((row) => linkKey(row, link, 0) === linkKey(parent, link, 1));
  };
}

/** Undefined if predictions make a cycle, whose rows no root leads to. */
function parentsFirst(rows: readonly Row[], table: Table, { parent }: Hierarchy): Row[] | undefined {
  const keyOf = (row: Row) => `${row[table.key[0] as string]}`;
  const [keys, children] = [new Set(rows.map(keyOf)), groupBy(rows, parent)];
  const sorted = rows.filter((row) => row[parent] == null || !keys.has(`${row[parent]}`));
  for (const row of sorted) for (const child of children.get(keyOf(row)) ?? []) sorted.push(child);
  return sorted.length === rows.length ? sorted : undefined;
}

function renewed({ host }: Core, { fresh, cleared }: Step, row: Row): Record<string, unknown> {
  const cells = [...fresh.map((column) => [column, newUuid(host)]), ...cleared.map((column) => [column, null])];
  return { ...row, ...Object.fromEntries(cells) };
}

/** Gives the first copy its values. A part of a tree that goes to another scope goes whole, and leaves its parent. */
function place({ tree }: Step, copies: readonly Copy[], given: Row): void {
  const { from, to } = copies[0] as Copy;
  Object.assign(to, given);
  if (tree?.scope === undefined) return;
  if (to[tree.scope] !== from[tree.scope] && !Object.hasOwn(given, tree.parent)) to[tree.parent] = null;
  for (const copy of copies) copy.to[tree.scope] = to[tree.scope];
}

/** Points the last step's copies at other copies. Fails for a target that may be in the trash under the source. */
function remap(core: Core, steps: readonly Step[], made: readonly Copy[][], link: Link, given: Row): boolean {
  const targetOf = targets(core, steps, made, link);
  const isSet = link.under || link.on.some(([own]) => Object.hasOwn(given, own));
  return (made.at(-1) as Copy[]).every(({ from, to }, at) => {
    if (linkKey(from, link, 0) === undefined || (isSet && made.length === 1 && at === 0)) return true;
    const target = targetOf(from);
    const copy = target === "outside" ? undefined : target;
    if (copy || link.parent) for (const [own, its] of link.on) to[own] = copy ? copy[its] : null;
    return target !== undefined || link.parent;
  });
}

/** The function that gives the copy of a row's target. It tells of a live target that is held and not copied. */
function targets(core: Core, steps: readonly Step[], made: readonly Copy[][], link: Link) {
  const { table, trash } = steps[link.step] as Step;
  const copies = new Map(made[link.step]?.map(({ from, to }) => [linkKey(from, link, 1), to]));
  const held = finder(core, table);
  return (row: Row): Row | "outside" | undefined => {
    const copy = copies.get(linkKey(row, link, 0));
    if (copy) return copy;
    const target = held(identifier(table)(Object.fromEntries(link.on.map(([own, its]) => [its, row[own]]))));
    return target && (!trash || target[trash] == null) ? "outside" : undefined;
  };
}

/** What a row is linked by, on one side of a link. A null links nothing. */
function linkKey(row: Row, { on }: Link, side: 0 | 1): string | undefined {
  const parts = on.map((pair) => row[pair[side]]);
  return parts.some((part) => part == null) ? undefined : JSON.stringify(parts.map(String));
}
