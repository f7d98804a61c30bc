// One query's entries, against those that the laws call for.

import type { Entry } from "../../api/states.js";
import type { Step } from "../../features/includes.js";
import type { IncludingQuery } from "../../replica/view.js";
import type { Query, Row, Table } from "../../schema/schema.js";
import { encode, isSame, keyOf } from "../context/values.js";

/** See `Verdict` in simulator/src/expectation/rows.rs. */
export interface Expected {
  readonly row: Row;
  readonly verdict: keyof typeof LAWS;
  readonly decided: readonly [overlay: number, columns: readonly string[]] | null;
  /** Its place in the query's order. */
  readonly rank: number;
}

/** The query's own, then one for each step of its includes. */
export type Scopes = readonly {
  readonly table: string;
  readonly limit: number | null;
  readonly rows: ReadonlyMap<string, Expected>;
}[];

/** Why a query may rightly show other rows than its first confirmed ones. */
export interface Leeway {
  readonly hasOverlays: boolean;
  /** Its limit has been raised, and the new rows have not come. */
  readonly isGrowing: boolean;
  /** It is a local answer that says it may lack rows. What writes do to it is not judged. */
  readonly isPartial: boolean;
}

export interface Fault {
  /** Absent if the confirmed rows are wrong. */
  readonly law?: number | undefined;
  readonly words: string;
  /** A row that should not be there at all. */
  readonly intruder?: { readonly table: string; readonly key: readonly string[]; readonly row: Row };
}

export type Shown = Entry<Row> & { readonly included?: Readonly<Record<string, Data>> };
export type Data = readonly Shown[] | Shown | null;

const LAWS = {
  confirmed: undefined,
  spare: undefined,
  unsure: undefined,
  saving: 1,
  pending: 1,
  filtered_out: 3,
  attempted: 1,
  failed: 1,
  absent: 1,
  open: 1,
};

export function faultIn(query: IncludingQuery, data: Data, scopes: Scopes, leeway: Leeway): Fault | undefined {
  const { hasOverlays, isGrowing, isPartial } = leeway;
  const steps = (query.includes?.steps ?? []) as readonly Step[];

  /** `due` has the rows of that scope which belong in this list. */
  function check(data: Data, step: number | undefined, due: readonly Expected[]): Fault | undefined {
    const { table: name, limit, rows } = scopes[step === undefined ? 0 : step + 1] as Scopes[number];
    const own = step === undefined ? undefined : steps[step];
    const { table } = own?.query ?? query;
    const takesAny = isPartial && !isOrdered(own?.query ?? query);
    const entries = (Array.isArray(data) ? data : data ? [data] : []) as readonly Shown[];
    const seen = new Set<Expected>();
    const written = [...rows.values()].filter(({ verdict }) => verdict !== "confirmed" && verdict !== "spare").length;
    let [rank, counted] = [-1, 0];
    for (const entry of entries) {
      const expected = rows.get(keyOf(entry.value, table.key));
      if (isPartial && !isSettled(entry)) continue;
      // A row that only a prediction points to is borrowed from another query.
      if (own && !own.many && hasOverlays && (!expected || expected.verdict === "absent")) continue;
      if (
        !expected ||
        seen.has(expected) ||
        (expected.verdict === "spare" && !hasOverlays && !isGrowing && !takesAny)
      ) {
        const law = isSettled(entry) ? undefined : 1;
        return {
          law,
          words: `with ${spell(entry)}, which does not belong there`,
          intruder: { table: name, key: table.key, row: entry.value },
        };
      }
      seen.add(expected);
      const isOut = entry.state === "pending" && entry.filtered_out;
      const isDisplaced = isOut && limit !== null && written > 0 && isPlaced(expected);
      if (!isOut && entry.state !== "failed") counted++;
      if (!isDisplaced && !matches(entry, expected, table, own !== undefined)) {
        const words = `with ${spell(entry)} in place of ${expected.verdict} ${encode(expected.row)}`;
        // The row has not vanished, so it is only in the wrong state.
        if (expected.verdict === "filtered_out" && entry.state === "saving") return { law: 1, words };
        return { law: expected.verdict === "confirmed" && !isSettled(entry) ? 4 : LAWS[expected.verdict], words };
      }
      if (isPlaced(expected) && !isDisplaced) {
        if (expected.rank < rank) return { law: LAWS[expected.verdict], words: `with ${spell(entry)} out of order` };
        rank = expected.rank;
      }
      const fault = checkIncluded(entry, step);
      if (fault) return fault;
    }
    if (counted > (limit ?? counted)) return { law: 1, words: `with ${counted} rows under a limit of ${limit}` };
    if (isPartial) return undefined;
    // A refused write's row takes a place only if it has one without that write.
    const failed = entries.filter((entry) => entry.state === "failed" && entry.base).length;
    const isFirstOnly = own ? !own.many : query.one;
    for (const expected of due) {
      if (seen.has(expected) || ["absent", "open", "unsure"].includes(expected.verdict)) continue;
      const isSkipped = isPlaced(expected) && expected.rank < rank;
      // The rows under a spare row may not have come.
      if (expected.verdict === "spare" && (own || !isSkipped)) continue;
      if (isGrowing && !(isSkipped && expected.verdict === "confirmed")) continue;
      // A write may push a row out of a window, or move it past all the rows that the client holds.
      const isCut = limit !== null && written > 0 && (counted + failed >= limit || expected.verdict !== "confirmed");
      if (isCut && !isSkipped) continue;
      if (isFirstOnly && entries.length && !isSkipped) continue;
      return { law: LAWS[expected.verdict], words: `without ${expected.verdict} ${encode(expected.row)}` };
    }
    return undefined;
  }

  function checkIncluded({ value, included }: Shown, parent: number | undefined): Fault | undefined {
    for (const [at, { name, on, ...step }] of steps.entries()) {
      if (step.parent !== parent) continue;
      const isLinked = (row: Row) =>
        on.every(([there, here]) => value[there] != null && String(value[there]) === String(row[here]));
      const data = included?.[name] ?? null;
      const stray = [data ?? []].flat().find((entry) => isSettled(entry) && !isLinked(entry.value));
      if (stray) return { words: `with ${spell(stray)} included under another row's "${name}"` };
      const due = [...(scopes[at + 1]?.rows.values() ?? [])].filter(
        (expected) => isPlaced(expected) && isLinked(expected.row),
      );
      const fault = check(data, at, due);
      if (fault) return fault;
    }
    return undefined;
  }

  return check(data, undefined, [...(scopes[0]?.rows.values() ?? [])]);
}

/** An included row that a request moves also stays under the parent that it has, marked `filtered_out`. */
function matches(entry: Shown, { verdict, row }: Expected, table: Table, isIncluded: boolean): boolean {
  const equals = (value: Row | null, lenient: readonly string[] | undefined) => {
    for (const column in row)
      if (!value || !(isSame(value[column], row[column]) || lenient?.includes(column))) return false;
    return true;
  };
  switch (verdict) {
    case "confirmed":
    case "spare":
      return isSettled(entry) && equals(entry.value, undefined);
    case "unsure":
      return !isSettled(entry) || equals(entry.value, undefined);
    case "saving":
      return entry.state === "saving" && equals(entry.value, table.unpredictable);
    case "pending":
      return (
        entry.state === "pending" && (isIncluded || !entry.filtered_out) && equals(entry.value, table.unpredictable)
      );
    case "filtered_out":
      return entry.state === "pending" && entry.filtered_out;
    case "attempted":
      return entry.state === "failed" && equals(entry.value, table.unpredictable);
    case "failed":
      return entry.state === "failed" && equals(entry.base, table.unpredictable);
    case "absent":
      return false;
    case "open":
      return !isSettled(entry);
  }
}

/** Without an `ORDER BY`, SQL lets a limit take any rows. */
export function isOrdered({ order, table }: Query): boolean {
  return order.length > table.key.length;
}

export function isSettled({ state }: Shown): boolean {
  return state === "confirmed" || state === "corrected";
}

/** Whether the entry's value is known, and so its place. */
function isPlaced({ verdict }: Expected): boolean {
  return verdict === "confirmed" || verdict === "spare" || verdict === "saving" || verdict === "pending";
}

export function spell({ state, value }: Shown): string {
  return `${state} ${encode(value)}`;
}
