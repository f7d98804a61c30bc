// Carries the rows that a server rendered to the browser.

import type { Readable, Snapshot } from "../api/client.js";
import { CallFailed, type Synced } from "../api/states.js";
import { cores } from "../core/internals.js";
import { type Cells, parseObject } from "../protocol/wire.js";
import type { Call } from "../schema/call.js";
import { confirmedCells, type SavedSnapshot, type Seed } from "../storage/records.js";

const VERSION = 1;

interface Text {
  readonly version: number;
  readonly user: string | null;
  readonly claims?: string;
  readonly cursor: string;
  readonly asOf: number;
  readonly scopes: readonly (readonly [call: string, layout: Seed["layout"], rows: readonly Cells[]])[];
}

/**
 * Waits until `queries` have their rows, and gives their rows as text that is safe inside a `script` element. Until the
 * caller next awaits, the queries show exactly those rows. It rejects with `CallFailed` if one of them cannot load.
 */
export async function snapshot(db: object, queries: readonly Readable<Synced<unknown>>[]): Promise<string> {
  const core = cores.get(db);
  if (!core || !queries.length || !queries.every((query) => core.calls.has(query))) {
    throw new TypeError("snapshot: expected a client, and a list of its queries");
  }
  const calls = queries.map((query) => core.calls.get(query) as Call);
  let wake = () => {};
  const changed = () => wake();
  const stops = queries.map((query) => query.subscribe(changed));
  core.closers.add(changed);
  try {
    for (;;) {
      // Nothing else is ready to run at the start of a timer, so no commit comes before the caller goes on.
      await new Promise<void>((resolve) => core.host.after(0, resolve));
      const values = queries.map((query) => query.get());
      const closed = values.some(({ state }) => state === "idle") && {
        code: "closed" as const,
        message: "the client is closed",
      };
      const failure = closed || values.find((value) => "failure" in value)?.failure;
      if (failure) throw new CallFailed(failure);
      const cache = core.session?.cache;
      // Under steady writes, the result of a rerun may never be current.
      const isLive = core.session?.role.connection.state === "live";
      const isReady = (call: Call, at: number) =>
        values[at]?.state === "success" ||
        (isLive && cache?.view(call)?.isLoaded && !cache.view(call)?.isShort?.(call));
      if (cache?.head && calls.every(isReady)) {
        const scopes = [...new Set(calls.flatMap((call) => cache.view(call)?.scopes ?? []))];
        const { cursor, asOf } = cache.head;
        const rows = scopes.map((scope) => [scope.call.json, scope.layout, confirmedCells(scope)] as const);
        const text: Text = { version: VERSION, user: cache.user, claims: cache.claims, cursor, asOf, scopes: rows };
        return JSON.stringify(text).replaceAll("<", "\\u003c");
      }
      await new Promise<void>((resolve) => {
        wake = resolve;
      });
    }
  } finally {
    core.closers.delete(changed);
    for (const stop of stops) stop();
  }
}

/** Reads what `snapshot` gave, for the `snapshot` option of `connect`. One of another release is of no use, and gives nothing. */
export function hydrate(text: string): Snapshot | undefined {
  const read = parseObject(text) as Text | undefined;
  if (typeof read?.version !== "number") throw new TypeError("hydrate: expected the text that snapshot gave");
  if (read.version !== VERSION) return undefined;
  const { user, claims = "", cursor, asOf, scopes } = read;
  const seeds = scopes.map(([json, layout, rows]): [string, Seed] => [
    json,
    { cursor, layout, rows: new Map(rows.map((cells, at) => [at, { cells }])) },
  ]);
  const saved: SavedSnapshot = { user, claims, head: { cursor, asOf, client: "", settled: Infinity }, seeds };
  return saved;
}
