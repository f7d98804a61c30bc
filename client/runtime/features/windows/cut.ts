// Which of the rows that a client holds are in a window.

import type { Entry } from "../../api/states.js";
import type { Scope } from "../../replica/scope.js";
import type { Item, Order } from "../../replica/sorted.js";
import type { Row } from "../../schema/schema.js";
import { slotOf } from "../shared/identity.js";
import type { Entries } from "../shared/lists.js";

/** All the rows of a scope, or those under one parent. */
export interface Group {
  readonly scope: Scope;
  readonly has: (row: Row) => boolean;
  /** The confirmed entries of those of its rows that are predicted. */
  readonly overlaid: Entries;
  /** With this many confirmed rows, the server may have more after them. */
  readonly full: number;
  /** The app is given one row, and not a list. */
  readonly isOne: boolean;
}

const leaving = new WeakMap<Entry<Row>, Entry<Row>>();

export function isPredicted({ state }: Entry<Row>): boolean {
  return state !== "confirmed" && state !== "corrected";
}

/** Whether the server may have more rows after `entries`, which are all that the group has. */
export function isFull(entries: Entries, { scope, overlaid, full }: Group): boolean {
  const predicted = scope.overlaid.size ? entries.filter(isPredicted).length : 0;
  return entries.length - predicted + overlaid.length >= full;
}

/**
 * The first `limit` rows as the writes will leave them. Beside those, and not counted, are the rows that only a request
 * takes out, and those that a refused write would have put in. In a result of one row, those never hide the real one.
 */
export function cut(entries: Entries, limit: number, group: Group): Entries {
  const { scope, has, overlaid, isOne } = group;
  const [predicted, settled]: [Entry<Row>[], Entry<Row>[]] = [[], []];
  if (scope.overlaid.size) for (const entry of entries) (isPredicted(entry) ? predicted : settled).push(entry);
  if (!predicted.length) return entries.length > limit ? entries.slice(0, limit) : entries;
  if (!limit) return [];
  const { compare } = scope.order;
  // Rows that the client has never seen may come between the last one that it has and any that is predicted after it.
  const edge = isFull(entries, group) ? [...settled.slice(-1), ...overlaid].sort(compare).at(-1) : undefined;
  const itemOf = (value: Row | undefined) => (value && has(value) ? { value } : undefined);

  function target(entry: Entry<Row>): Item | undefined {
    if (entry.state !== "failed") return entry.state === "pending" && entry.filtered_out ? undefined : entry;
    const prediction = slotOf(scope, entry.value)?.overlay?.prediction;
    return itemOf(prediction?.selected ? prediction.row : undefined);
  }

  function withoutRequests(entry: Entry<Row>): Item | undefined {
    if (entry.state !== "pending") return target(entry);
    return itemOf(slotOf(scope, entry.value)?.confirmed?.value ?? (entry.filtered_out ? entry.value : undefined));
  }

  const isIn = firstOf(
    settled,
    predicted.flatMap((it) => target(it) ?? []),
    limit,
    edge,
    compare,
  );
  const wasIn = firstOf(
    settled,
    predicted.flatMap((it) => withoutRequests(it) ?? []),
    limit,
    edge,
    compare,
  );
  // The predicted rows cannot push out this many of the first settled ones.
  const sure = Math.min(settled.length, limit - predicted.length);
  const list: Entry<Row>[] = [];
  let next = 0;
  for (const entry of entries) {
    const isSure = entry === settled[next] && next++ < sure;
    if (isSure || isIn(target(entry)) || (entry.state === "failed" && isIn(entry))) list.push(entry);
    else if (entry.state !== "failed" && wasIn(withoutRequests(entry))) list.push(filteredOut(entry));
  }
  const real = isOne ? list.filter((entry) => entry.state !== "failed" || isIn(target(entry))) : [];
  return real.length ? real : list;
}

/** The test for being among the first `limit` of `sorted` and `others` together, and not past `edge`. */
function firstOf(
  sorted: Entries,
  others: readonly Item[],
  limit: number,
  edge: Item | undefined,
  compare: Order["compare"],
) {
  const skipped = Math.max(0, limit - 1 - others.length);
  const last = [...sorted.slice(skipped, limit), ...others].sort(compare)[limit - 1 - skipped];
  const bound = last && !(edge && compare(edge, last) < 0) ? last : edge;
  return (item: Item | undefined) => !!item && (!bound || compare(item, bound) <= 0);
}

function filteredOut(entry: Entry<Row>): Entry<Row> {
  if (entry.state === "pending" && entry.filtered_out) return entry;
  const { from: _, ...rest } = entry as Entry<Row> & { from?: Row };
  const marked = leaving.get(entry) ?? { ...rest, state: "pending", filtered_out: true };
  leaving.set(entry, marked);
  return marked;
}
