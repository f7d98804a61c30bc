import type { Failure } from "../api/states.js";
import type { Cancel, Host } from "../host/host.js";
import { isTokenError } from "../protocol/wire.js";
import type { Channel } from "./exchange.js";

const FIRST_DELAY_MS = 250;
const LONGEST_DELAY_MS = 15_000;

/** Decides when to try again. */
export class Backoff {
  readonly #host: Host;
  readonly #firstMs: number;
  readonly #longestMs: number;
  #failures = 0;
  #cancels: Cancel[] = [];

  constructor({ host, retry }: Pick<Channel, "host" | "retry">) {
    const { first_ms = FIRST_DELAY_MS, longest_ms = Math.max(first_ms, LONGEST_DELAY_MS) } = retry ?? {};
    if (!(first_ms >= 10 && first_ms <= longest_ms && longest_ms <= 3_600_000)) {
      throw new TypeError("connect: retry needs 10 <= first_ms <= longest_ms <= 3600000");
    }
    this.#host = host;
    this.#firstMs = first_ms;
    this.#longestMs = longest_ms;
  }

  get waiting(): boolean {
    return this.#cancels.length > 0;
  }

  /** Returns false if there was no need to wait: tokens expire in the normal course of things. */
  retry(failure: Failure, run: () => void): boolean {
    const ceiling = Math.min(this.#longestMs, this.#firstMs * 2 ** this.#failures);
    if (this.#failures++ === 0 && isTokenError(failure)) {
      run();
      return false;
    }
    // Clients that lost a node together must not come back together.
    const jitter = (this.#host.randomBytes(1)[0] as number) / 256;
    const wake = () => {
      this.cancel();
      run();
    };
    this.#cancels = [this.#host.after((ceiling * (1 + jitter)) / 2, wake), this.#host.onOnline(wake)];
    return true;
  }

  succeeded(): void {
    this.#failures = 0;
  }

  cancel(): void {
    for (const cancel of this.#cancels.splice(0)) cancel();
  }
}
