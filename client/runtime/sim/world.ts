import { nextTick } from "node:process";
import type { ClientSchema } from "../core/internals.js";
import type { Row } from "../schema/schema.js";
import type { Fault, Sim, Sql } from "./api.js";
import type { Authority } from "./authority.js";
import { Clock } from "./clock.js";
import { SimDevice } from "./device.js";
import { Judge } from "./judge.js";
import { Ledger } from "./ledger.js";
import { FAULTS, Network } from "./network.js";
import { Random } from "./random.js";
import type { Db, SimTab } from "./tab.js";
import type { Tally } from "./tally.js";
import { encode, revive } from "./values.js";
import { LawViolation } from "./violation.js";

/** Longer than a request's watchdog, a token's turn and a backoff together. */
const PATIENCE_MS = 600_000;
const FRAMES_PER_BATCH = 256;

export interface Setting {
  readonly schema: ClientSchema;
  readonly authority: Authority;
  readonly seed: number;
  readonly tally: Tally;
  /** Without it, nothing is spelled that only a failure would print. */
  readonly isTraced: boolean;
}

/** One run. Every delay and fault in it comes from the seed. */
export class World implements Sim<Db> {
  readonly schema: ClientSchema;
  readonly tally: Tally;
  readonly random: Random;
  readonly clock = new Clock();
  readonly network = new Network(this);
  readonly ledger = new Ledger(this);
  readonly judge = new Judge(this);
  readonly devices: SimDevice[] = [];
  readonly trace: string[] = [];
  /** A line is left out if it is the last that was logged with the same `subject`. */
  readonly log: ((line: string, subject?: object) => void) | undefined;
  /** The authority's last. */
  commit = 0;
  /** The tab whose code the step at hand runs. */
  running: SimTab | undefined;
  readonly #setting: Setting;
  readonly #id: number;
  #violation: LawViolation | undefined;

  readonly sql: Sql = {
    insert: (table, row) => this.#sql("insert", table, row),
    update: (table, row) => this.#sql("update", table, row),
    delete: (table, key) => this.#sql("delete", table, key),
    rows: async (table) => (await this.ask<Row[]>(JSON.stringify({ rows: { table } }))).map(revive),
  };

  constructor(setting: Setting) {
    this.schema = setting.schema;
    this.tally = setting.tally;
    this.random = new Random(setting.seed);
    this.#setting = setting;
    this.#id = setting.authority.newWorld();
    const [start, lastLines] = [this.clock.now, new Map<object | undefined, string>()];
    const log = (line: string, subject?: object) => {
      if (subject && lastLines.get(subject) === line) return;
      lastLines.set(subject, line);
      this.trace.push(`${((this.clock.now - start) / 1000).toFixed(3).padStart(9)}  ${line}`);
    };
    this.log = setting.isTraced ? log : undefined;
  }

  /** Runs `story`, then judges what is left. A broken law is thrown in place of whatever it caused. */
  async tell<T>(story: (world: World) => Promise<T>): Promise<T> {
    try {
      return await story(this).finally(() => this.wait(0).then(() => this.#judge()));
    } finally {
      await this.ask("null");
    }
  }

  device(user: string): SimDevice {
    if (typeof user !== "string") throw new TypeError("device: user must be a string, as the sub of a token is");
    return new SimDevice(this, user);
  }

  async wait(ms: number): Promise<void> {
    if (!(ms >= 0 && ms < Infinity)) throw new RangeError("wait: expected a count of milliseconds");
    await this.#run(this.clock.now + Math.ceil(ms), () => false);
  }

  async settle(): Promise<void> {
    const tabs = () =>
      this.devices.flatMap((device) => (device.isOnline ? device.tabs.filter((tab) => tab.isAwake) : []));
    const isLed = ({ device, user }: SimTab) =>
      device.tabs.some((tab) => tab.isAwake && tab.seat === device.lane(user).line[0]?.seat);
    const isStalled = (tab: SimTab) => [...this.network.open].some((request) => request.tab === tab && request.isMute);
    const laggard = () => tabs().find((tab) => !tab.witness.isCurrent || !isLed(tab) || isStalled(tab));
    this.log?.("all is left to settle");
    if (!(await this.#run(this.clock.now + PATIENCE_MS, () => !this.clock.busy && !laggard()))) {
      const tab = laggard();
      const states = `queries: ${tab?.witness.results.map(({ state }) => state)}; queued: ${tab?.db.writes.get().queued.length}`;
      this.fail(tab?.db.writes.get().queued.length ? 5 : 7, `${tab?.name} has not settled in ten minutes (${states})`);
    }
    await this.#judge(tabs());
  }

  weather(probability: number, faults: readonly Fault[] = FAULTS): void {
    const unknown = faults.find((fault) => !FAULTS.includes(fault));
    if (unknown !== undefined)
      throw new RangeError(`weather: there is no fault "${unknown}", only ${FAULTS.join(", ")}`);
    if (!(probability >= 0 && probability <= 1)) throw new RangeError("weather: expected a probability from 0 to 1");
    this.network.weather = { probability, faults };
  }

  async restartFanout(): Promise<void> {
    this.note("fanout restart", "the fanout restarts");
    for (const request of this.network.open) this.network.cut(request, false);
    await this.ask('"restart"');
  }

  /** `request` is the JSON of a `Request` of `shiprel::authority`. */
  async ask<T>(request: string): Promise<T> {
    const { authority, seed } = this.#setting;
    const [commit, answer] = await authority.ask<T>(this.#id, seed, this.clock.now, request);
    if (commit > this.commit) {
      this.commit = commit;
      this.network.committed();
    }
    return answer;
  }

  /** Mostly up to `usual` milliseconds, and now and then far more. */
  delay(usual: number): number {
    return this.random.below(this.random.chance(0.05) ? 20 * usual : usual);
  }

  note(fault: string, line: string): void {
    this.tally.add(`fault ${fault}`);
    this.log?.(line);
  }

  /** Keeps the earliest violation. It is thrown when the step is over, since the client would catch it. */
  fail(law: number | undefined, words: string, place?: number): void {
    if (this.#violation && this.#violation.trace.length < (place ?? Infinity)) return;
    this.#violation = new LawViolation(law, words, this.#setting.seed, this.trace.slice(0, place));
  }

  threw(error: unknown): void {
    this.fail(undefined, error instanceof Error ? (error.stack ?? error.message) : String(error));
  }

  /** Takes step after step, and says whether it stopped for being done. */
  async #run(limit: number, isDone: () => boolean): Promise<boolean> {
    // The story may have called any tab.
    await undefined;
    await new Promise<void>(nextTick);
    for (const { tabs } of this.devices) for (const tab of tabs) tab.witness.look(false);
    for (;;) {
      if (this.#violation || this.judge.backlog > FRAMES_PER_BATCH) await this.#judge();
      if (isDone()) return true;
      const event = this.clock.next(limit);
      if (!event) return false;
      this.tally.add("steps");
      this.running = undefined;
      try {
        const work = event.run();
        if (work instanceof Promise) await work;
      } catch (error) {
        if (!this.running) throw error;
        this.threw(error);
      }
      const tab = this.running as SimTab | undefined;
      if (!tab) continue;
      // A tick that is asked for by a microtask comes after all other microtasks.
      await new Promise<void>(nextTick);
      tab.witness.look(false);
    }
  }

  async #judge(quiet: readonly SimTab[] = []): Promise<void> {
    await this.judge.catchUp(this.#violation ? [] : quiet.flatMap(({ witness }) => witness.last ?? []));
    for (const tab of this.#violation ? [] : quiet) this.ledger.audit(tab, tab.user, tab.db.writes.get());
    if (this.#violation) throw this.#violation;
  }

  async #sql(verb: string, table: string, row: Row): Promise<void> {
    await this.ask(encode({ sql: { verb, table, row } }));
    this.log?.(`commit ${this.commit}: SQL ${verb} ${table} ${encode(row)}`);
  }
}
