import type { Inspection, Keeper } from "../api/client.js";
import type { Core } from "../core/internals.js";
import type { Call } from "../schema/call.js";

/** Counts what a client does, and makes the function that reports it. */
export function inspector(core: Core, storage: Keeper): () => Inspection {
  const { host, observers, activeQueries } = core;
  const writes = { accepted: 0, request: 0, server: 0 };
  let refused = 0;
  let lag_ms: number | undefined;
  observers.add({
    made: ({ kind }) => writes[kind]++,
    ended({ kind, now }, outcome) {
      if (!("code" in outcome)) lag_ms = host.now() - Date.parse(now);
      else if (kind === "accepted" && outcome.code === "refused") refused++;
    },
  });
  return () => {
    const cache = core.session?.cache;
    const pinned = storage.get().pinned as readonly Call[];
    const queries = activeQueries.calls().map((call) => ({
      name: call.name,
      args: call.args,
      state: activeQueries.get(call).state,
      rows: cache?.count(call) ?? 0,
      pinned: pinned.some(({ json }) => json === call.json),
    }));
    return { queries, writes: { ...writes }, demotions: refused + (cache?.replica.demotions ?? 0), lag_ms };
  };
}
