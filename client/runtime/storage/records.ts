// What is stored. These shapes are on users' disks, so a change that older code would misread needs a new
// version of its database.

import type { Write } from "../api/client.js";
import type { Failure } from "../api/states.js";
import type { Cells, Layout, QueryEvent } from "../protocol/wire.js";
import type { Call } from "../schema/call.js";
import type { RowId, UndoStep } from "../schema/schema.js";

/** Whose rows and writes they are. */
export interface Owner {
  /** The `sub` claim, or null for a guest. The server verifies it; here it only keeps users' data apart. */
  readonly user: string | null;
  /** The other claims that the database reads, as the JSON of their names and values. It is empty if there are none. */
  readonly claims: string;
}

/** Where the rows are. `settled` is the last write of `client` whose effects are in them. */
export interface Head extends Numbering {
  readonly cursor: string;
  readonly asOf: number;
  /** Counts the frames so far. Rows can change while the cursor does not, as when a window grows. */
  readonly frame?: number;
}

export interface SavedReplica extends Head {
  readonly scopes: readonly SavedScope[];
}

export interface SavedRows {
  readonly layout: Layout | undefined;
  /** A row that is only predicted has no cells. */
  readonly rows: ReadonlyMap<RowId, { readonly cells: Cells | undefined }>;
}

export interface SavedScope extends SavedRows {
  readonly call: Call;
}

/** A scope's rows as they were at some cursor. */
export interface Seed extends SavedRows {
  readonly cursor: string;
}

/** Rows that a server rendered, by the JSON of their call. Its head names no client, since any write may be in them. */
export interface SavedSnapshot extends Owner {
  readonly head: Head;
  readonly seeds: readonly (readonly [string, Seed])[];
}

/** Whether a scope is a step of its query's includes. The JSON of any other ends with that of its arguments. */
export function isIncluded({ call }: SavedScope): boolean {
  return call.json.endsWith('"}');
}

export function confirmedCells({ rows }: SavedRows): Cells[] {
  return Array.from(rows.values(), ({ cells }) => cells).filter((cells) => cells !== undefined);
}

/** The events that replace a scope's rows with these. */
export function asEvents(saved: SavedRows): QueryEvent[] {
  if (!saved.layout) return [];
  return [
    { ...saved.layout, query: 0, buckets: 1, clear: [0] },
    { query: 0, put: confirmedCells(saved) },
  ];
}

/** A name that the server counts writes under, and the last of them that the stream has settled. */
export interface Numbering {
  readonly client: string;
  readonly settled: number;
}

export interface SavedQueue extends Numbering {
  readonly records: readonly SavedRecord[];
}

/** A write. Those with no failure are numbered on from the queue's `settled`, in the order of their ids. */
export interface SavedWrite extends Call {
  readonly id: number;
  /** Its name at the server, which a retry keeps. */
  readonly ref: string;
  /** That of its batch. It is never sent. */
  label?: string | undefined;
  /** Its name among tabs, where it may change ids. */
  readonly key?: string;
  /** A promise in the tab that made it waits for its end. */
  readonly awaited?: boolean;
  /** It could not wait for a connection. Once this is stored no tab will send it, so it can end. */
  isGivenUp?: true;
  readonly kind: Write["kind"];
  /** What `now()` is predicted to be. */
  readonly now: string;
  /** The hash of what the mutation meant when it was called, apart from its kind. */
  readonly contract: string | undefined;
  /** What it is predicted to do beyond its mutation's ops: all of an undo or a redo, or a cascade. It is never sent. */
  readonly steps?: readonly UndoStep[];
  /** This write and those behind it may have been sent by another tab, so they keep that tab's numbers. */
  readonly resumes?: Numbering;
  /** It comes from another queue, and the rows may have its effects already. So its increments are not predicted. */
  readonly mayBeFolded?: boolean;
  readonly failure?: Failure;
}

export interface SavedLoss {
  readonly id: number;
  readonly kind: "lost";
  readonly count: number;
  readonly failure: Failure;
}

export type SavedRecord = SavedWrite | SavedLoss;
