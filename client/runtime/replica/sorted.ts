// Sorted lists of entries. A list that has been handed out is never changed.

import { type Query, type Row, typeOf } from "../schema/schema.js";

export interface Item {
  readonly value: Row;
}

/** One row's place in a list. */
export interface Place<T> {
  listed: T | undefined;
  /** Where `listed` was last seen. Checking a guess is much cheaper than searching. */
  at: number;
}

export interface Order {
  readonly compare: (a: Item, b: Item) => number;
  /** A number that never falls along the order. */
  readonly estimate?: (item: Item, depth: number) => number;
  readonly depths?: number;
}

/** A float holds 53 bits: 31 for an estimate, and these for an index. */
const INDEX_RANGE = 2 ** 22;
const ESTIMATE_RANGE = 2 ** 31 - 1;
/** Up to this many moves, the engine's own `splice` beats a pass over the list. */
const FEW = 4;
/** Up to this many rows are compared in full. */
const SHORT = 8;

export function orderOf({ table, order }: Pick<Query, "table" | "order">): Order {
  const terms = order.map(({ column, descending, nullsFirst }): Order => {
    const { compare, estimate, depths } = typeOf(table, column);
    const [direction, nulls] = [descending ? -1 : 1, nullsFirst ? -1 : 1];
    return {
      compare(left, right) {
        const a = left.value[column];
        const b = right.value[column];
        if (a === b) return 0;
        return a == null || b == null ? nulls * (Number(a == null) - Number(b == null)) : direction * compare(a, b);
      },
      estimate:
        estimate &&
        (({ value }, depth) => (value[column] == null ? nulls / 0 : direction * estimate(value[column], depth))),
      depths,
    };
  });
  if (!terms.length) return { compare: () => 0 };
  return terms.reduceRight((rest, term) => ({ ...term, compare: (a, b) => term.compare(a, b) || rest.compare(a, b) }));
}

/** Lists every place. Rows are sorted as plain numbers, and compared in full only where those tie. */
export function sort<T extends Item>(all: readonly Place<T>[], { compare, estimate, depths = 1 }: Order): readonly T[] {
  const list: T[] = [];
  const append = (place: Place<T>) => {
    place.at = list.push(place.listed as T) - 1;
  };
  function arrange(places: Place<T>[], depth: number): void {
    const isWorthIt = estimate && depth < depths && places.length > SHORT && places.length <= INDEX_RANGE;
    const keys = isWorthIt && sortedKeys(places, (item) => estimate(item, depth));
    if (!keys) {
      places.sort((a, b) => compare(a.listed as T, b.listed as T)).forEach(append);
      return;
    }
    const level = (at: number) => Math.floor((keys[at] as number) / INDEX_RANGE);
    const placeAt = (at: number) => places[(keys[at] as number) - level(at) * INDEX_RANGE] as Place<T>;
    for (let at = 0; at < keys.length; at++) {
      const first = at;
      while (at + 1 < keys.length && level(at + 1) === level(at)) at++;
      if (at === first) append(placeAt(at));
      else {
        const tied: Place<T>[] = [];
        for (let each = first; each <= at; each++) tied.push(placeAt(each));
        arrange(tied, depth + 1);
      }
    }
  }
  // Rows are often stored in the order in which they are shown. Any other order fails this within a few rows.
  if (all.every(({ listed }, at) => !at || compare(all[at - 1]?.listed as T, listed as T) < 0)) all.forEach(append);
  else arrange([...all], 0);
  return list;
}

/** For each place, its estimate scaled to a whole number, above its index. There are none if all are zero. */
function sortedKeys(places: readonly Place<Item>[], estimate: (item: Item) => number): Float64Array | undefined {
  const keys = new Float64Array(places.length);
  let low = Number.MAX_VALUE;
  let high = -Number.MAX_VALUE;
  for (let at = 0; at < keys.length; at++) {
    const key = estimate(places[at]?.listed as Item);
    keys[at] = key;
    if (key < low && Number.isFinite(key)) low = key;
    if (key > high && Number.isFinite(key)) high = key;
  }
  if (low === 0 && high === 0) return undefined;
  for (let at = 0; at < keys.length; at++) {
    const share = Math.min(1, Math.max(0, ((keys[at] as number) - low) / (high - low))) || 0;
    keys[at] = Math.floor(share * ESTIMATE_RANGE) * INDEX_RANGE + at;
  }
  return keys.sort();
}

/**
 * `list` with what `next` gives for each of `places`. It compares only those, and what a binary search passes.
 * It is called for a `copy` of the list only if something has changed.
 */
export function patch<T extends Item, P extends Place<T>>(
  list: readonly T[],
  places: readonly P[],
  next: (place: P) => T | undefined,
  { compare }: Order,
  copy = () => list.slice(),
): readonly T[] {
  let result: T[] | undefined;
  const removed: number[] = [];
  const added: T[] = [];
  for (const place of places) {
    const before = place.listed;
    const after = next(place);
    if (after === before) continue;
    result ??= copy();
    place.listed = after;
    // A prediction that changes a key can tie with another row, so the first match may not be the entry.
    if (before && list[place.at] !== before)
      place.at = list.indexOf(before, search(list, list.length, before, compare));
    if (before && after && compare(before, after) === 0) result[place.at] = after;
    else {
      if (before) removed.push(place.at);
      if (after) added.push(after);
    }
  }
  if (!result) return list;
  remove(result, removed);
  insert(result, added, compare);
  return result;
}

function remove(list: unknown[], positions: number[]): void {
  positions.sort((a, b) => b - a);
  if (positions.length <= FEW) {
    for (const at of positions) list.splice(at, 1);
    return;
  }
  let end = positions.at(-1) as number;
  for (let from = end; from < list.length; from++) {
    if (from === positions.at(-1)) positions.pop();
    else list[end++] = list[from];
  }
  list.length = end;
}

function insert<T extends Item>(list: T[], entries: T[], compare: Order["compare"]): void {
  if (entries.length <= FEW) {
    for (const entry of entries) list.splice(search(list, list.length, entry, compare), 0, entry);
    return;
  }
  let end = list.length;
  for (const entry of entries.sort(compare)) list.push(entry);
  // Filling from the back moves each entry once.
  for (let left = entries.length; left > 0; left--) {
    const entry = entries[left - 1] as T;
    const at = search(list, end, entry, compare);
    while (end > at) list[--end + left] = list[end] as T;
    list[at + left - 1] = entry;
  }
}

/** The first position before `end` that is not below `entry`. */
function search(list: readonly Item[], end: number, entry: Item, compare: Order["compare"]): number {
  let low = 0;
  for (let high = end; low < high; ) {
    const middle = (low + high) >>> 1;
    if (compare(list[middle] as Item, entry) < 0) low = middle + 1;
    else high = middle;
  }
  return low;
}
