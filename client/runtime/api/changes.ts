import type { IncBy, SetTo } from "./client.js";

/** In a patch, gives a column this value. */
export function set<const T>(value: T): SetTo<T> {
  return { set: value };
}

/** In a patch, adds to whatever the column holds when the write applies. */
export function inc<T extends number | bigint | string>(amount: T): IncBy<T> {
  return { inc: amount };
}
