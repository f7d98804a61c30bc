// Predicts how the rows under a row follow it into the trash and out of it.

import type { Core } from "../../core/internals.js";
import { apply } from "../../replica/prediction.js";
import { confirmedRow } from "../../replica/replica.js";
import {
  type BoundOp,
  identifier,
  labelOf,
  type Row,
  type RowId,
  type Table,
  type UndoStep,
} from "../../schema/schema.js";
import { identical } from "../../values/type.js";
import { withValue } from "../local/conditions.js";
import { findHeld } from "../local/lookup.js";
import { groupBy } from "../shared/coverage.js";
import { pendingRows } from "../shared/pending.js";

/**
 * A step for each held row that Postgres will give the same mark as a row of `ops`: those under it that have its old
 * mark. Each stands only while its row stays where it is, since Postgres takes the subtree as it is by then.
 */
export function cascade(core: Core, table: Table, parent: string, trash: string, ops: readonly BoundOp[]): UndoStep[] {
  const marking = ops.filter((op) => Object.hasOwn((op.verb === "insert" ? op.conflict : op)?.set ?? {}, trash));
  if (!marking.length) return [];
  const [label, key, idOf] = [labelOf(core.schema, table), table.key[0] as string, identifier(table)];
  const { replica } = core.cache;
  const state = replica.state(table);
  const written = new Map(pendingRows(state).map(({ id, after }) => [id, after ?? undefined]));
  const find = (id: RowId) => (written.has(id) ? written.get(id) : confirmedRow(state, id));
  const oldMarks = new Map(marking.map(({ id }) => [id, find(id)?.[trash]]));
  for (const op of ops) written.set(op.id, apply(op, find(op.id)));
  const writtenUnder = groupBy(
    [...written.values()].filter((row) => !!row),
    parent,
  );

  function childrenOf(row: Row): Row[] {
    const held = [...findHeld(replica, table, withValue(new Map(), table, parent, row[key]))];
    return held
      .flatMap<Row>(([id, { value }]) => (written.has(id) ? [] : value))
      .concat(writtenUnder.get(`${row[key]}`) ?? []);
  }

  const steps: UndoStep[] = [];
  for (const [id, old] of oldMarks) {
    const root = find(id);
    if (!root || old === undefined || identical(old, root[trash])) continue;
    // A set's iterator reaches what is added meanwhile, and predictions may make a cycle.
    const branch = new Set([root]);
    for (const above of branch) {
      for (const row of childrenOf(above)) {
        if (oldMarks.has(idOf(row)) || branch.has(row) || !identical(row[trash], old)) continue;
        branch.add(row);
        const expect = { [parent]: row[parent], [trash]: old };
        steps.push({ table: label, verb: "update", key: [row[key]], set: { [trash]: root[trash] }, expect });
      }
    }
  }
  return steps;
}
