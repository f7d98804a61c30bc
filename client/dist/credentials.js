/** Asks the app for a token, and keeps it until it is in doubt. */
export class Credentials {
    #source;
    #current;
    constructor(source) {
        if (typeof source !== "function")
            throw new TypeError("connect: token must be a function that gives a JWT");
        this.#source = source;
    }
    get() {
        this.#current ??= (async () => identify(await this.#source()))();
        return this.#current;
    }
    /** Requests that fail together share one new token. */
    forget(identity) {
        if (this.#current === identity)
            this.#current = undefined;
    }
}
function identify(token) {
    try {
        const payload = atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"));
        const { sub } = JSON.parse(new TextDecoder().decode(Uint8Array.from(payload, (byte) => byte.charCodeAt(0))));
        if (typeof sub === "string")
            return { token, user: sub };
    }
    catch { }
    throw new Error("the token is not a JWT with a sub claim");
}
export function tokenFailure(error) {
    return { code: "bad_token", message: error instanceof Error ? error.message : String(error) };
}
