import type { ClientSchema } from "../../core/internals.js";
import { Clock } from "./clock.js";
import type { Counters } from "./counters.js";
import type { ModelServer } from "./model-server.js";
import { Random } from "./random.js";
import { LawViolation } from "./violation.js";

export interface Setting {
  readonly schema: ClientSchema;
  readonly server: ModelServer;
  readonly seed: number;
  readonly counters: Counters;
  /** Without it, nothing is spelled that only a failure would print. */
  readonly isTraced: boolean;
}

/** What all parts of one run share: its time, its random choices, its server and its trace. */
export class Context {
  readonly schema: ClientSchema;
  readonly counters: Counters;
  readonly random: Random;
  readonly clock = new Clock();
  readonly trace: string[] = [];
  /** A line is left out if it is the last that was logged with the same `subject`. */
  readonly log: ((line: string, subject?: object) => void) | undefined;
  /** The model database's last. */
  commit = 0;
  /** Told when the fanout next has something to do. */
  onFanoutDue: ((at: number) => void) | undefined;
  protected violation: LawViolation | undefined;
  readonly #setting: Setting;
  readonly #id: number;

  constructor(setting: Setting) {
    this.schema = setting.schema;
    this.counters = setting.counters;
    this.random = new Random(setting.seed);
    this.#setting = setting;
    this.#id = setting.server.newWorld();
    const [start, lastLines] = [this.clock.now, new Map<object | undefined, string>()];
    const log = (line: string, subject?: object) => {
      if (subject && lastLines.get(subject) === line) return;
      lastLines.set(subject, line);
      this.trace.push(`${((this.clock.now - start) / 1000).toFixed(3).padStart(9)}  ${line}`);
    };
    this.log = setting.isTraced ? log : undefined;
  }

  /** `request` is the JSON of a `Request` of simulator/src/world.rs. */
  async ask<T>(request: string): Promise<T> {
    const { server, seed } = this.#setting;
    const [commit, answer, due] = await server.ask<T>(this.#id, seed, this.clock.now, request);
    this.commit = Math.max(this.commit, commit);
    if (due !== null) this.onFanoutDue?.(due);
    return answer;
  }

  /** Mostly up to `usual` milliseconds, and now and then far more. */
  delay(usual: number): number {
    return this.random.below(this.random.chance(0.05) ? 20 * usual : usual);
  }

  note(fault: string, line: string): void {
    this.counters.add(`fault ${fault}`);
    this.log?.(line);
  }

  /** Keeps the earliest violation. It is thrown when the step is over, since the client would catch it. */
  fail(law: number | undefined, words: string, place?: number): void {
    if (this.violation && this.violation.trace.length < (place ?? Infinity)) return;
    this.violation = new LawViolation(law, words, this.#setting.seed, this.trace.slice(0, place));
  }

  threw(error: unknown): void {
    this.fail(undefined, error instanceof Error ? (error.stack ?? error.message) : String(error));
  }
}
