/** Why a query has no current rows, or why a write did not apply. */
export interface Failure {
  readonly code: FailureCode;
  readonly message: string;
  readonly sqlstate?: string;
  readonly constraint?: string;
  /** For a write, the id that `db.writes.retry` and `db.writes.dismiss` take. */
  readonly write?: number;
}

type FailureCode =
  | ("network" | "offline" | "guest" | "closed" | "storage" | "schema_changed" | "refused" | "writes_lost")
  | ("contract_changed" | "reload_required" | "not_loaded" | "undone")
  | ("bad_request" | "query_refused" | "bad_token" | "token_expired" | "not_found" | "wrong_method")
  | ("out_of_order" | "number_reused" | "cursor_expired" | "too_large" | "busy" | "unavailable");

/** Thrown at the call, before anything is shown, stored or sent. */
export class InvalidArgument extends TypeError {
  override readonly name = "InvalidArgument";
  /** The constraint that the arguments would break, if that is the cause. */
  readonly constraint: string | undefined;

  constructor(message: string, constraint?: string) {
    super(message);
    this.constraint = constraint;
  }
}

/** A call that gave no result, or a write that is not available now. */
export class CallFailed extends Error {
  override readonly name = "CallFailed";
  readonly failure: Failure;

  constructor(failure: Failure) {
    super(failure.message);
    this.failure = failure;
  }
}

/**
 * A query's result. At `as_of`, in milliseconds since 1970, `data` was known to be current.
 * With `partial`, it may lack rows that the client has never been sent.
 */
export type Synced<T> =
  | { readonly state: "idle" }
  | { readonly state: "loading" }
  | { readonly state: "refreshing"; readonly data: T; readonly partial: boolean }
  | { readonly state: "failure"; readonly failure: Failure }
  | {
      readonly state: "stale";
      readonly data: T;
      readonly partial: boolean;
      readonly as_of: number;
      readonly failure: Failure;
    }
  | { readonly state: "success"; readonly data: T; readonly as_of: number };

/** One row of a list. `Guess` is the row as predicted, which lacks what only the server can fill. */
export type Entry<Row, Guess = Row> =
  | { readonly state: "confirmed"; readonly value: Row }
  | { readonly state: "saving"; readonly value: Guess }
  | { readonly state: "pending"; readonly value: Guess; readonly filtered_out: boolean }
  | { readonly state: "corrected"; readonly value: Row; readonly from: Guess }
  | { readonly state: "failed"; readonly value: Guess; readonly base: Guess | null; readonly failure: Failure };

type Cases<Union extends { readonly state: string }, Result, States extends string = Union["state"]> = {
  readonly [State in States]: (value: Extract<Union, { readonly state: State }>) => Result;
};

function match<Union extends { readonly state: string }, Result>(value: Union, cases: Cases<Union, Result>): Result {
  return cases[value.state as Union["state"]](value as never);
}

export const Synced: {
  readonly match: <T, Result>(synced: Synced<T>, cases: Cases<Synced<T>, Result>) => Result;
} = { match };

export const Entry: {
  readonly match: <E extends Entry<unknown>, Result>(
    entry: E,
    cases: Cases<E, Result, Entry<unknown>["state"]>,
  ) => Result;
} = { match };
