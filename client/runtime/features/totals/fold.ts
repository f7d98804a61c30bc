// What a group's totals become when rows enter and leave it.

import { type Inputs, type Row, type Selection, type Table, typeOf } from "../../schema/schema.js";
import { average, decimal } from "../../values/numeric.js";
import type { Type } from "../../values/type.js";

export interface Total {
  readonly name: string;
  readonly fold: "count" | "sum" | "avg" | "min" | "max";
  /** A count with none is of whole rows. */
  readonly column?: string;
  readonly filter?: Selection["where"];
  /** The totals that count and add the same values. Each comes earlier in the list. */
  readonly count?: string;
  readonly sum?: string;
  /** What it is over no values, if not null. */
  readonly empty?: unknown;
  /** The digits that an average is rounded to. */
  readonly scale?: number;
}

export interface Movement {
  readonly entering: Row[];
  readonly leaving: Row[];
}

const MAX_PRECISION = 1000;

/** `table` has the types of the totals. One that the client cannot work out stays as it is. */
export function refold(
  table: Table,
  totals: readonly Total[],
  before: Row,
  movement: Movement,
  inputs: Inputs,
  onUnknown?: () => void,
): Row {
  let after = before;
  for (const total of totals) {
    const { name, column, filter } = total;
    const valuesOf = (rows: readonly Row[]) =>
      rows
        .filter((row) => !filter || filter(row, inputs) === true)
        .map((row) => (column === undefined ? row : row[column]))
        .filter((value) => value != null);
    const [entering, leaving] = [valuesOf(movement.entering), valuesOf(movement.leaving)];
    if (!entering.length && !leaving.length) continue;
    try {
      after = { ...after, [name]: next(total, typeOf(table, name), before, after, entering, leaving) };
    } catch {
      // It overflows, or is over values that are not finite.
      onUnknown?.();
    }
  }
  return after;
}

/** The totals of a group with no rows. */
export function zeros(table: Table, totals: readonly Total[]): Row {
  const zero = ({ name, fold, empty = null }: Total) => (fold === "count" ? typeOf(table, name).parse(0) : empty);
  return Object.fromEntries(totals.map((total) => [total.name, zero(total)]));
}

function next(total: Total, type: Type, before: Row, after: Row, entering: unknown[], leaving: unknown[]): unknown {
  const { name, fold, count, sum, empty = null, scale } = total;
  const value = before[name];
  if (fold === "count") return type.add?.(value, entering.length - leaving.length, 1) ?? value;
  if (count !== undefined && Number(after[count]) === 0) return empty;
  const wasEmpty = value === null || (count !== undefined && Number(before[count]) === 0);
  if (fold === "sum") {
    const add = (sign: 1 | -1) => (all: unknown, amount: unknown) => type.add?.(all, amount, sign);
    return leaving.reduce(add(-1), entering.reduce(add(1), wasEmpty ? type.parse(0) : value)) ?? value;
  }
  if (fold === "avg") {
    const [dividend, divisor] = [after[sum as string], BigInt(after[count as string] as bigint)];
    if (typeof dividend === "number") return dividend / Number(divisor);
    const exact = average(String(dividend), divisor);
    return scale === undefined ? exact : decimal(MAX_PRECISION, scale).parse(exact);
  }
  const compare = (a: unknown, b: unknown) => (fold === "min" ? 1 : -1) * type.compare(a, b);
  const [best] = entering.sort(compare);
  const isAlone = count !== undefined && Number(after[count]) === entering.length;
  // If the extreme leaves and others stay, only the server knows the next.
  return best !== undefined && (wasEmpty || isAlone || compare(best, value) < 0) ? best : value;
}
