import type { DeadLetter, Readable } from "../api/client.js";

/** Runs the generated client in a simulated world, and checks the laws at every step. */
export interface Simulator<Database> {
  readonly schedules: readonly Schedule[];
  /** Tells a story in a world with no rows. It rejects with a `Violation` if a law breaks. */
  run<T>(story: (sim: Sim<Database>) => Promise<T>, options?: Seeded): Promise<T>;
  /** One user goes offline, works and returns, while another keeps working. With no `flight`, all that is made up. */
  airplane(schedule: Schedule, flight?: Flight<Database>, options?: Seeded): Promise<void>;
}

export type Schedule = "round_trip" | "lost_answer" | "reload" | "crash" | "two_tabs" | "long_haul" | "bumpy_landing";

export interface Seeded {
  /** Decides every delay and every fault. The default is 1. */
  readonly seed?: number;
}

export interface Flight<Database> {
  /** The one who flies, and the one who stays. */
  readonly users: readonly [string, string];
  /** Puts in the first rows. */
  setup(sim: Sim<Database>): unknown;
  /** What each tab subscribes to. */
  queries(db: Database): readonly Readable<unknown>[];
  /** Called once, offline or just before. */
  aboard(db: Database): unknown;
  /** Called once, during the flight. */
  ground?(db: Database, sim: Sim<Database>): unknown;
  /** Called with the flyer's client, once all is quiet. */
  landed?(db: Database, sim: Sim<Database>): unknown;
}

export interface Sim<Database> {
  /** Writes as `psql` would: each a commit, past row security. */
  readonly sql: Sql;
  /** A browser with a disk of its own, in which `user` is signed in. */
  device(user: string): Device<Database>;
  /** Lets simulated time pass. Nothing happens but in this and in `settle`. */
  wait(ms: number): Promise<void>;
  /** Runs until every tab that is online and awake has caught up and has no queued write. */
  settle(): Promise<void>;
  /** From now on, each request meets one of these faults with this probability. */
  weather(probability: number, faults?: readonly Fault[]): void;
  /** Ends every stream. Clients have to catch up by hashes. */
  restartFanout(): Promise<void>;
}

export type Fault = "lost" | "unanswered" | "late" | "duplicated" | "stalled" | "torn" | "503" | "502" | "401";

type Cells = Readonly<Record<string, unknown>>;

export interface Sql {
  /** A column that is left out gets its default, or a made-up value if only Postgres can compute that. */
  insert(table: string, row: Cells): Promise<void>;
  /** `row` has the key and the new values. */
  update(table: string, row: Cells): Promise<void>;
  delete(table: string, key: Cells): Promise<void>;
  /** In the order of their key. */
  rows(table: string): Promise<Cells[]>;
}

export interface Device<Database> {
  open(): Tab<Database>;
  goOffline(): void;
  goOnline(): void;
}

export interface Tab<Database> {
  readonly db: Database;
  /** What `onDeadLetter` has been given. */
  readonly deadLetters: readonly DeadLetter[];
  /** Subscribes for as long as the tab is open. */
  watch<Query extends Readable<unknown>>(query: Query): Query;
  close(): void;
  /** Saves that are under way may or may not land. */
  crash(): void;
  freeze(): void;
  thaw(): void;
}

/** A broken law. Its message has the seed, and what led there. */
export interface Violation extends Error {
  /** From 1 to 7, or absent if the client threw or logged an error. */
  readonly law: number | undefined;
  readonly seed: number;
}
