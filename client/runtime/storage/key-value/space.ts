// One user's part of a key-value store. A key is a path, each part of which is escaped and ends with a slash.

import { hex } from "../../values/text.js";

/** It rises whenever what is stored changes shape. Code that finds a higher one leaves the store alone. */
const FORMAT = 1;

export type Changes = Map<string, string | undefined>;

/** See `KeyValueStore`, which apps implement. */
export interface Pairs {
  read(prefix: string): Promise<readonly (readonly [key: string, value: string])[]>;
  write(changes: Changes, guard?: readonly [key: string, value: string]): Promise<boolean>;
}

export function path(...parts: readonly (string | number)[]): string {
  return parts.map((part) => `${encodeURIComponent(part)}/`).join("");
}

/** The keys under one prefix. Opening it again fences this one, since two writers would give two writes one number. */
export class Space {
  readonly #pairs: Pairs;
  readonly #prefix: string;
  readonly #guard: readonly [string, string];
  #work: Promise<unknown> = Promise.resolve();

  static async open(pairs: Pairs, prefix: string): Promise<Space> {
    const [[, format = `${FORMAT}`] = []] = await pairs.read(path("format"));
    if (Number(format) > FORMAT) throw new Error(`the storage has format ${format}, which is newer than this client`);
    const guard = [prefix + path("writer"), hex(crypto.getRandomValues(new Uint8Array(16)))] as const;
    await pairs.write(new Map([[path("format"), format], guard]));
    return new Space(pairs, prefix, guard);
  }

  private constructor(pairs: Pairs, prefix: string, guard: readonly [string, string]) {
    this.#pairs = pairs;
    this.#prefix = prefix;
    this.#guard = guard;
  }

  /** Each key under `start` with its value. The keys are whole, but for the space's own prefix. */
  async read(start: string): Promise<[key: string, value: string][]> {
    const found = await this.#pairs.read(this.#prefix + start);
    return found.map(([key, value]) => [key.slice(this.#prefix.length), value]);
  }

  async write(changes: Changes): Promise<void> {
    const whole = new Map(Array.from(changes, ([key, value]) => [this.#prefix + key, value]));
    if (!(await this.#pairs.write(whole, this.#guard)))
      throw new Error("another client has opened or wiped this storage");
  }

  /** Runs `work` when all that was begun here before it has ended. */
  inTurn<T>(work: () => Promise<T> | T): Promise<T> {
    const done = this.#work.then(work);
    this.#work = done.catch(() => {});
    return done;
  }
}
