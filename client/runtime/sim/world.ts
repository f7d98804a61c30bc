import { nextTick } from "node:process";
import type { Row } from "../schema/schema.js";
import type { Fault, Sim, Sql } from "./api.js";
import { SimDevice } from "./browser/device.js";
import { Environment } from "./browser/environment.js";
import { FAULTS } from "./browser/network.js";
import type { Db, SimTab } from "./browser/tab.js";
import { encode, revive } from "./context/values.js";

/** Longer than a request's watchdog, a token's turn and a backoff together. */
const PATIENCE_MS = 600_000;
const FRAMES_PER_BATCH = 256;

/** One run. Every delay and fault in it comes from the seed. */
export class World extends Environment implements Sim<Db> {
  readonly devices: SimDevice[] = [];

  readonly sql: Sql = {
    insert: (table, row) => this.#sql("insert", table, row),
    update: (table, row) => this.#sql("update", table, row),
    delete: (table, key) => this.#sql("delete", table, key),
    rows: async (table) => (await this.ask<Row[]>(JSON.stringify({ rows: { table } }))).map(revive),
  };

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
    const count = this.devices.length;
    const device = new SimDevice(this, String.fromCharCode(65 + (count % 26)).repeat(1 + count / 26), user);
    this.devices.push(device);
    return device;
  }

  async wait(ms: number): Promise<void> {
    if (!(ms >= 0 && ms < Infinity)) throw new RangeError("wait: expected a count of milliseconds");
    await this.#run(this.clock.now + Math.ceil(ms), () => false);
  }

  async settle(): Promise<void> {
    const tabs = () =>
      this.devices.flatMap((device) => (device.isOnline ? device.tabs.filter((tab) => tab.isAwake) : []));
    const isLed = ({ device, user }: SimTab) =>
      device.tabs.some((tab) => tab.isAwake && tab.store === device.group(user).line[0]?.store);
    const isStalled = (tab: SimTab) => [...this.network.open].some((request) => request.tab === tab && request.isMute);
    const laggard = () => tabs().find((tab) => !tab.observer.isCurrent || !isLed(tab) || isStalled(tab));
    this.log?.("all is left to settle");
    if (!(await this.#run(this.clock.now + PATIENCE_MS, () => !this.clock.busy && !laggard()))) {
      const tab = laggard();
      const states = `queries: ${tab?.observer.results.map(({ state }) => state)}; queued: ${tab?.db.writes.get().queued.length}`;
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

  /** Takes step after step, and says whether it stopped for being done. */
  async #run(limit: number, isDone: () => boolean): Promise<boolean> {
    // The story may have called any tab.
    await undefined;
    await new Promise<void>(nextTick);
    for (const { tabs } of this.devices) for (const tab of tabs) tab.observer.look(false);
    for (;;) {
      if (this.violation || this.judge.backlog > FRAMES_PER_BATCH) await this.#judge();
      if (isDone()) return true;
      const event = this.clock.next(limit);
      if (!event) return false;
      this.counters.add("steps");
      this.running = undefined;
      try {
        const work = event.run();
        if (work instanceof Promise) await work;
      } catch (error) {
        if (!this.running) throw error;
        this.threw(error);
      }
      const tab = this.running as Environment["running"];
      if (!tab) continue;
      // A tick that is asked for by a microtask comes after all other microtasks.
      await new Promise<void>(nextTick);
      tab.observer.look(false);
    }
  }

  async #judge(quiet: readonly SimTab[] = []): Promise<void> {
    await this.judge.catchUp(this.violation ? [] : quiet.flatMap(({ observer }) => observer.last ?? []));
    for (const tab of this.violation ? [] : quiet) this.tracker.audit(tab, tab.user, tab.db.writes.get());
    if (this.violation) throw this.violation;
  }

  async #sql(verb: string, table: string, row: Row): Promise<void> {
    await this.ask(encode({ sql: { verb, table, row } }));
    this.log?.(`commit ${this.commit}: SQL ${verb} ${table} ${encode(row)}`);
  }
}
