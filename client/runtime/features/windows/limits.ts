// The arguments that are counts of rows.

import type { Layout } from "../../protocol/wire.js";
import type { Scope } from "../../replica/scope.js";
import { type Call, toCall } from "../../schema/call.js";
import type { Params, Query, Row } from "../../schema/schema.js";
import { toJson } from "../../values/type.js";

const askedArgs = new WeakMap<Layout, Row>();

/** As in SQL, null is no limit. */
export function countOf(limit: Query["limit"], args: Row): number {
  return Number((typeof limit === "string" ? args[limit] : limit) ?? Number.POSITIVE_INFINITY);
}

/** The arguments that a scope's rows were sent for. Only the limits among them can be relied on. */
export function heldArgs({ layout, call }: Scope): Row {
  if (!layout?.asked) return call.args;
  if (!askedArgs.has(layout)) askedArgs.set(layout, JSON.parse(layout.asked).args);
  return askedArgs.get(layout) as Row;
}

/** The JSON of a call, without the arguments in `omitted`. */
export function spell({ name, args }: Call, params: Params, omitted: readonly string[] = []): string {
  const given = Object.entries(params).filter(([key]) => !omitted.includes(key));
  const members = given.map(([key, { type }]) => `${JSON.stringify(key)}:${toJson(type, args[key])}`);
  return toCall(name, args, `{${members}}`).json;
}

/** The function that gives one call for all that differ only in `limits`. Its JSON lacks those. */
export function sharer(params: Params, limits: readonly string[]): (call: Call) => Call {
  const known = new WeakMap<Call, Call>();

  function share(call: Call): Call {
    // Postgres refuses a negative limit, and that must not fail the others.
    if (limits.some((limit) => countOf(limit, call.args) < 0)) return call;
    try {
      for (const [key, { type }] of Object.entries(params)) if (call.args[key] !== null) type.parse(call.args[key]);
      return { ...call, json: spell(call, params, limits) };
    } catch {
      // It was stored by code with other parameters.
      return call;
    }
  }

  return (call) => {
    if (!known.has(call)) known.set(call, share(call));
    return known.get(call) as Call;
  };
}
