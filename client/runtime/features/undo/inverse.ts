// Predicts what Postgres will derive from its log for an undo or a redo.

import type { Core } from "../../core/internals.js";
import { ASSUMED, apply } from "../../replica/prediction.js";
import { confirmedRow, scopesOf } from "../../replica/replica.js";
import type { Scope } from "../../replica/scope.js";
import { plan } from "../../schema/call.js";
import {
  type BoundOp,
  labelOf,
  type Op,
  type Planned,
  type Row,
  type RowId,
  type Schema,
  type Table,
  type UndoStep,
} from "../../schema/schema.js";
import { identical } from "../../values/type.js";

/** Follows ops over the rows as they are now predicted, and over what earlier ops made of those. */
export class Tracer {
  readonly #schema: Schema;
  readonly #core: Core;
  readonly #rows = new Map<Table, Map<RowId, Row | undefined>>();

  constructor(schema: Schema, core: Core) {
    this.#schema = schema;
    this.#core = core;
  }

  /** The steps that do what `ops` will, and those that take that back. `now` is a guess that Postgres will replace. */
  trace(ops: readonly BoundOp[], now?: string): [forward: UndoStep[], backward: UndoStep[]] {
    const [forward, backward]: [UndoStep[], UndoStep[]] = [[], []];
    for (const op of ops) {
      const rows = this.#rows.get(op.table) ?? new Map<RowId, Row | undefined>();
      const before = rows.has(op.id) ? rows.get(op.id) : predicted(this.#core, op.table, op.id);
      const after = apply(op, before);
      this.#rows.set(op.table, rows.set(op.id, after));
      if (after === before || op.conflict === ASSUMED) continue;
      const table = labelOf(this.#schema, op.table);
      const key = op.table.key.map((column) => (after ?? (before as Row))[column]);
      const isSure = ([column, value]: [string, unknown]) => value !== now && !op.table.unpredictable?.includes(column);
      const sure = (values: Row) => Object.fromEntries(Object.entries(values).filter(isSure));
      const [insert, remove] = [{ table, verb: "insert" } as const, { table, verb: "delete", key } as const];
      if (!before || !after) {
        forward.push(after ? { ...insert, set: after } : remove);
        backward.push(after ? { ...remove, expect: sure(after) } : { ...insert, set: before });
        continue;
      }
      const { set = {}, add, subtract } = op.conflict ?? op;
      // A window may have no place for a row that it selects.
      const keeps = (scope: Scope) => scope.query.limit === undefined && scope.selects(after);
      const isHeld = scopesOf(this.#core.cache.replica, op.table).some(keeps);
      const update = { table, verb: "update", key, assume: isHeld ? undefined : after } as const;
      forward.push({ table, verb: "update", key, set, add, subtract });
      if (add || subtract) backward.push({ ...update, add: subtract, subtract: add });
      for (const column in set) {
        if (column in before) {
          backward.push({ ...update, set: { [column]: before[column] }, expect: sure({ [column]: set[column] }) });
        }
      }
    }
    return [forward, backward.reverse()];
  }
}

/** A row as the unsettled writes leave it, whether or not a query selects it. */
function predicted(core: Core, table: Table, id: RowId): Row | undefined {
  const { replica } = core.cache;
  const state = replica.state(table);
  replica.predict();
  return state.predictions.has(id) ? state.predictions.get(id)?.row : confirmedRow(state, id);
}

/** What an insert does to a row that is held after all. */
const NOTHING = {};

/** There are none for steps that were stored by code with other tables. */
export function opsOf({ tables }: Schema, steps: readonly UndoStep[]): BoundOp[] {
  const ops = steps.flatMap(({ table: label, expect = {}, assume, ...step }): Op[] => {
    const table = tables[label] as Table;
    const guard = (row: Row) => Object.keys(expect).every((column) => identical(row[column], expect[column]));
    const op = { ...step, table, guard, conflict: step.verb === "insert" ? NOTHING : undefined };
    return assume ? [{ verb: "insert", table, set: assume, conflict: ASSUMED }, op] : [op];
  });
  try {
    const bound = plan("undo", { checks: [], ops: () => ops }, { args: {}, user: null });
    return bound.map((op, at) => ({ ...op, conflict: ops[at]?.conflict }));
  } catch {
    return [];
  }
}

/** Whether the last of these writes that names a refused write undoes it. They then have nothing to predict of it. */
export function isUndone(ref: string, ...lists: (readonly Planned[])[]): boolean {
  const names = ({ name, args }: Planned) =>
    name.startsWith("ship:") && (args.writes as string[] | undefined)?.includes(ref);
  const turns = lists.flatMap((writes) => writes.filter(names));
  for (const op of turns.flatMap(({ ops }) => ops)) {
    if ((op as { ref?: string }).ref === ref) Object.assign(op, { guard: () => false });
  }
  return turns.at(-1)?.name === "ship:undo";
}
