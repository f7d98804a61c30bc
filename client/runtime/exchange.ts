import { type Credentials, tokenFailure } from "./credentials.js";
import type { Cancel, Host } from "./host.js";
import { isTokenError, parseError, type ServerError } from "./protocol.js";

/** A node that admits joins in turn can keep a request waiting long before it answers. */
const HEAD_TIMEOUT_MS = 120_000;
/** A stream is never silent for more than 15 seconds. */
const STALL_TIMEOUT_MS = 40_000;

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
export function exchange({ host, credentials, user, onOtherUser }: Link, request: Request): Exchange {
  const identity = credentials.get();
  let over = false;
  let status = 0;
  let errorBody = "";
  let stopRequest: Cancel | undefined;
  let stopWatchdog: Cancel | undefined;

  function cancel(): void {
    over = true;
    stopWatchdog?.();
    stopRequest?.();
  }

  function end(error?: ServerError): void {
    if (over) return;
    cancel();
    // An outage may outlast the token, or the sign-in.
    if (error && (isTokenError(error) || error.code === "network")) credentials.forget(identity);
    request.end(error);
  }

  function watch(ms: number): void {
    stopWatchdog?.();
    stopWatchdog = host.after(ms, () => end({ code: "network", message: `no answer for ${ms / 1000} seconds` }));
  }

  watch(HEAD_TIMEOUT_MS);
  identity.then(
    (given) => {
      if (over) return;
      if (given.user !== user) return onOtherUser();
      stopRequest = host.network.post(request.path, given.token, request.body, {
        head(code) {
          status = code;
          watch(STALL_TIMEOUT_MS);
          if (status === 200) request.accepted?.();
        },
        text(chunk) {
          watch(STALL_TIMEOUT_MS);
          if (status === 200) request.text(chunk);
          else errorBody += chunk;
        },
        end(problem) {
          if (problem !== undefined) end({ code: "network", message: problem });
          else end(status === 200 ? undefined : parseError(errorBody, status));
        },
      });
    },
    (error) => end(tokenFailure(error)),
  );
  return { cancel, fail: end };
}
