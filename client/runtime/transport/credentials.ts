import type { Options } from "../api/client.js";
import type { Schema } from "../schema/schema.js";
import type { Owner } from "../storage/records.js";
import { identical } from "../values/type.js";

export interface Identity extends Owner {
  readonly token?: string;
  /** Milliseconds since 1970. */
  readonly expires?: number;
  /** Whether this token may send writes that were made under `claims`. */
  readonly accepts?: (claims: string) => boolean;
}

export const GUEST: Identity = { user: null, claims: "" };

/** These differ in every token, by the JWT and OpenID Connect standards. */
const PER_TOKEN = ["exp", "iat", "nbf", "jti", "nonce", "at_hash"];

/** Asks the app for a token, and keeps it until a request fails in a way that a new one may mend. */
export class Credentials {
  readonly #source: Options["token"];
  readonly #claims: Schema["claims"];
  #current: Promise<Identity> | undefined;

  constructor({ token, share, claims }: Options, read: Schema["claims"] = []) {
    if (share !== undefined && (typeof share !== "string" || !/^[!-~]+$/.test(share))) {
      throw new TypeError("connect: share must be the token of a share link");
    }
    if (typeof token !== "function" && (token !== undefined || !share)) {
      throw new TypeError("connect: token must be a function that gives a JWT");
    }
    this.#source = token;
    this.#claims = claims ?? read;
  }

  get(): Promise<Identity> {
    this.#current ??= this.#ask();
    return this.#current;
  }

  /** Whom an earlier token named, if it is one. It is never sent. */
  recall(token: Options["lastToken"]): Identity | undefined {
    try {
      return token && this.#source ? identify(token, this.#claims) : undefined;
    } catch {
      return undefined;
    }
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
    return this.#source ? identify(await this.#source(), this.#claims) : GUEST;
  }
}

export function isSameOwner(a: Owner, b: Owner): boolean {
  return a.user === b.user && a.claims === b.claims;
}

/** With no `names`, any claim may matter. */
function identify(token: string, names: Schema["claims"]): Identity {
  try {
    const payload = atob((token.split(".")[1] as string).replaceAll("-", "+").replaceAll("_", "/"));
    const all = JSON.parse(new TextDecoder().decode(Uint8Array.from(payload, (byte) => byte.charCodeAt(0))));
    const read = names ?? Object.keys(all).filter((name) => !PER_TOKEN.includes(name));
    const claims = read.length ? JSON.stringify(read.toSorted().map((name) => [name, all[name]])) : "";
    const accepts = (theirs: string) => {
      const made = Object.fromEntries(JSON.parse(theirs || "[]"));
      // A list with `sub` has every claim of its token, whether the database reads it or not.
      return ("sub" in made ? read : Object.keys(made)).every((name) =>
        identical(made[name] ?? null, all[name] ?? null),
      );
    };
    if (typeof all.sub === "string") return { token, user: all.sub, claims, accepts, expires: all.exp * 1000 };
  } catch {}
  throw new Error("the token is not a JWT with a sub claim");
}

export function tokenFailure(error: unknown) {
  return { code: "bad_token", message: error instanceof Error ? error.message : String(error) } as const;
}
