// What goes with the messages of docs/reference/protocol.md. Their types are in `messages.d.ts`, which
// `scripts/build-client` generates from shiprel.

import type { Failure } from "../api/states.js";
import type { ApiError, Cell, ErrorCode, ResultState, RowsEvent, ScopeEvent, StateEvent } from "./messages.js";

export type Cells = readonly Cell[];

/** How one query's rows are laid out, and what else has to stay with them on disk and between tabs. */
export interface Layout extends Pick<ScopeEvent, "tag" | "columns" | "key" | "definition" | "labels"> {
  /** The call that they answer, if the scope serves calls with other limits too. */
  readonly asked?: string;
  /** Set if they are the result of a rerun. */
  readonly state?: ResultState;
}

/** A `scope`, `rows` or `state` event. */
export type QueryEvent = (ScopeEvent & Layout) | (RowsEvent & Partial<StateEvent>);

/** Why a request failed, by the server's word or by the client's own. */
export type ServerError = Failure & Pick<ApiError, "query" | "settled">;

/** The reader handles `unknown_stream` by itself. `tsc` requires `Failure` to have every other code. */
type ReportedError = ApiError & { readonly code: Exclude<ErrorCode, "unknown_stream"> };

export const CONTRACT_CHANGED = "SY001";

export const MAX_WRITES_PER_REQUEST = 500;
/** A write that is larger than this travels alone. */
export const MAX_REQUEST_BYTES = 1_000_000;
export const MAX_WRITE_BYTES = 4_194_304;
export const MAX_OP_BYTES = 262_144;

export function parseObject(json: string): object | undefined {
  try {
    const value: unknown = JSON.parse(json);
    return typeof value === "object" && value ? value : undefined;
  } catch {
    return undefined;
  }
}

/** The error in a response's body or an `error` event. A proxy may answer with anything. */
export function parseError(body: string, status: number): ServerError {
  const { error } = (parseObject(body) ?? {}) as { readonly error?: ReportedError };
  if (typeof error?.code === "string" && typeof error.message === "string") return error;
  const code = status === 401 ? "bad_token" : status === 413 ? "too_large" : "unavailable";
  return { code, message: `the server answered with status ${status}` };
}

/** Joins two JSON objects as text, since parsing an argument could round it. */
export function splice(first: string, second: string): string {
  return `${first.slice(0, -1)},${second.slice(1)}`;
}

export function isTokenError({ code }: Failure): boolean {
  return code === "bad_token" || code === "token_expired";
}

/** Whether sending the same request again is pointless. */
export function isRejection({ code }: Failure): boolean {
  return code === "bad_request" || code === "too_large" || code === "query_refused";
}

/** Whether a failure shows that the server has been deployed since this code was generated. */
export function isOutdated({ code, sqlstate }: Failure): boolean {
  const isUndeclared = code === "query_refused" && (sqlstate === "42883" || sqlstate === "42704");
  return isUndeclared || code === "reload_required" || code === "contract_changed" || code === "schema_changed";
}

/** Commit times may be a little out of order, and a restore takes positions back, so it takes both to compare. */
export function isLater(cursor: string, other: string | undefined): boolean {
  const parts = (text = "") => text.split("-").map((hex) => Number.parseInt(hex, 16) || 0);
  const [[seq = 0, time = 0], [otherSeq = 0, otherTime = 0]] = [parts(cursor), parts(other)];
  return Math.abs(time - otherTime) > 1e6 ? time > otherTime : seq > otherSeq;
}
