import type { Entry } from "../../api/states.js";
import type { Scope } from "../../replica/scope.js";
import type { Query, Row } from "../../schema/schema.js";
import { linkKey, type Step } from "../includes.js";
import { RecentEntries, type WithIncluded } from "../shared/identity.js";
import { type Entries, mapper, NONE } from "../shared/lists.js";
import { cut, type Group, isFull, isPredicted } from "./cut.js";
import { countOf, heldArgs } from "./limits.js";

/** Calls with different limits for an included step each have their own entry for a parent. This many keep it. */
const CALLS_AT_ONCE = 4;

interface Link {
  readonly step: Step;
  readonly level: Level;
  readonly keyOfParent: (row: Row) => unknown;
}

/** A query's own rows or one step of its includes, with the steps after it that lead to a limit. */
export class Level {
  readonly #scope: Scope;
  readonly #limit: Query["limit"];
  readonly #isOne: boolean;
  readonly #keyOf: (row: Row) => unknown;
  readonly #links: readonly Link[];
  readonly #recent: RecentEntries;
  readonly #map = mapper();
  /** Each entry with its included rows cut, unless a prediction had a part in that. */
  #made = new WeakMap<Entry<Row>, Entry<Row>>();
  #limits = "";
  /** The replica's version, while the steps after this one have predictions. */
  #version: number | undefined;
  #overlaid = { version: -1, byKey: new Map<unknown, Entry<Row>[]>() };

  /** `position` is that of its step. The first of `scopes` has the query's own rows. */
  constructor(scopes: readonly Scope[], steps: readonly Step[], position?: number) {
    const own = steps[position ?? -1];
    const scope = scopes[(position ?? -1) + 1] as Scope;
    this.#scope = scope;
    this.#limit = scope.query.limit;
    this.#isOne = own ? !own.many : !!scope.query.one;
    this.#keyOf = own ? linkKey(scope.query.table, own, 1) : () => undefined;
    this.#recent = new RecentEntries(scope, CALLS_AT_ONCE);
    this.#links = steps.flatMap((step, at) => {
      const level = step.parent === position && new Level(scopes, steps, at);
      if (!level || (level.#limit === undefined && !level.#links.length)) return [];
      return { step, level, keyOfParent: linkKey(scope.query.table, step, 0) };
    });
  }

  /** The query's own entries, with every list cut to the limits in `args`. */
  show(entries: Entries, args: Row, version: number): Entries {
    const list = this.#cut(entries, undefined, args, version);
    if (!this.#links.length) return list;
    const again = this.#prepare(args, version);
    return this.#map(list, (entry) => this.#withCutSteps(entry, args, version), again);
  }

  hasPredictions(): boolean {
    return this.#scope.overlaid.size > 0 || this.#links.some(({ level }) => level.hasPredictions());
  }

  /** Whether a greater value of `param` than that in `args` could show more. */
  hasMore(entries: Entries, args: Row, param: string, version: number, key?: unknown): boolean {
    const limit = countOf(this.#limit, args);
    if (this.#limit === param && (entries.length > limit || isFull(entries, this.#group(key, version)))) return true;
    const links = this.#links.filter(({ level }) => level.#reads(param));
    const hasMoreUnder = ({ value, included }: WithIncluded) =>
      links.some(({ step, level, keyOfParent }) =>
        level.hasMore(listOf(included?.[step.name]), args, param, version, keyOfParent(value)),
      );
    return links.length > 0 && entries.slice(0, limit).some(hasMoreUnder);
  }

  /** Whether the writes take more rows out of some list than it has spare ones, so that it ends too soon. */
  hasGap(entries: Entries, args: Row, version: number, key?: unknown): boolean {
    const [limit, predicted] = [countOf(this.#limit, args), this.#scope.overlaid.size];
    if (this.#limit !== undefined && predicted && entries.length - predicted < limit) {
      const staying = this.#cut(entries, key, args, version).filter((it) => !("filtered_out" in it && it.filtered_out));
      if (staying.length < limit && isFull(entries, this.#group(key, version))) return true;
    }
    const links = this.#links.filter(({ level }) => level.hasPredictions());
    const hasGapUnder = ({ value, included }: WithIncluded) =>
      links.some(({ step, level, keyOfParent }) =>
        level.hasGap(listOf(included?.[step.name]), args, version, keyOfParent(value)),
      );
    return links.length > 0 && entries.slice(0, limit).some(hasGapUnder);
  }

  #reads(param: string): boolean {
    return this.#limit === param || this.#links.some(({ level }) => level.#reads(param));
  }

  /** A window has a spare row unless it has all that there are. A rerun and a limit of zero have none. */
  #full(): number {
    const held = countOf(this.#limit, heldArgs(this.#scope));
    return held && !this.#scope.layout?.state ? held + 1 : held;
  }

  #cut(entries: Entries, key: unknown, args: Row, version: number): Entries {
    if (this.#limit === undefined) return entries;
    return cut(entries, countOf(this.#limit, args), this.#group(key, version));
  }

  #group(key: unknown, version: number): Group {
    return {
      scope: this.#scope,
      has: (row) => this.#keyOf(row) === key,
      overlaid: this.#overlaidUnder(key, version),
      full: this.#full(),
      isOne: this.#isOne,
    };
  }

  #overlaidUnder(key: unknown, version: number): Entries {
    if (this.#overlaid.version !== version) {
      const byKey = new Map<unknown, Entry<Row>[]>();
      for (const { confirmed } of this.#scope.overlaid) {
        const own = confirmed && this.#keyOf(confirmed.value);
        if (confirmed && !byKey.get(own)?.push(confirmed)) byKey.set(own, [confirmed]);
      }
      this.#overlaid = { version, byKey };
    }
    return this.#overlaid.byKey.get(key) ?? NONE;
  }

  /** Returns whether an entry that has not changed may have to be cut differently. */
  #prepare(args: Row, version: number): boolean {
    const deeper = this.#links.filter(({ level }) => level.#prepare(args, version));
    const limits = String(this.#links.map(({ level }) => [countOf(level.#limit, args), level.#limits]));
    const predictedAt = this.#links.some(({ level }) => level.hasPredictions()) ? version : undefined;
    const again = deeper.length > 0 || limits !== this.#limits || predictedAt !== this.#version;
    if (limits !== this.#limits) this.#made = new WeakMap();
    this.#limits = limits;
    this.#version = predictedAt;
    return again;
  }

  #withCutSteps(entry: WithIncluded, args: Row, version: number): Entry<Row> {
    const known = this.#made.get(entry);
    if (known) return known;
    let isLasting = true;
    const steps = this.#links.map(({ step, level, keyOfParent }) => {
      const group = listOf(entry.included?.[step.name]);
      let rows = level.#cut(group, keyOfParent(entry.value), args, version);
      if (level.#links.length) rows = rows.map((row) => level.#withCutSteps(row, args, version));
      isLasting &&= !(level.#scope.overlaid.size && group.some(isPredicted));
      isLasting &&= !level.#links.some((link) => link.level.hasPredictions());
      return [step.name, step.many ? rows : (rows[0] ?? null)];
    });
    const made = this.#recent.reuse(entry.value, {
      ...entry,
      included: { ...entry.included, ...Object.fromEntries(steps) },
    });
    if (isLasting) this.#made.set(entry, made);
    return made;
  }
}

function listOf(included: unknown): Entries {
  return Array.isArray(included) ? included : included ? [included as Entry<Row>] : NONE;
}
