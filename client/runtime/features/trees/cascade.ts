// Predicts how the rows under a row follow it into the trash and out of it.

import type { Core } from "../../core/internals.js";
import { apply } from "../../replica/prediction.js";
import { scopesOf } from "../../replica/replica.js";
import { type BoundOp, identifier, type Row, type RowId, type Table, type UndoStep } from "../../schema/schema.js";
import { identical } from "../../values/type.js";
import { groupBy } from "../shared/coverage.js";
import { expected } from "../shared/held.js";
import { labelOf } from "../shared/labels.js";
import { pendingRows } from "../shared/pending.js";

/**
 * A step for each held row that Postgres will give the same mark as a row of `ops`: those under it that have its old
 * mark. Each stands only while its row stays where it is, since Postgres takes the subtree as it is by then.
 */
export function cascade(core: Core, table: Table, parent: string, trash: string, ops: readonly BoundOp[]): UndoStep[] {
  const marking = ops.filter((op) => Object.hasOwn((op.verb === "insert" ? op.conflict : op)?.set ?? {}, trash));
  if (!marking.length) return [];
  const [label, key, idOf] = [labelOf(core.schema, table), table.key[0] as string, identifier(table)];
  const rows = heldRows(core, table);
  const oldMarks = new Map(marking.map(({ id }) => [id, rows.get(id)?.[trash]]));
  for (const op of ops) rows.set(op.id, apply(op, rows.get(op.id)));
  const children = groupBy(
    [...rows.values()].flatMap<Row>((row) => row ?? []),
    parent,
  );
  const steps: UndoStep[] = [];
  for (const [id, old] of oldMarks) {
    const root = rows.get(id);
    if (!root || old === undefined || identical(old, root[trash])) continue;
    // A set's iterator reaches what is added meanwhile, and predictions may make a cycle.
    const branch = new Set([root]);
    for (const above of branch) {
      for (const row of children.get(`${above[key]}`) ?? []) {
        if (oldMarks.has(idOf(row)) || branch.has(row) || !identical(row[trash], old)) continue;
        branch.add(row);
        const expect = { [parent]: row[parent], [trash]: old };
        steps.push({ table: label, verb: "update", key: [row[key]], set: { [trash]: root[trash] }, expect });
      }
    }
  }
  return steps;
}

/** Also those that pending writes have taken out of every query. */
function heldRows({ cache: { replica } }: Core, table: Table): Map<RowId, Row | undefined> {
  const idOf = identifier(table);
  const entries = scopesOf(replica, table).flatMap((scope) => scope.list());
  const rows = new Map(entries.map((entry) => [idOf(entry.value), expected(entry)]));
  for (const { id, after } of pendingRows(replica.state(table))) rows.set(id, after ?? undefined);
  return rows;
}
