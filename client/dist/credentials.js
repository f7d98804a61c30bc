const PER_TOKEN = ["exp", "iat", "nbf", "jti", "nonce", "at_hash"];
/** Asks the app for a token, and keeps it until it is in doubt. */
export class Credentials {
    #source;
    #current;
    constructor({ token, share }) {
        if (share !== undefined && (typeof share !== "string" || !/^[!-~]+$/.test(share))) {
            throw new TypeError("connect: share must be the token of a share link");
        }
        if (typeof token !== "function" && (token !== undefined || !share)) {
            throw new TypeError("connect: token must be a function that gives a JWT");
        }
        this.#source = token;
    }
    get() {
        this.#current ??= this.#ask();
        return this.#current;
    }
    /** Requests that fail together share one new token. */
    forget(identity) {
        if (this.#current === identity)
            this.#current = undefined;
    }
    /** Whether the app has a newer token than `old`, which stays in use until it does. */
    async renew(old) {
        const next = this.#ask();
        const { token } = await next.catch(() => old);
        if (token !== old.token)
            this.#current = next;
        return token !== old.token;
    }
    async #ask() {
        return this.#source ? identify(await this.#source()) : { user: null };
    }
}
function identify(token) {
    try {
        const payload = atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"));
        const all = JSON.parse(new TextDecoder().decode(Uint8Array.from(payload, (byte) => byte.charCodeAt(0))));
        const claims = JSON.stringify(Object.entries(all)
            .filter(([name]) => !PER_TOKEN.includes(name))
            .sort());
        if (typeof all.sub === "string")
            return { token, user: all.sub, claims, expires: all.exp * 1000 };
    }
    catch { }
    throw new Error("the token is not a JWT with a sub claim");
}
export function tokenFailure(error) {
    return { code: "bad_token", message: error instanceof Error ? error.message : String(error) };
}
