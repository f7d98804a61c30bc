import type { SavedRecord, SavedWrite } from "../storage/records.js";

/** Keys name a write in every tab, and sort by when it was made. */
export function keyMaker(tab: string, now: () => number): () => string {
  let last = 0;
  return () => {
    last = Math.max(last + 1, now() * 1000);
    return `${String(last).padStart(16, "0")} ${tab}`;
  };
}

/** The tab that made a write. */
export function authorOf({ key }: SavedWrite): string | undefined {
  return key?.slice(key.indexOf(" ") + 1);
}

/** Another leader may give an id to another write. */
export function nameOf(record: SavedRecord): string {
  return (record.kind !== "lost" && record.key) || String(record.id);
}
