import type { RetryPolicy } from "../api/client.js";
import type { Cancel, Host } from "../host/host.js";
import { isTokenError, parseError, parseObject, type ServerError } from "../protocol/wire.js";
import type { Owner } from "../storage/records.js";
import { type Credentials, type Identity, isSameOwner, tokenFailure } from "./credentials.js";

/** A node that admits resyncs in turn can keep a request waiting long before it answers. */
const HEAD_TIMEOUT_MS = 120_000;
/** A stream is never silent for more than 15 seconds. */
const STALL_TIMEOUT_MS = 40_000;

/** A token is renewed this long before it expires, or halfway there if that is later. */
const RENEWAL_LEAD_MS = 30_000;
/** Timers overflow at 25 days. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** The way to the server, for whoever the token names. */
export interface Channel {
  readonly host: Host;
  readonly credentials: Credentials;
  readonly retry: RetryPolicy | undefined;
}

/** The way to the server, for one user or a guest. */
export interface Link extends Channel, Owner {
  readonly share: string | undefined;
  /** Called in place of sending anything with the token of another user, or with other claims. */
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
export function exchange(link: Channel | Link, request: Request): Exchange {
  const { host, credentials } = link;
  const identity = credentials.get();
  let over = false;
  let status = 0;
  let errorBody = "";
  /** An answer that is late begins with spaces, and its status cannot tell whether it is an error. */
  let late: boolean | undefined;
  let stopRequest: Cancel | undefined;
  let stopWatchdog: Cancel | undefined;
  let stopRenewal: Cancel | undefined;

  function cancel(): void {
    over = true;
    stopWatchdog?.();
    stopRenewal?.();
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

  function renewInTime(old: Identity): void {
    const left = (old.expires ?? 0) - host.now();
    // By a clock that runs ahead, every token is about to expire.
    if (!(left > 1000)) return;
    stopRenewal = host.after(Math.min(LONGEST_TIMER_MS, Math.max(left - RENEWAL_LEAD_MS, left / 2)), async () => {
      if ((await credentials.renew(old)) && !over) request.renewed?.();
    });
  }

  watch(HEAD_TIMEOUT_MS);
  identity.then(
    (given) => {
      if (over) return;
      if ("user" in link && !isSameOwner(given, link)) return link.onOtherUser();
      if (request.renewed) renewInTime(given);
      stopRequest = host.network.post(request.path, { token: given.token, share: request.share }, request.body, {
        head(code) {
          status = code;
          watch(STALL_TIMEOUT_MS);
          if (status === 200) request.accepted?.();
        },
        text(chunk) {
          watch(STALL_TIMEOUT_MS);
          if (chunk) late ??= chunk[0] === " ";
          if (status === 200) request.text(chunk);
          if (status !== 200 || late) errorBody += chunk;
        },
        end(problem) {
          if (problem !== undefined) end({ code: "network", message: problem });
          else if (status !== 200 || (late && "error" in (parseObject(errorBody) ?? {})))
            end(parseError(errorBody, status));
          else end();
        },
      });
    },
    (error) => end(tokenFailure(error)),
  );
  return { cancel, fail: end };
}
