// Tells at the call what Postgres will say of a write to a tree, as far as the held rows show.

import { InvalidArgument } from "../../api/states.js";
import type { AdvisedTable, Core } from "../../core/internals.js";
import { idOfKey } from "../../schema/call.js";
import type { BoundOp, Mutation, Row, RowId, Table } from "../../schema/schema.js";
import { finder } from "../shared/held.js";
import { cascade } from "./cascade.js";

/** The columns that `ship.tree` names. */
export interface Hierarchy {
  readonly parent: string;
  readonly sort?: string;
  readonly scope?: string;
  /** The table's `soft_delete` column. */
  readonly trash?: string;
}

const TROUBLES = { cycle: "a cycle", scope: "a parent in another scope", trashed: "a parent in the trash" };

/** A request that is accepted if no row that it inserts into this tree has a parent from outside the call. */
type Rooted = Mutation & { readonly rooted?: Table };

type Change = Pick<BoundOp, "verb" | "id" | "set" | "conflict" | "guard">;

/** `table` with the advice of its tree. */
export function tree(table: Table, hierarchy: Hierarchy): Table {
  const advised: AdvisedTable = {
    ...table,
    advise(core, write, all, mutation) {
      const ops = all.filter((op) => op.table === advised);
      const flaw = flawOf(core, advised, hierarchy, ops);
      if (flaw) throw new InvalidArgument(`${write.name}: the tree would have ${TROUBLES[flaw]}`, flaw);
      if ((mutation as Rooted).rooted === advised && isRooted(advised, hierarchy, ops)) write.kind = "accepted";
      const { parent, trash } = hierarchy;
      // An undo trashes only what its write restored, and those rows are among its ops.
      const steps = trash === undefined || write.name === "ship:undo" ? [] : cascade(core, advised, parent, trash, ops);
      if (!steps.length) return;
      write.steps = [...(write.steps ?? []), ...steps];
      for (const op of core.schema.opsOf?.(steps) ?? []) all.push(op);
    },
  };
  return advised;
}

/** The function that tells which row is a row's parent. */
export function parentOf(table: Table, { parent }: Hierarchy): (row: Row) => RowId {
  const idOf = (key: unknown) => (typeof key === "string" ? key : idOfKey(table, [key]));
  return (row) => (row[parent] == null ? undefined : idOf(row[parent]));
}

export function flawOf(
  core: Core,
  table: Table,
  tree: Hierarchy,
  ops: readonly Change[],
): keyof typeof TROUBLES | undefined {
  const { parent, scope, trash } = tree;
  const [held, parentId] = [finder(core, table), parentOf(table, tree)];
  const written = new Map<RowId, Row | undefined>();
  const find = (id: RowId) => (written.has(id) ? written.get(id) : held(id));
  const moved = new Set<RowId>();
  for (const op of ops) {
    const row = find(op.id);
    const { set = {}, guard } = (row && op.conflict) || op;
    if (guard && (!row || guard(row) !== true)) continue;
    written.set(op.id, op.verb === "delete" ? undefined : { ...row, ...set });
    if (Object.hasOwn(set, parent) || (scope !== undefined && Object.hasOwn(set, scope))) moved.add(op.id);
  }
  /** For each row that a walk has passed, where that walk began. */
  const passed = new Map<RowId, RowId>();
  for (const start of moved) {
    const row = find(start);
    const scopes = row && scope !== undefined ? [row[scope], find(parentId(row))?.[scope]] : [];
    if (!scopes.includes(undefined) && scopes[0] !== scopes[1]) return "scope";
    const isTrashed = (id: RowId) => trash !== undefined && find(id)?.[trash] != null;
    const above = parentId(row ?? {});
    const hasMoved = above !== parentId(held(start) ?? {});
    if (hasMoved && isTrashed(above) && !isTrashed(start) && !written.has(above)) return "trashed";
    const path: RowId[] = [];
    let id = start;
    for (; id !== undefined && !passed.has(id); id = parentId(find(id) ?? {})) {
      passed.set(id, start);
      path.push(id);
    }
    // A cycle that this write has no part in comes from an earlier guess, and will pass.
    if (path.includes(id) && path.slice(path.indexOf(id)).some((member) => moved.has(member))) return "cycle";
  }
  return undefined;
}

/** Whether each inserted row is a root, or under one that the call has inserted before it. */
function isRooted(table: Table, tree: Hierarchy, ops: readonly Change[]): boolean {
  const parentId = parentOf(table, tree);
  const inserted = new Set<RowId>();
  return ops.every(({ verb, id, set = {}, conflict }) => {
    const hasScope = tree.scope === undefined || set[tree.scope] !== undefined;
    const isPlaced = set[tree.parent] === null || (hasScope && inserted.has(parentId(set)));
    return verb === "insert" && !conflict && isPlaced && inserted.add(id);
  });
}
