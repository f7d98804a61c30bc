import type { IncludingQuery } from "../../replica/view.js";
import type { Row } from "../../schema/schema.js";
import type { Context } from "../context/context.js";
import { encode, isSame, keyOf, revive } from "../context/values.js";
import { type Expected, type Fault, faultIn, type Scopes } from "./comparison.js";
import type { Frame } from "./frame.js";
import { faultInValues, type Values } from "./values.js";

type Verdicts = readonly (readonly [row: number, verdict: Expected["verdict"], decided: Expected["decided"]])[];
/** See `Due` in simulator/src/expectation/frame.rs. */
type Due<OfScopes, OfValues> =
  | { readonly kind: "scopes"; readonly scopes: OfScopes; readonly isRefreshed: boolean }
  | ({ readonly kind: "values" } & OfValues)
  | { readonly kind: "nothing" };
type Spelled = Due<
  readonly (Omit<Scopes[number], "rows"> & { readonly verdicts: Verdicts })[],
  Omit<Values, "rows"> & { readonly rows: readonly number[] }
>;
type Expectation = Due<Scopes, Values> & { readonly hasTakenKey?: boolean };

/** Holds each frame against what the model database says that it must be. */
export class Judge {
  readonly #context: Context;
  /** Asking about many at once is faster, and a frame never changes. */
  readonly #frames: Frame[] = [];
  /** The server spells a row once, and then gives its position here. */
  readonly #rows: Row[] = [];
  readonly #answers = new Map<string, Promise<Expectation[]>>();
  readonly #judged = new WeakMap<Frame, Expectation[]>();

  constructor(context: Context) {
    this.#context = context;
  }

  get backlog(): number {
    return this.#frames.length;
  }

  add(frame: Frame): void {
    if (frame.shown.length) this.#frames.push(frame);
  }

  /** Judges the frames so far. With `quiet`, those frames must also be as of the last commit. */
  async catchUp(quiet: readonly Frame[] = []): Promise<void> {
    const context = this.#context;
    const frames = this.#frames.splice(0);
    const latest = quiet.map((frame) => ({
      ...frame,
      commit: context.commit,
      before: undefined,
      place: context.trace.length,
    }));
    const all = [...frames, ...latest];
    const answers = await Promise.all(all.map((frame) => this.#expectations(frame)));
    this.#answers.clear();
    for (const [position, frame] of all.entries()) {
      const expected = answers[position] as Expectation[];
      this.#judged.set(frame, expected);
      context.counters.add("frames");
      for (const [at, { call, data, local }] of frame.shown.entries()) {
        if (local) context.counters.add(`${local} local answers`);
        if ([data ?? []].flat().length) context.counters.add(`shown ${call.name}`);
        const fault = this.#faultIn(frame, at, expected[at] as Expectation);
        if (!fault) continue;
        const law = await this.#lawOf(fault, frame, position >= frames.length);
        return context.fail(
          law,
          `${frame.tab.name} shows ${call.name} ${encode(call.args)}${local ? ` as a ${local} local answer` : ""} ${fault.words}`,
          frame.place,
        );
      }
    }
    // Only the latest frame of a tab is looked back at.
    for (const frame of frames) Object.assign(frame, { before: undefined });
  }

  #faultIn(frame: Frame, at: number, due: Expectation): Fault | undefined {
    const { call, data, isCurrent, isGrowing, local } = frame.shown[at] as Frame["shown"][number];
    const query = this.#context.schema.queries[call.name] as IncludingQuery;
    const hasOverlays = frame.overlays.length > 0;
    // The client takes a row that it is inserting to be new, until Postgres refuses it.
    if (local === "whole" && due.hasTakenKey) return undefined;
    const leeway = { hasOverlays, isGrowing, isPartial: local === "partial" };
    if (due.kind === "values") return faultInValues(query, data, due, leeway);
    if (due.kind === "nothing" || (due.isRefreshed && (hasOverlays || !isCurrent))) return undefined;
    const fault = faultIn(query, data, due.scopes, leeway);
    return fault ?? (due.isRefreshed || local ? undefined : this.#faultInChange(frame, at, query));
  }

  #expectations({ user, commit, held, overlays, shown }: Frame): Promise<Expectation[]> {
    const writes = overlays.map(
      ({ made, kind, hasFailed }) => `[${made.json},${made.at},${kind === "request"},${hasFailed}]`,
    );
    const known = `"held":[${writes.length ? held : ""}],"writes":[${writes}],"shown":[${shown.map(({ call }) => call.json)}]`;
    const request = `{"expect":{"user":${JSON.stringify(user)},"commit":${commit},${known}}}`;
    const answer =
      this.#answers.get(request) ??
      this.#context
        .ask<[newRows: Row[], Spelled[], hasTakenKey: boolean]>(request)
        .then(([rows, queries, hasTakenKey]) => {
          for (const row of rows) this.#rows.push(revive(row));
          return queries.map((due, at): Expectation => {
            if (due.kind === "nothing") return due;
            if (due.kind === "values")
              return { ...due, hasTakenKey, rows: due.rows.map((number) => this.#rows[number] as Row) };
            const query = this.#context.schema.queries[shown[at]?.call.name as string] as IncludingQuery;
            const scopes = due.scopes.map(({ table, limit, verdicts }, step) => {
              const { key } = (query.includes?.steps[step - 1]?.query ?? query).table;
              return { table, limit, rows: this.#byKey(key, verdicts) };
            });
            return { ...due, hasTakenKey, scopes };
          });
        });
    this.#answers.set(request, answer);
    return answer;
  }

  #byKey(key: readonly string[], verdicts: Verdicts): Map<string, Expected> {
    const rows = new Map<string, Expected>();
    for (const [number, verdict, decided] of verdicts) {
      const row = this.#rows[number] as Row;
      rows.set(keyOf(row, key), { row, verdict, decided, rank: rows.size });
    }
    return rows;
  }

  /** Law 1, as a write's own commit folds: its row is `corrected` exactly if Postgres stored something else. */
  #faultInChange(frame: Frame, at: number, { table }: IncludingQuery): Fault | undefined {
    const { before, shown } = frame;
    if (!before || frame.saves !== before.saves + 1 || frame.commit === before.commit) return undefined;
    const due = this.#judged.get(before)?.[before.shown.findIndex(({ call }) => call === shown[at]?.call)];
    if (before.shown.some(({ call, local }) => local && call === shown[at]?.call)) return undefined;
    const earlier = due?.kind === "scopes" ? due.scopes[0] : undefined;
    for (const entry of [shown[at]?.data ?? []].flat()) {
      const { row, verdict, decided } = earlier?.rows.get(keyOf(entry.value, table.key)) ?? {};
      const decision = decided && before.overlays[decided[0]]?.made.decision;
      if (!row || decision?.commit !== frame.commit || decision.sqlstate) continue;
      const differs = (column: string) =>
        !table.unpredictable?.includes(column) && column in row && !isSame(row[column], entry.value[column]);
      if (entry.state === "confirmed" && verdict === "pending" && decided?.[1].some(differs)) {
        return { law: 1, words: `with ${encode(entry)}, and no correction of its prediction ${encode(row)}` };
      }
      if (
        entry.state === "corrected" &&
        (verdict === "saving" || verdict === "pending") &&
        !Object.keys(row).some(differs)
      ) {
        return { law: 1, words: `with ${encode(entry)}, although that is just what was predicted` };
      }
    }
    return undefined;
  }

  /** A confirmed row that is wrong breaks one of four laws, by what it is and when it came. */
  async #lawOf({ law, intruder }: Fault, { user, commit, before }: Frame, isQuiet: boolean): Promise<number> {
    if (intruder) {
      const hidden = await this.#context.ask<Row[]>(JSON.stringify({ rows: { table: intruder.table, commit, user } }));
      if (hidden.some((row) => keyOf(revive(row), intruder.key) === keyOf(intruder.row, intruder.key))) return 6;
    }
    return isQuiet ? 7 : (law ?? (before?.commit === commit ? 2 : 4));
  }
}
