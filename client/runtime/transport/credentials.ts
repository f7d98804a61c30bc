import type { Options } from "../api/client.js";

export interface Identity {
  readonly token?: string;
  /** The `sub` claim, or null for a guest. The server verifies it; here it only keeps users' data apart. */
  readonly user: string | null;
  /** The claims that outlast a refresh, as JSON. Any of them may decide what the user sees. */
  readonly claims?: string;
  /** Milliseconds since 1970. */
  readonly expires?: number;
}

const PER_TOKEN = ["exp", "iat", "nbf", "jti", "nonce", "at_hash"];

/** Asks the app for a token, and keeps it until a request fails in a way that a new one may mend. */
export class Credentials {
  readonly #source: Options["token"];
  #current: Promise<Identity> | undefined;

  constructor({ token, share }: Options) {
    if (share !== undefined && (typeof share !== "string" || !/^[!-~]+$/.test(share))) {
      throw new TypeError("connect: share must be the token of a share link");
    }
    if (typeof token !== "function" && (token !== undefined || !share)) {
      throw new TypeError("connect: token must be a function that gives a JWT");
    }
    this.#source = token;
  }

  get(): Promise<Identity> {
    this.#current ??= this.#ask();
    return this.#current;
  }

  /** Requests that fail together share one new token. */
  forget(identity: Promise<Identity>): void {
    if (this.#current === identity) this.#current = undefined;
  }

  /** Whether the app has a newer token than `old`, which stays in use until it does. */
  async renew(old: Identity): Promise<boolean> {
    const next = this.#ask();
    const { token } = await next.catch(() => old);
    if (token !== old.token) this.#current = next;
    return token !== old.token;
  }

  async #ask(): Promise<Identity> {
    return this.#source ? identify(await this.#source()) : { user: null };
  }
}

function identify(token: string): Identity {
  try {
    const payload = atob((token.split(".")[1] as string).replaceAll("-", "+").replaceAll("_", "/"));
    const all = JSON.parse(new TextDecoder().decode(Uint8Array.from(payload, (byte) => byte.charCodeAt(0))));
    const claims = JSON.stringify(
      Object.entries(all)
        .filter(([name]) => !PER_TOKEN.includes(name))
        .sort(),
    );
    if (typeof all.sub === "string") return { token, user: all.sub, claims, expires: all.exp * 1000 };
  } catch {}
  throw new Error("the token is not a JWT with a sub claim");
}

export function tokenFailure(error: unknown) {
  return { code: "bad_token", message: error instanceof Error ? error.message : String(error) } as const;
}
