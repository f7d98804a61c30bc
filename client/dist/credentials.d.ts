import type { Options } from "./api.js";
export interface Identity {
    readonly token: string;
    /** The `sub` claim. The server verifies it; here it only keeps users' data apart. */
    readonly user: string;
}
/** Asks the app for a token, and keeps it until it is in doubt. */
export declare class Credentials {
    #private;
    constructor(source: Options["token"]);
    get(): Promise<Identity>;
    /** Requests that fail together share one new token. */
    forget(identity: Promise<Identity>): void;
}
export declare function tokenFailure(error: unknown): {
    readonly code: "bad_token";
    readonly message: string;
};
