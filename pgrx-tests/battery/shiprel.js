import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { BUILD } from "../harness/paths.js";

/** A conversation with simulator/examples/verdicts, which ends by itself when its input does. */
export class ShipRel {
  #child = spawn(join(BUILD, "examples/verdicts"), { stdio: ["pipe", "pipe", "inherit"] });
  #lines = createInterface({ input: this.#child.stdout })[Symbol.asyncIterator]();

  /** The request is JSON text, so that arguments reach ShipRel as the client spelled them. */
  async ask(request) {
    this.#child.stdin.write(`${request}\n`);
    const { value, done } = await this.#lines.next();
    if (done) throw new Error(`ShipRel ended without answering ${request.slice(0, 2000)}`);
    return JSON.parse(value);
  }

  close() {
    this.#child.stdin.end();
    return once(this.#child, "close");
  }
}
