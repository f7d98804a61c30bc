// Updates of a table's `writable` columns.

import { InvalidArgument } from "../api/states.js";
import type { TablePatch } from "../core/internals.js";
import { bindValues, toCall } from "../schema/call.js";
import { type Check, type Inputs, type Params, type Patch, type Row, type Table, typeOf } from "../schema/schema.js";

type Kind = "accepted" | "request";

export interface Field {
  readonly set: Kind;
  readonly inc?: Kind;
  readonly nullable?: true;
  readonly contract: string;
  /** They read the value that is set as the argument `value`. */
  readonly checks: readonly Check[];
}

type Parts<T> = Readonly<Record<"key" | "set" | "inc", T>>;

/** The patch of `table` that is posted as `name`. */
export function patch(name: string, table: Table, fields: Readonly<Record<string, Field>>): TablePatch {
  const checks = Object.entries(fields).flatMap(([column, field]) =>
    field.checks.map(({ constraint, holds }) => ({
      constraint,
      holds(inputs: Inputs) {
        const { set } = inputs.args as Parts<Row>;
        return !Object.hasOwn(set, column) || holds({ ...inputs, args: { value: set[column] } });
      },
    })),
  );
  const ops: Patch["ops"] = ({ args }) => {
    const { key, set, inc } = args as Parts<Row>;
    return [{ verb: "update", table, key: table.key.map((column) => key[column]), set, add: inc }];
  };

  const contract: Patch["contract"] = (args) => {
    const { set, inc } = args as Parts<Row>;
    const columns = [...Object.keys(set), ...Object.keys(inc)].sort();
    return columns.map((column) => fields[column]?.contract).join();
  };

  function params(columns: readonly string[], admitsNull = false): Params {
    const param = (column: string) => ({
      type: typeOf(table, column),
      default: admitsNull && fields[column]?.nullable ? null : undefined,
    });
    return Object.fromEntries(columns.map((column) => [column, param(column)]));
  }

  function verbOf(column: string, change: unknown): "set" | "inc" {
    if (!Object.hasOwn(fields, column)) throw new InvalidArgument(`${name}: column "${column}" is not writable`);
    const { set, inc } = Object(change) as Partial<Parts<unknown>>;
    // Some objects, such as a Uint8Array, have a method of that name.
    if (set !== undefined && Object.hasOwn(change as object, "set")) return "set";
    if (inc !== undefined && fields[column]?.inc) return "inc";
    throw new InvalidArgument(`${name}: column "${column}" takes set(…)${fields[column]?.inc ? " or inc(…)" : ""}`);
  }

  const open: TablePatch["open"] = (core) => ({
    update(givenKey, givenChanges) {
      const changes = Object.entries(givenChanges ?? {})
        .filter(([, change]) => change !== undefined)
        .map(([column, change]) => ({ column, verb: verbOf(column, change), change: change as Parts<unknown> }));
      if (!changes.length) throw new InvalidArgument(`${name}: expected a change to some column`);
      const bindAll = (wanted: "set" | "inc") => {
        const given = changes.filter(({ verb }) => verb === wanted);
        const values = Object.fromEntries(given.map(({ column, change }) => [column, change[wanted]]));
        return bindValues(name, params(Object.keys(values), wanted === "set"), values);
      };
      const keyed = table.key.length > 1 ? givenKey : { [table.key[0] as string]: givenKey };
      const [key, set, inc] = [bindValues(name, params(table.key), keyed), bindAll("set"), bindAll("inc")];
      const call = toCall(
        name,
        { key: key[0], set: set[0], inc: inc[0] },
        `{"key":${key[1]},"set":${set[1]},"inc":${inc[1]}}`,
      );
      const kind = changes.every(({ column, verb }) => fields[column]?.[verb] === "accepted") ? "accepted" : "request";
      core.write(call, { kind, contract: contract(call.args), params: {}, checks, ops });
    },
  });
  return { name, contract, checks, ops, open };
}
