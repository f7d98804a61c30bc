import type { DeadLetter, Readable, Write } from "../../api/client.js";
import { createClient } from "../../client.js";
import { type Core, cores } from "../../core/internals.js";
import type { Cancel, Host } from "../../host/host.js";
import type { Tab } from "../api.js";
import { TabObserver } from "../checks/tab-observer.js";
import type { Made } from "../checks/write-tracker.js";
import { inOrder } from "../context/clock.js";
import type { Environment } from "./environment.js";
import { SimStore, type TabGroup } from "./tab-group.js";

export type Db = ReturnType<typeof createClient>;

/** What a tab needs of its browser. */
export interface TabDevice {
  readonly world: Environment;
  readonly user: string;
  readonly isOnline: boolean;
  tabs: SimTab[];
  disk(run: () => void): void;
  group(user: string): TabGroup;
}

/** The shipped client, on a host that is all simulated. */
export class SimTab implements Tab<Db> {
  readonly device: TabDevice;
  readonly name: string;
  readonly db: Db;
  readonly observer: TabObserver;
  readonly deadLetters: DeadLetter[] = [];
  /** The store that it last opened, and whose that is. */
  store: SimStore | undefined;
  user: string;
  readonly #world: Environment;
  readonly #stores: SimStore[] = [];
  readonly #onOnline = new Set<() => void>();
  /** Its writes since it last changed users. */
  #own = new Set<Made>();
  /** What fell due while it was frozen. */
  #missed: (() => void)[] | undefined;
  #state: "open" | "closed" | "crashed" = "open";
  #losesSaves = false;
  #isInDebugger = false;

  constructor(device: TabDevice, name: string) {
    const { world } = device;
    const { tracker } = world;
    this.device = device;
    this.name = name;
    this.user = device.user;
    this.#world = world;
    world.log?.(`${name} opens`);
    const onDeadLetter = (letter: DeadLetter) => {
      this.deadLetters.push(letter);
      if (letter.kind === "lost") world.fail(5, `${name} says that the database has lost ${letter.count} writes`);
      else if (tracker.find(letter).tab === this) tracker.find(letter).told = letter.failure.code;
    };
    const recent = { queries: world.random.pick([0, 3, 12]) };
    const options = { url: "", token: () => world.network.token(device.user), onDeadLetter, recent };
    this.db = createClient(world.schema, options, this.#host());
    const core = cores.get(this.db) as Core;
    this.observer = new TabObserver(world, world.tracker, world.judge, this, core);
    core.observers.add({
      made: (write) => this.#made(write),
      ended(write, outcome) {
        if (write.kind === "server" && "code" in outcome) tracker.find(write).told = outcome.code;
      },
      stopped: () => {
        this.#own = new Set();
        this.observer.forget();
      },
    });
    const { retry, dismiss } = this.db.writes;
    Object.assign(this.db.writes, {
      retry: (id: number) => {
        const write = this.#dismissed(id);
        if (write) this.#made(write);
        retry(id);
      },
      dismiss: (id: number) => {
        this.#dismissed(id);
        dismiss(id);
      },
    });
  }

  get isAwake(): boolean {
    return this.#state === "open" && !this.#missed;
  }

  isOwn(made: Made): boolean {
    return this.#own.has(made);
  }

  watch<Query extends Readable<unknown>>(query: Query): Query {
    query.subscribe(() => {});
    return query;
  }

  close(): void {
    if (this.#state !== "open") return;
    this.thaw();
    this.#world.note("closed tab", `${this.name} closes`);
    this.#leave("closed");
    void this.db.close().then(() => {
      for (const made of this.#own) made.isSafe = true;
    });
  }

  crash(): void {
    if (this.#state !== "open") return;
    this.#losesSaves = this.#world.random.chance(0.5);
    this.#world.note(
      "crash",
      `${this.name} crashes, and the saves under way ${this.#losesSaves ? "are lost" : "land"}`,
    );
    this.#leave("crashed");
    this.#world.network.drop(this);
    for (const store of this.#stores) store.leave();
  }

  freeze(): void {
    if (!this.isAwake) return;
    this.#isInDebugger = this.#world.random.chance(0.3);
    this.#world.note("freeze", `${this.name} freezes${this.#isInDebugger ? ", and loses its messages" : ""}`);
    this.#missed = [];
  }

  thaw(): void {
    const missed = this.#missed;
    if (!missed) return;
    this.#world.log?.(`${this.name} thaws`);
    this.#missed = undefined;
    // In a browser, the leader looks into the inbox every few seconds.
    if (this.#isInDebugger) missed.push(() => this.store?.lead?.collect());
    for (const run of missed) this.later(run, this.#world.delay(5));
  }

  wentOnline(): void {
    for (const run of this.#onOnline) this.later(() => this.#onOnline.has(run) && run(), this.#world.delay(5));
  }

  later(run: () => void, ms: number): void {
    this.#world.clock.soon(ms, () => this.#run(run));
  }

  #run(run: () => void): void {
    if (this.#state === "crashed") return;
    if (this.#missed) return void this.#missed.push(run);
    this.#world.running = this;
    run();
  }

  #made(write: Omit<Write, "id">): void {
    const made = this.#world.tracker.add(this, write);
    this.#own.add(made);
    this.observer.expect(made);
  }

  #dismissed(id: number): Write | undefined {
    const { failed, dead } = this.db.writes.get();
    const write = [...failed, ...dead].find((each) => each.id === id);
    if (!write || write.kind === "lost") return undefined;
    const made = this.#world.tracker.find(write);
    made.isDismissed = true;
    this.#world.log?.(`${this.name} dismisses #${made.serial}`);
    return write;
  }

  #leave(state: "closed" | "crashed"): void {
    this.#state = state;
    this.device.tabs = this.device.tabs.filter((tab) => tab !== this);
  }

  #host(): Host {
    const world = this.#world;
    const { clock, random, network, tracker } = world;
    const later = inOrder((run) => this.later(run, world.delay(4)));
    const open = (user: string | null) => {
      if (this.#state === "crashed") return new Promise<SimStore>(() => {});
      this.user = user as string;
      this.store = new SimStore(this.device.group(this.user), `${this.name}.${this.#stores.length}`, {
        later,
        disk: (run) => this.device.disk(() => this.#losesSaves || run()),
        copy: tracker.copy,
        hearsOfTheft: () => this.#isInDebugger || random.chance(0.5),
        losesMessages: () => !!this.#missed && this.#isInDebugger,
        saved: (queue) => tracker.saved(user as string, queue),
      });
      this.#stores.push(this.store);
      return this.store.open();
    };
    return {
      network: {
        post: (...request) => (this.#state === "crashed" ? () => {} : network.post(this, ...request)),
      },
      storage: { open, wipe: () => Promise.reject(new Error("the simulator cannot wipe a disk")) },
      now: () => clock.now,
      after: (ms, run): Cancel => {
        let isDue = true;
        const cancel = clock.timer(ms, () => this.#run(() => isDue && run()));
        return () => {
          isDue = false;
          cancel();
        };
      },
      onOnline: (run) => {
        this.#onOnline.add(run);
        return () => this.#onOnline.delete(run);
      },
      randomBytes: (count) => random.bytes(count),
      report: (error) => world.threw(error),
    };
  }
}
