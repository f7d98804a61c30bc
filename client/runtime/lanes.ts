// The queue's database. A lane is the queue of the tabs that have the same generated client, share link and claims.

import { type Database, type Format, within } from "./database.js";
import type { SavedQueue } from "./storage.js";
import type { Submitted } from "./tabs.js";

/**
 * `lanes` has each lane's numbering under its name, `records` its writes under `[lane, id]`, and `inbox` those that
 * are not numbered yet under `[lane, key]`. `fences` has `[lane, term]` for each term that is over.
 */
export const FORMAT: Format = { version: 2, stores: ["lanes", "records", "inbox", "fences"], durability: "strict" };
export type Stores = [lanes: IDBObjectStore, records: IDBObjectStore, inbox: IDBObjectStore, fences: IDBObjectStore];

export interface Lane {
  readonly queue: SavedQueue | undefined;
  readonly submitted: readonly Submitted[];
  /** The first that is not fenced. */
  readonly term: number;
  readonly fences: number;
}

/** With `ending`, it fences that term in the same transaction, and fails if another tab already has. */
export async function readLane(database: Database, lane: string, ending?: number): Promise<Lane> {
  const mode = ending === undefined ? "readonly" : "readwrite";
  const read = await database.transact(mode, (...[lanes, records, inbox, fences]: Stores) => {
    if (ending !== undefined) fences.add(ending, [lane, ending]);
    return {
      numbering: lanes.get(lane),
      records: records.getAll(within(lane)),
      inbox: inbox.getAll(within(lane)),
      fences: fences.getAll(within(lane)),
    };
  });
  return {
    queue: read.numbering.result && { ...read.numbering.result, records: read.records.result },
    submitted: read.inbox.result,
    term: (read.fences.result.at(-1) ?? 0) + 1,
    fences: read.fences.result.length,
  };
}

export async function listLanes(database: Database): Promise<Set<string>> {
  const [numbered, submitted] = await database.transact("readonly", (...[lanes, , inbox]: Stores) => {
    return [lanes.getAllKeys(), inbox.getAllKeys()] as const;
  });
  return new Set([...(numbered.result as string[]), ...(submitted.result as [string][]).map(([lane]) => lane)]);
}

/** All of a lane's writes as one queue, with the submitted ones last. */
export function asOrphan({ queue, submitted }: Lane): SavedQueue {
  const { client = crypto.randomUUID(), settled = 0, records = [] } = queue ?? {};
  const lastId = records.at(-1)?.id ?? 0;
  const rest = submitted.map(({ perishable: _, ...write }, at) => ({ ...write, id: lastId + at + 1 }));
  return { client, settled, records: [...records, ...rest] };
}

export function deleteLane(lane: string, ...[lanes, ...others]: Stores): void {
  lanes.delete(lane);
  for (const store of others) store.delete(within(lane));
}
