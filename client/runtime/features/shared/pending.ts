// What the unsettled writes do to a table's rows, whether or not a query selects them.

import { ASSUMED, apply, type Effect, type Intent } from "../../replica/prediction.js";
import { confirmedRow, type TableState } from "../../replica/replica.js";
import type { Scope } from "../../replica/scope.js";
import type { Change, Op, Row, RowId } from "../../schema/schema.js";

/** A row before and after the writes. Each is null if there is no such row, and undefined if the client cannot know. */
export interface PendingRow {
  readonly id: RowId;
  readonly before: Row | null | undefined;
  readonly after: Row | null | undefined;
  /** It has at least the columns of the key. */
  readonly key: Row;
  /** A request if one of the writes is. */
  readonly intent: Intent;
}

/** `partial` are scopes whose rows will do for those that no query holds whole. */
export function pendingRows(state: TableState, partial: readonly Scope[] = []): PendingRow[] {
  return [...state.effects].flatMap(([id, all]) => {
    const effects = all.filter(({ intent }) => !intent.failure);
    const [first] = effects;
    if (!first) return [];
    const { verb, table, key, set, conflict } = first.op;
    const whole = confirmedRow(state, id);
    const held = whole ?? partial.map((scope) => scope.confirmed(id)).find(Boolean);
    const before = held ?? (verb !== "insert" ? undefined : conflict === ASSUMED ? set : null);
    let after = before;
    for (const { op } of effects) {
      if (after === undefined && op.verb === "update") continue;
      after = apply(whole ? op : lenient(op), after ?? undefined) ?? null;
    }
    const { intent } = effects.find(isRequest) ?? first;
    const keyRow = key ? Object.fromEntries(table.key.map((column, at) => [column, key[at]])) : (set as Row);
    return { id, before, after, key: keyRow, intent };
  });
}

export function isRequest({ intent }: Pick<Effect, "intent">): boolean {
  return intent.kind === "request";
}

/** An op for a row that lacks columns. Its guards read those from `whole`, or else are predicted to hold. */
export function lenient(op: Op, whole?: Row): Op {
  const relaxed = <T extends Change>(change: T): T => {
    const { guard } = change;
    if (!guard) return change;
    function holds(row: Row) {
      let isLacking = false;
      const read = (known: Row, column: string) => {
        isLacking ||= !(column in known);
        return known[column];
      };
      const truth = guard?.(new Proxy({ ...whole, ...row }, { get: read }));
      return truth ?? isLacking;
    }
    return { ...change, guard: holds };
  };
  return relaxed(op.conflict ? { ...op, conflict: relaxed(op.conflict) } : op);
}
