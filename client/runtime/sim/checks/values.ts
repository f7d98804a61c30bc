// The entries of totals, or of a list of columns, against those that the laws call for. They have no key.

import type { Query, Row } from "../../schema/schema.js";
import { encode, isSame } from "../context/values.js";
import { type Data, type Fault, isOrdered, isSettled, type Leeway, type Shown, spell } from "./comparison.js";

/** See `Due` in simulator/src/expectation/frame.rs. */
export interface Values {
  readonly rows: readonly Row[];
  readonly limit: number | null;
  readonly isScalar: boolean;
  /** A write in flight touches a table that the query reads. */
  readonly isWritten: boolean;
}

export function faultInValues(
  query: Query,
  data: Data,
  due: Values,
  { isGrowing, isPartial }: Leeway,
): Fault | undefined {
  const { rows, limit, isScalar, isWritten } = due;
  const entries = [data ?? []].flat() as readonly Shown[];
  const equals = ({ value }: Shown, row: Row | undefined) =>
    row !== undefined && Object.keys(row).every((field) => isEqual(isScalar ? value : value[field], row[field]));
  const first = rows.slice(0, Math.min(limit ?? Infinity, query.one ? 1 : Infinity));
  if (isWritten || isPartial) {
    const allowed = isWritten || !isOrdered(query) ? rows : first;
    let next = 0;
    for (const entry of entries.filter(isSettled)) {
      next = allowed.findIndex((row, at) => at >= next && equals(entry, row)) + 1;
      if (!next) return { words: `with ${spell(entry)}, which is not next among ${encode(allowed)}` };
    }
    return undefined;
  }
  const wrong = entries.find((entry, at) => !isSettled(entry) || !equals(entry, first[at]));
  if (wrong) return { words: `with ${spell(wrong)}, which is not in its place among ${encode(first)}` };
  return entries.length < first.length && !isGrowing
    ? { words: `without ${encode(first[entries.length])}` }
    : undefined;
}

/** Of equal numerics, such as 1.0 and 1.00, either can stand for a group or be its least. */
function isEqual(a: unknown, b: unknown): boolean {
  const trimmed = (value: unknown) =>
    typeof value === "string" ? value.replace(/^(-?\d+)(?:\.0*|(\.\d*?)0+)$/, "$1$2") : value;
  return isSame(trimmed(a), trimmed(b));
}
