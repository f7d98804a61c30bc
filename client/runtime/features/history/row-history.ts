// The history of a table's rows.

import { CallFailed } from "../../api/states.js";
import type { Core } from "../../core/internals.js";
import type { Cell } from "../../protocol/messages.js";
import { bindValues } from "../../schema/call.js";
import { type Outcome, type Row, type Table, typeOf } from "../../schema/schema.js";
import { timestamptz } from "../../values/datetime.js";
import { post } from "../server-calls.js";
import type { ChangePage, Past, PastRow, RowHistory } from "./api.js";

const NAME = "ship:history";

type Fields<T> = Readonly<Record<string, T>>;

export function past(core: Core, table: Table, name: { schema: string; name: string }): RowHistory<Row, unknown> {
  const keyParams = Object.fromEntries(table.key.map((column) => [column, { type: typeOf(table, column) }]));

  async function ask<Answer>(key: unknown, request: Row): Promise<Answer> {
    core.assertSignedIn();
    const [, json] = bindValues(NAME, keyParams, table.key.length > 1 ? key : { [table.key[0] as string]: key });
    const args = `{"key":${json},${JSON.stringify({ ...request, table: name }).slice(1)}`;
    const outcome = await new Promise<Outcome>((waiter) => post(core, `{"name":"${NAME}","args":${args}}`, waiter));
    if ("code" in outcome) throw new CallFailed(outcome);
    return outcome[0]?.[0] as Answer;
  }

  /** In the table's order, and without the columns that this client is too old to know. */
  function known<T>(fields: Fields<T | undefined>, read: (field: T, column: string) => T): Fields<T> {
    const columns = Object.keys(table.columns).filter((column) => Object.hasOwn(fields, column));
    return Object.fromEntries(columns.map((column) => [column, read(fields[column] as T, column)]));
  }

  function typed(cell: Past<unknown>, column: string): Past<unknown> {
    const { read } = typeOf(table, column);
    return cell.state === "value" && cell.value !== null && read ? { ...cell, value: read(cell.value as Cell) } : cell;
  }

  function sides(both: Fields<Past<unknown>>, column: string) {
    return Object.fromEntries(Object.entries(both).map(([side, cell]) => [side, typed(cell, column)]));
  }

  return {
    async changes(key, { field, limit, before } = {}) {
      const { changes, next } = await ask<ChangePage<Row>>(key, { field, limit, before });
      return { changes: changes.map((change) => ({ ...change, fields: known(change.fields, sides) })), next };
    },
    async asOf(key, at) {
      const [time] = bindValues(NAME, { at: { type: timestamptz } }, { at });
      const row = await ask<PastRow<Row> | null>(key, time);
      return row && known(row, typed);
    },
  };
}
