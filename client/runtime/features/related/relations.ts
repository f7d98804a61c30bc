// Judges conditions on the rows of other tables, as far as the rows that the client holds and writes can tell.

import type { Intent } from "../../replica/prediction.js";
import { type Replica, scopesOf } from "../../replica/replica.js";
import type { Scope } from "../../replica/scope.js";
import { type Inputs, identifier, type Row, type RowId, type Selection, type Table } from "../../schema/schema.js";
import { bindConditions, valueKey, withValue } from "../local/conditions.js";
import { holdsAll } from "../local/coverage.js";
import { findHeld } from "../local/lookup.js";
import { isRequest, type PendingRow, pendingRows } from "../shared/pending.js";

export interface RelatedSelection extends Selection {
  readonly terms?: readonly Term[];
}

/** Some row of `table` has a row's value, and is selected. */
export interface Term extends RelatedSelection {
  /** The row's column, and the column here that must equal it. */
  readonly on: readonly [string, string];
  readonly negated?: true;
  /** Given the key of a row that has the value, whether no other such row can be selected. */
  readonly only?: Selection["where"];
}

/** Before the unsettled writes, or after them. */
export type Moment = "before" | "after";

type Candidate = Pick<PendingRow, Moment | "key">;

/** Undefined is what the client cannot know. */
export class Relations {
  readonly #inputs: Inputs;
  readonly #replica: Replica;
  #version = -1;
  readonly #pending = new Map<Table, Map<RowId, PendingRow>>();
  readonly #written = new Map<Term, Map<unknown, Candidate[]>>();

  constructor(inputs: Inputs, replica: Replica) {
    this.#inputs = inputs;
    this.#replica = replica;
  }

  meets(selection: RelatedSelection, row: Row, moment: Moment): boolean | undefined {
    const { terms = [], table } = selection;
    const ranging = (truth: (term: Term) => boolean | undefined) => {
      // A term is never negated in a predicate, so these two are the worst case and the best.
      const [worst, best] = [false, true].map((guess) => {
        const related = (at: number) => truth(terms[at] as Term) ?? guess;
        return selection.where(row, { ...this.#inputs, related }) === true;
      });
      return worst === best ? worst : undefined;
    };
    return ranging(() => undefined) ?? ranging((term) => this.#holds(term, table, row, moment));
  }

  /** Whether some write is to a table that a term reads. */
  isPending({ terms = [] }: RelatedSelection): boolean {
    return terms.some((term) => this.#replica.state(term.table).effects.size > 0 || this.isPending(term));
  }

  /** The confirmed rows of `scopes` whose terms a write may change, each with that write. */
  affected({ table, terms = [] }: RelatedSelection, scopes: readonly Scope[]): Map<RowId, readonly [Row, Intent]> {
    const found = new Map<RowId, readonly [Row, Intent]>();
    for (const term of terms) {
      const causes = new Map<unknown, Intent>();
      const note = (row: Row | null | undefined, intent: Intent) => {
        const value = linkOf(term.table, term.on[1], row);
        if (value !== undefined && (!causes.has(value) || isRequest({ intent }))) causes.set(value, intent);
      };
      for (const { before, after, key, intent } of this.#pendingIn(term.table).values()) {
        for (const row of [before, after, key]) note(row, intent);
      }
      for (const [row, intent] of this.affected(term, scopesOf(this.#replica, term.table)).values()) note(row, intent);
      for (const scope of causes.size ? scopes : []) {
        for (const [id, { confirmed }] of scope.rows) {
          const intent = causes.get(linkOf(table, term.on[0], confirmed?.value));
          if (confirmed && intent && (!found.has(id) || isRequest({ intent })))
            found.set(id, [confirmed.value, intent]);
        }
      }
    }
    return found;
  }

  #holds(term: Term, table: Table, row: Row, moment: Moment): boolean | undefined {
    const [own, its] = term.on;
    if (row[own] === undefined) return undefined;
    const value = linkOf(table, own, row);
    if (value === undefined) return !!term.negated;
    const linked = withValue(new Map(), term.table, its, row[own]);
    const pending = this.#pendingIn(term.table);
    const held = Array.from(findHeld(this.#replica, term.table, linked), ([id, { value }]): Candidate => {
      return pending.get(id) ?? { before: value, after: value, key: value };
    });
    // Nothing points to a new row yet, but for other writes.
    let hasAll = String(table.key) === own && this.#pendingIn(table).get(identifier(table)(row))?.before === null;
    let isSure = true;
    for (const candidate of held.concat(this.#writtenBy(term).get(value) ?? [])) {
      const other = candidate[moment];
      const isMet = other && linkOf(term.table, its, other) === value && this.meets(term, other, moment);
      if (isMet) return !term.negated;
      isSure &&= isMet !== undefined;
      hasAll ||= term.only?.(candidate.key, this.#inputs) === true;
    }
    const conditions = isSure && !hasAll && bindConditions(term, this.#inputs);
    hasAll ||= !!conditions && holdsAll(this.#replica, term.table, withValue(conditions, term.table, its, row[own]));
    return hasAll && isSure ? !!term.negated : undefined;
  }

  /** The pending rows of a term's table, by each value that they have or will have in its column. */
  #writtenBy(term: Term): Map<unknown, Candidate[]> {
    const { table, on } = term;
    const pending = this.#pendingIn(table);
    const known = this.#written.get(term);
    if (known) return known;
    const byValue = new Map<unknown, Candidate[]>();
    for (const row of pending.values()) {
      for (const image of [row.before ?? row.key, row.after]) {
        const value = linkOf(table, on[1], image);
        if (!byValue.get(value)?.push(row)) byValue.set(value, [row]);
      }
    }
    this.#written.set(term, byValue);
    return byValue;
  }

  #pendingIn(table: Table): Map<RowId, PendingRow> {
    if (this.#version !== this.#replica.version) {
      this.#version = this.#replica.version;
      this.#pending.clear();
      this.#written.clear();
    }
    const rows = this.#pending.get(table) ?? new Map(pendingRows(this.#replica.state(table)).map((it) => [it.id, it]));
    this.#pending.set(table, rows);
    return rows;
  }
}

function linkOf(table: Table, column: string, row: Row | null | undefined): string | undefined {
  return valueKey(table, column, row?.[column]);
}
