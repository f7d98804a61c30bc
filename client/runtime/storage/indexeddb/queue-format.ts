// The queue's database. It has one queue for each tab group: the tabs with the same generated client, share link and
// claims. On disk and in lock names, a group is called a lane.

import type { SavedQueue } from "../records.js";
import type { Accepts } from "../store.js";
import type { Submitted } from "../tab-group.js";
import { type Database, type Format, within } from "./database.js";

/**
 * `lanes` has each group's numbering under its name, `records` its writes under `[group, id]`, and `inbox` those that
 * are not numbered yet under `[group, key]`. `fences` has `[group, term]` for each term that is over.
 */
export const FORMAT: Format = { version: 2, stores: ["lanes", "records", "inbox", "fences"], durability: "strict" };
export type Stores = [groups: IDBObjectStore, records: IDBObjectStore, inbox: IDBObjectStore, fences: IDBObjectStore];

/** The name of a group is the JSON of this. */
export type GroupKey = readonly [build: string, share: string | undefined, claims: string];

export interface SavedGroup {
  readonly queue: SavedQueue | undefined;
  readonly submitted: readonly Submitted[];
  /** The first that is not fenced. */
  readonly term: number;
  readonly fences: number;
}

/** With `ending`, it fences that term in the same transaction, and fails if another tab already has. */
export async function readGroup(database: Database, group: string, ending?: number): Promise<SavedGroup> {
  const mode = ending === undefined ? "readonly" : "readwrite";
  const read = await database.transact(mode, (...[groups, records, inbox, fences]: Stores) => {
    if (ending !== undefined) fences.add(ending, [group, ending]);
    return {
      numbering: groups.get(group),
      records: records.getAll(within(group)),
      inbox: inbox.getAll(within(group)),
      fences: fences.getAll(within(group)),
    };
  });
  return {
    queue: read.numbering.result && { ...read.numbering.result, records: read.records.result },
    submitted: read.inbox.result,
    term: (read.fences.result.at(-1) ?? 0) + 1,
    fences: read.fences.result.length,
  };
}

/** Those whose claims pass `test`. */
export async function listGroups(database: Database, test: Accepts): Promise<string[]> {
  const [numbered, submitted] = await database.transact("readonly", (...[groups, , inbox]: Stores) => {
    return [groups.getAllKeys(), inbox.getAllKeys()] as const;
  });
  const all = new Set([...(numbered.result as string[]), ...(submitted.result as [string][]).map(([group]) => group)]);
  return [...all].filter((group) => test(JSON.parse(group)[2] ?? ""));
}

/** All of a group's writes as one queue, with the submitted ones last. */
export function asOrphan({ queue, submitted }: SavedGroup): SavedQueue {
  const { client = crypto.randomUUID(), settled = 0, records = [] } = queue ?? {};
  const lastId = records.at(-1)?.id ?? 0;
  const rest = submitted.map(({ perishable: _, ...write }, at) => ({ ...write, id: lastId + at + 1 }));
  return { client, settled, records: [...records, ...rest] };
}

export function deleteGroup(group: string, ...[groups, ...others]: Stores): void {
  groups.delete(group);
  for (const store of others) store.delete(within(group));
}
