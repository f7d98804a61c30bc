import type { Options } from "./api.js";
export interface Identity {
    readonly token?: string;
    /** The `sub` claim, or null for a guest. The server verifies it; here it only keeps users' data apart. */
    readonly user: string | null;
    /** The claims that outlast a refresh, as JSON. Any of them may decide what the user sees. */
    readonly claims?: string;
    /** Milliseconds since 1970. */
    readonly expires?: number;
}
/** Asks the app for a token, and keeps it until it is in doubt. */
export declare class Credentials {
    #private;
    constructor({ token, share }: Options);
    get(): Promise<Identity>;
    /** Requests that fail together share one new token. */
    forget(identity: Promise<Identity>): void;
    /** Whether the app has a newer token than `old`, which stays in use until it does. */
    renew(old: Identity): Promise<boolean>;
}
export declare function tokenFailure(error: unknown): {
    readonly code: "bad_token";
    readonly message: string;
};
