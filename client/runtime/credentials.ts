import type { Options } from "./api.js";

export interface Identity {
  readonly token: string;
  /** The `sub` claim. The server verifies it; here it only keeps users' data apart. */
  readonly user: string;
}

/** Asks the app for a token, and keeps it until it is in doubt. */
export class Credentials {
  readonly #source: Options["token"];
  #current: Promise<Identity> | undefined;

  constructor(source: Options["token"]) {
    if (typeof source !== "function") throw new TypeError("connect: token must be a function that gives a JWT");
    this.#source = source;
  }

  get(): Promise<Identity> {
    this.#current ??= (async () => identify(await this.#source()))();
    return this.#current;
  }

  /** Requests that fail together share one new token. */
  forget(identity: Promise<Identity>): void {
    if (this.#current === identity) this.#current = undefined;
  }
}

function identify(token: string): Identity {
  try {
    const payload = atob((token.split(".")[1] as string).replaceAll("-", "+").replaceAll("_", "/"));
    const { sub } = JSON.parse(new TextDecoder().decode(Uint8Array.from(payload, (byte) => byte.charCodeAt(0))));
    if (typeof sub === "string") return { token, user: sub };
  } catch {}
  throw new Error("the token is not a JWT with a sub claim");
}

export function tokenFailure(error: unknown) {
  return { code: "bad_token", message: error instanceof Error ? error.message : String(error) } as const;
}
