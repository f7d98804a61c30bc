import { execFileSync, spawn } from "node:child_process";
import { EventEmitter } from "node:events";
import { readFileSync } from "node:fs";
import { until } from "./wait.js";

const running = new Set();
process.on("exit", () => {
  for (const program of running) program.abandon();
});
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

/** Spawn options for an ordinary user: ourselves, unless we are root. */
export const ORDINARY_USER = process.getuid() === 0 ? { uid: idOfNobody("-u"), gid: idOfNobody("-g") } : {};

/**
 * A child process that does not outlive the test file. `env` adds to ours; an undefined value removes.
 * With `memoryCap`, allocations fail once it, or any one of its children, has that many bytes of private memory.
 * `deadlineMs` is how long it may take to print something, or to end.
 */
export class Program extends EventEmitter {
  stdout = "";
  stderr = "";
  /** `{ code, signal }`, once it has ended. */
  exit;
  #child;
  #lastResort;
  #deadlineMs;

  constructor(file, args, { env, input, memoryCap, deadlineMs, lastResort = "SIGKILL", ...options } = {}) {
    super();
    this.name = file;
    this.#lastResort = lastResort;
    this.#deadlineMs = deadlineMs;
    const inherited = Object.entries(process.env).filter(([name]) => !/^(PG|SHIP_(?!LOG$)|DATABASE_URL$)/.test(name));
    const [program, ...rest] = [...(memoryCap ? ["prlimit", `--data=${memoryCap}`] : []), file, ...args];
    this.#child = spawn(program, rest, { ...options, env: { ...Object.fromEntries(inherited), ...env } });
    running.add(this);
    // A program that ends before it has read its input reports that by its exit code.
    this.#child.stdin.on("error", () => {}).end(input);
    for (const stream of ["stdout", "stderr"]) {
      this.#child[stream].setEncoding("utf8").on("data", (text) => {
        this[stream] += text;
        this.emit("change");
      });
    }
    this.#child.on("error", (error) => {
      this.stderr += error.message;
    });
    this.#child.on("close", (code, signal) => {
      running.delete(this);
      this.exit = { code, signal };
      this.emit("change");
    });
  }

  /** The match of `pattern` in what it prints, past the offset `from`. */
  printed(pattern, stream = "stdout", from = 0) {
    const check = () => {
      const match = this[stream].slice(from).match(pattern);
      if (!match && this.exit) throw new Error(`${this.name} ended before printing ${pattern}\n${this.stderr}`);
      return match;
    };
    return until(this, check, () => `${this.name} to print ${pattern}\n${this.stderr}`, this.#deadlineMs);
  }

  get pid() {
    return this.#child.pid;
  }

  ended() {
    return until(
      this,
      () => this.exit,
      () => `${this.name} to end\n${this.stderr}`,
      this.#deadlineMs,
    );
  }

  signal(signal) {
    this.#child.kill(signal);
  }

  stop(signal = "SIGTERM") {
    this.signal(signal);
    return this.ended();
  }

  abandon() {
    this.signal(this.#lastResort);
  }

  /** The most memory that it has had resident. */
  peakBytes() {
    return this.#memory("VmHWM");
  }

  residentBytes() {
    return this.#memory("VmRSS");
  }

  #memory(name) {
    return 1024 * Number(readFileSync(`/proc/${this.#child.pid}/status`, "utf8").match(`${name}:\\s*(\\d+)`)[1]);
  }
}

/** Runs a program to its end and returns its output. It rejects with stderr if the program fails. */
export async function run(file, args, options) {
  const program = new Program(file, args, options);
  const { code } = await program.ended();
  if (code !== 0) throw new Error(`${file} failed with ${code}:\n${program.stderr}${program.stdout.slice(-8000)}`);
  return program.stdout;
}

function idOfNobody(flag) {
  return Number(execFileSync("id", [flag, "nobody"]));
}
