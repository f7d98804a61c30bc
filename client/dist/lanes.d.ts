import { type Database, type Format } from "./database.js";
import type { SavedQueue } from "./storage.js";
import type { Submitted } from "./tabs.js";
/**
 * `lanes` has each lane's numbering under its name, `records` its writes under `[lane, id]`, and `inbox` those that
 * are not numbered yet under `[lane, key]`. `fences` has `[lane, term]` for each term that is over.
 */
export declare const FORMAT: Format;
export type Stores = [lanes: IDBObjectStore, records: IDBObjectStore, inbox: IDBObjectStore, fences: IDBObjectStore];
export interface Lane {
    readonly queue: SavedQueue | undefined;
    readonly submitted: readonly Submitted[];
    /** The first that is not fenced. */
    readonly term: number;
    readonly fences: number;
}
/** With `ending`, it fences that term in the same transaction, and fails if another tab already has. */
export declare function readLane(database: Database, lane: string, ending?: number): Promise<Lane>;
export declare function listLanes(database: Database): Promise<Set<string>>;
/** All of a lane's writes as one queue, with the submitted ones last. */
export declare function asOrphan({ queue, submitted }: Lane): SavedQueue;
export declare function deleteLane(lane: string, ...[lanes, ...others]: Stores): void;
