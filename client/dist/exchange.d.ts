import { type Credentials } from "./credentials.js";
import type { Cancel, Host } from "./host.js";
import { type ServerError } from "./protocol.js";
/** The way to the server, for whoever the token names. */
export interface Channel {
    readonly host: Host;
    readonly credentials: Credentials;
}
/** The way to the server, for one user or a guest. */
export interface Link extends Channel {
    readonly user: string | null;
    readonly share: string | undefined;
    /** Called in place of sending anything with another user's token. */
    readonly onOtherUser: () => void;
}
export interface Request {
    readonly path: string;
    readonly body: string;
    readonly share?: string;
    /** Called when the request's token is about to expire, and a newer one is at hand. */
    readonly renewed?: () => void;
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
export declare function exchange(link: Channel | Link, request: Request): Exchange;
