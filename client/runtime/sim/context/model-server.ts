import { spawn } from "node:child_process";
import { env, nextTick } from "node:process";

interface PendingRequest {
  resolve(answer: never): void;
  reject(error: Error): void;
}

/** A conversation with `ship`, which plays Postgres and the fanout in any number of worlds. */
export class ModelServer {
  readonly #child;
  readonly #closed: Promise<void>;
  /** The answers come in the order of the requests. */
  readonly #pending: PendingRequest[] = [];
  #unsent = "";
  #unread = "";
  #failure: Error | undefined;
  #worlds = 0;

  constructor(model: string) {
    const ship = env.SHIP ?? "ship";
    this.#child = spawn(ship, ["test", "--model-server"], { stdio: ["pipe", "pipe", "inherit"] });
    this.#child.stdout.setEncoding("utf8").on("data", (text) => this.#read(text));
    // The pipe breaks only when the process has ended, which the two events below tell of.
    this.#child.stdin.on("error", () => {});
    this.#child.on("error", (cause) => {
      this.#fail(new Error(`cannot run "${ship}": put ship on the PATH, or its path in SHIP`, { cause }));
    });
    this.#closed = new Promise((resolve) => this.#child.on("close", resolve));
    void this.#closed.then(() => this.#fail(new Error("the simulation is over, or its server has failed")));
    this.#child.stdin.write(`${model}\n`);
  }

  newWorld(): number {
    return ++this.#worlds;
  }

  /**
   * Gives the world's last commit, the answer, and when its fanout must next run.
   * `request` is JSON. The requests of one tick share a write.
   */
  ask<T>(world: number, seed: number, now: number, request: string): Promise<readonly [number, T, number | null]> {
    if (this.#failure) return Promise.reject(this.#failure);
    if (!this.#unsent) nextTick(() => this.#flush());
    this.#unsent += `[${world},${seed},${now},${request.replaceAll("\n", " ")}]\n`;
    return new Promise((resolve, reject) => this.#pending.push({ resolve, reject }));
  }

  close(): Promise<void> {
    this.#flush();
    this.#child.stdin.end();
    return this.#closed;
  }

  #flush(): void {
    if (this.#unsent) this.#child.stdin.write(this.#unsent);
    this.#unsent = "";
  }

  #read(text: string): void {
    const lines = (this.#unread + text).split("\n");
    this.#unread = lines.pop() as string;
    for (const line of lines) {
      const answer = JSON.parse(line);
      const pending = this.#pending.shift();
      if (Array.isArray(answer)) pending?.resolve(answer as never);
      else pending?.reject(Object.assign(new Error(answer.message), answer));
    }
  }

  #fail(error: Error): void {
    this.#failure ??= error;
    for (const pending of this.#pending.splice(0)) pending.reject(this.#failure);
  }
}
