import type { IncludingQuery } from "../../replica/view.js";
import type { Row } from "../../schema/schema.js";
import type { Context } from "../context/context.js";
import { encode, isSame, keyOf, revive } from "../context/values.js";
import { type Expected, type Fault, faultIn, type Scopes } from "./comparison.js";
import type { Frame } from "./frame.js";

type Verdicts = readonly (readonly [row: number, verdict: Expected["verdict"], decided: Expected["decided"]])[];
type Answer = readonly [newRows: Row[], queries: readonly (readonly (readonly [table: string, Verdicts])[])[]];

/** Holds each frame against what the model database says that it must be. */
export class Judge {
  readonly #context: Context;
  /** Asking about many at once is faster, and a frame never changes. */
  readonly #frames: Frame[] = [];
  /** The server spells a row once, and then gives its position here. */
  readonly #rows: Row[] = [];
  readonly #answers = new Map<string, Promise<Scopes[]>>();
  readonly #judged = new WeakMap<Frame, Scopes[]>();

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
      const expected = answers[position] as Scopes[];
      this.#judged.set(frame, expected);
      context.counters.add("frames");
      for (const [at, { call, data }] of frame.shown.entries()) {
        const [query, scopes] = [context.schema.queries[call.name] as IncludingQuery, expected[at] as Scopes];
        if (scopes[0]?.rows.size) context.counters.add(`shown ${call.name}`);
        const fault = faultIn(query, data, scopes, frame.overlays.length > 0) ?? this.#faultInChange(frame, at, query);
        if (!fault) continue;
        const law = await this.#lawOf(fault, frame, position >= frames.length);
        return context.fail(
          law,
          `${frame.tab.name} shows ${call.name} ${encode(call.args)} ${fault.words}`,
          frame.place,
        );
      }
    }
    // Only the latest frame of a tab is looked back at.
    for (const frame of frames) Object.assign(frame, { before: undefined });
  }

  #expectations({ user, commit, held, overlays, shown }: Frame): Promise<Scopes[]> {
    const writes = overlays.map(
      ({ made, kind, hasFailed }) => `[${made.json},${made.at},${kind === "request"},${hasFailed}]`,
    );
    const known = `"held":[${writes.length ? held : ""}],"writes":[${writes}],"shown":[${shown.map(({ call }) => call.json)}]`;
    const request = `{"expect":{"user":${JSON.stringify(user)},"commit":${commit},${known}}}`;
    const answer =
      this.#answers.get(request) ??
      this.#context.ask<Answer>(request).then(([rows, queries]) => {
        for (const row of rows) this.#rows.push(revive(row));
        return queries.map((scopes, at) => {
          const query = this.#context.schema.queries[shown[at]?.call.name as string] as IncludingQuery;
          return scopes.map(([table, verdicts], step) => {
            const { key } = (query.includes?.steps[step - 1]?.query ?? query).table;
            return { table, rows: this.#byKey(key, verdicts) };
          });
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
    const earlier = this.#judged.get(before)?.[before.shown.findIndex(({ call }) => call === shown[at]?.call)]?.[0];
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
