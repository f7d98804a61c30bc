import type { DeadLetter, Readable, Write } from "../api/client.js";
import { createClient } from "../client.js";
import { type Core, cores } from "../core/internals.js";
import type { Cancel, Host } from "../host/host.js";
import type { Tab } from "./api.js";
import { inOrder } from "./clock.js";
import type { SimDevice } from "./device.js";
import { Seat } from "./lane.js";
import type { Made } from "./ledger.js";
import { Witness } from "./witness.js";
import type { World } from "./world.js";

export type Db = ReturnType<typeof createClient>;

/** The shipped client, on a host that is all simulated. */
export class SimTab implements Tab<Db> {
  readonly device: SimDevice;
  readonly name: string;
  readonly db: Db;
  readonly witness: Witness;
  readonly deadLetters: DeadLetter[] = [];
  /** The store that it last opened, and whose that is. */
  seat: Seat | undefined;
  user: string;
  readonly #world: World;
  readonly #seats: Seat[] = [];
  readonly #onOnline = new Set<() => void>();
  /** Its writes since it last changed users. */
  #own = new Set<Made>();
  /** What fell due while it was frozen. */
  #missed: (() => void)[] | undefined;
  #state: "open" | "closed" | "crashed" = "open";
  #losesSaves = false;

  constructor(device: SimDevice, name: string) {
    const { world } = device;
    const { ledger } = world;
    this.device = device;
    this.name = name;
    this.user = device.user;
    this.#world = world;
    world.log?.(`${name} opens`);
    const onDeadLetter = (letter: DeadLetter) => {
      this.deadLetters.push(letter);
      if (letter.kind === "lost") world.fail(5, `${name} says that the database has lost ${letter.count} writes`);
      else if (ledger.find(letter).tab === this) ledger.find(letter).told = letter.failure.code;
    };
    const options = { url: "", token: () => world.network.token(device.user), onDeadLetter };
    this.db = createClient(world.schema, options, this.#host());
    const inside = cores.get(this.db) as Core;
    this.witness = new Witness(world, this, inside);
    inside.observers.add({
      made: (write) => this.#made(write),
      ended(write, outcome) {
        if (write.kind === "server" && "code" in outcome) ledger.find(write).told = outcome.code;
      },
      stopped: () => {
        this.#own = new Set();
        this.witness.forget();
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
    for (const seat of this.#seats) seat.leave();
  }

  freeze(): void {
    if (!this.isAwake) return;
    this.#world.note("freeze", `${this.name} freezes`);
    this.#missed = [];
  }

  thaw(): void {
    const missed = this.#missed;
    if (!missed) return;
    this.#world.log?.(`${this.name} thaws`);
    this.#missed = undefined;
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
    const made = this.#world.ledger.add(this, write);
    this.#own.add(made);
    this.witness.expect(made);
  }

  #dismissed(id: number): Write | undefined {
    const { failed, dead } = this.db.writes.get();
    const write = [...failed, ...dead].find((each) => each.id === id);
    if (!write || write.kind === "lost") return undefined;
    const made = this.#world.ledger.find(write);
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
    const { clock, random, network, ledger } = world;
    const later = inOrder((run) => this.later(run, world.delay(4)));
    const open = (user: string | null) => {
      if (this.#state === "crashed") return new Promise<Seat>(() => {});
      this.user = user as string;
      this.seat = new Seat(this.device.lane(this.user), `${this.name}.${this.#seats.length}`, {
        later,
        disk: (run) => this.device.disk(() => this.#losesSaves || run()),
        copy: ledger.copy,
        hearsOfTheft: () => random.chance(0.5),
        saved: (queue) => ledger.saved(user as string, queue),
      });
      this.#seats.push(this.seat);
      return this.seat.open();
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
