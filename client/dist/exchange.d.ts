import { type Credentials } from "./credentials.js";
import type { Cancel, Host } from "./host.js";
import { type ServerError } from "./protocol.js";
/** The way to the server, for one user. */
export interface Link {
    readonly host: Host;
    readonly credentials: Credentials;
    readonly user: string;
    /** Called in place of sending anything with another user's token. */
    readonly onOtherUser: () => void;
}
export interface Request {
    readonly path: string;
    readonly body: string;
    readonly accepted?: () => void;
    readonly text: (chunk: string) => void;
    /** Called once, unless the exchange is cancelled. */
    readonly end: (error?: ServerError) => void;
}
export interface Exchange {
    readonly cancel: Cancel;
    /** Ends the exchange for an error that was found in its body. */
    readonly fail: (error: ServerError) => void;
}
/** Makes one authorised request, under a watchdog. */
export declare function exchange({ host, credentials, user, onOtherUser }: Link, request: Request): Exchange;
