// The functions that only the server can run: `server` mutations and fetches.

import { CallFailed } from "../api/states.js";
import type { Core, Fetch } from "../core/internals.js";
import type { Cell, FetchResponse } from "../protocol/messages.js";
import { isTokenError, parseObject } from "../protocol/wire.js";
import { bind } from "../schema/call.js";
import type { Mutation, Outcome, Params, Waiter } from "../schema/schema.js";
import { exchange } from "../transport/exchange.js";
import type { Type } from "../values/type.js";

/** A function's parameters and result. One that returns `void` has no columns. */
export interface Signature {
  readonly params: Params;
  readonly columns: readonly (readonly [name: string, type: Type])[];
  /** It returns any number of rows. */
  readonly many?: true;
  /** Each row is a bare value. */
  readonly scalar?: true;
}

export function server(signature: Signature, contract: string): Mutation {
  const promise: Mutation["promise"] = (start) => resultOf(signature, start);
  return { kind: "server", contract, params: signature.params, checks: [], ops: () => [], onlineOnly: true, promise };
}

export function fetched(signature: Signature): Fetch {
  return (core, name, args) =>
    resultOf(signature, (waiter) => {
      core.assertSignedIn();
      post(core, bind(name, signature.params, args).json, waiter);
    });
}

export function post(core: Core, body: string, waiter: Waiter, isRetry = false): void {
  let answer = "";
  const { fail } = exchange(core, {
    path: "v1/fetch",
    body,
    text: (chunk) => {
      answer += chunk;
    },
    end(error) {
      core.closers.delete(close);
      if (error && isTokenError(error) && !isRetry) return post(core, body, waiter, true);
      const { rows } = (parseObject(answer) ?? {}) as Partial<FetchResponse>;
      waiter(error ?? rows ?? { code: "network", message: "the answer has no rows" });
    },
  });
  const close = () => fail({ code: "closed", message: "the client was closed before the answer came" });
  core.closers.add(close);
}

async function resultOf({ columns, many, scalar }: Signature, start: (waiter: Waiter) => void): Promise<unknown> {
  const outcome = await new Promise<Outcome>(start);
  if ("code" in outcome) throw new CallFailed(outcome);
  if (!columns.length) return undefined;
  const rows = outcome.map((cells) => {
    if (cells.length < columns.length) {
      throw new CallFailed({ code: "schema_changed", message: "the function ran, but its result has other columns" });
    }
    const fields = columns.map(([name, { read }], at) => {
      const cell = cells[at] as Cell;
      return [name, read && cell !== null ? read(cell) : cell] as const;
    });
    return scalar ? fields[0]?.[1] : Object.fromEntries(fields);
  });
  return many ? rows : (rows[0] ?? null);
}
