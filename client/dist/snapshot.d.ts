import type { Readable, Snapshot } from "./api.js";
import { type Synced } from "./states.js";
/**
 * Waits until `queries` are current, and gives their rows as text that is safe inside a `script` element. Until the
 * caller next awaits, the queries show exactly those rows. It rejects with `CallFailed` if one of them cannot load.
 */
export declare function snapshot(db: object, queries: readonly Readable<Synced<unknown>>[]): Promise<string>;
/** Reads what `snapshot` gave, for the `snapshot` option of `connect`. One of another release is of no use, and gives nothing. */
export declare function hydrate(text: string): Snapshot | undefined;
