// An app's values on their way to and from the server, with none of the client's own codecs.

import type { Row } from "../../schema/schema.js";
import { hex } from "../../values/text.js";

export function encode(value: unknown): string {
  return JSON.stringify(value, (_, part) => {
    if (part instanceof Uint8Array) return `\\x${hex(part)}`;
    if (Object.is(part, -0)) return "-0";
    return typeof part === "bigint" || (typeof part === "number" && !Number.isFinite(part)) ? String(part) : part;
  });
}

/** Takes the tags off the values that JSON has no form for. */
export function revive(row: Row): Row {
  const revived: Record<string, unknown> = row;
  for (const name in row) if (typeof row[name] === "object") revived[name] = reviveValue(row[name]);
  return row;
}

function reviveValue(value: unknown): unknown {
  if (typeof value !== "object" || !value) return value;
  if (Array.isArray(value)) return value.map(reviveValue);
  const { bigint, float, bytes = "" } = value as Readonly<Record<string, string | undefined>>;
  if (bigint ?? float) return bigint ? BigInt(bigint) : Number(float);
  return Uint8Array.from(bytes.slice(2).match(/../g) ?? [], (digits) => Number.parseInt(digits, 16));
}

/** A cell that a prediction lacks counts as null. */
export function isSame(a: unknown, b: unknown): boolean {
  if (Object.is(a ?? null, b ?? null)) return true;
  if (typeof a !== "object" || typeof b !== "object" || !a || !b) return false;
  const [left, right] = [a as ArrayLike<unknown>, b as ArrayLike<unknown>];
  return left.length === right.length && Array.from(left).every((item, at) => isSame(item, right[at]));
}

/** The same for rows that are equal in these columns. Integers of two widths count as equal. */
export function keyOf(row: Row, columns: readonly string[]): string {
  return columns.length === 1
    ? String(row[columns[0] as string])
    : JSON.stringify(columns.map((it) => String(row[it])));
}
