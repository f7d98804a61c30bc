// Keeps what is made from entries the same object while it looks the same.

import type { Entry } from "../../api/states.js";
import type { Scope, Slot } from "../../replica/scope.js";
import type { Call } from "../../schema/call.js";
import { identifier, type Row } from "../../schema/schema.js";
import { identical } from "../../values/type.js";
import { type Entries, sameItems } from "./lists.js";

export type WithIncluded = Entry<Row> & { readonly included?: Row };

export function slotOf(scope: Scope, row: Row): Slot | undefined {
  return scope.rows.get((scope.decoder?.id ?? identifier(scope.query.table))(row));
}

/** The last few entries that were made from each row of a scope. */
export class RecentEntries {
  readonly #scope: Scope;
  readonly #count: number;
  readonly #made = new WeakMap<object, readonly WithIncluded[]>();

  constructor(scope: Scope, count: number) {
    this.#scope = scope;
    this.#count = count;
  }

  /** An earlier entry of `row` that looks like `entry`, or else `entry` with the parts that it can take from those. */
  reuse(row: Row, entry: WithIncluded): Entry<Row> {
    const slot = slotOf(this.#scope, row) ?? row;
    const earlier = this.#made.get(slot) ?? [];
    let made = entry;
    for (const old of earlier) {
      if (old.value !== made.value && identical(old.value, made.value)) made = { ...made, value: old.value };
      if (old.included && made.included) made = { ...made, included: sharing(old.included, made.included) };
      if (old.value === made.value && old.included === made.included && identical(old, made)) return old;
    }
    this.#made.set(slot, [made, ...earlier].slice(0, this.#count));
    return made;
  }
}

/** `after`, with each list that `before` has too. */
function sharing(before: Row, after: Row): Row {
  const steps = Object.entries(after).map(([name, rows]) => {
    const old = before[name];
    return [name, Array.isArray(rows) && rows !== old && sameItems(rows, old as Entries) ? old : rows] as const;
  });
  return steps.every(([name, rows]) => rows === before[name]) ? before : Object.fromEntries(steps);
}

/** The list that each call of a view was last given. */
export class RecentLists {
  readonly #lists = new WeakMap<Call, { readonly inputs: readonly unknown[]; readonly list: Entries }>();

  /** It calls `make` only if one of `inputs` has changed. */
  get(call: Call, inputs: readonly unknown[], make: () => Entries): Entries {
    const last = this.#lists.get(call);
    if (last && sameItems(inputs, last.inputs)) return last.list;
    const made = make();
    const list = last && sameItems(made, last.list) ? last.list : made;
    this.#lists.set(call, { inputs, list });
    return list;
  }
}
