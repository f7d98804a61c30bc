import type { RowId } from "../schema/schema.js";
import { identical } from "../values/type.js";
import type { Scope } from "./scope.js";

/** Replaces each row that `scope` has just been sent with the equal one of another scope, so that it is held once. */
export function shareRows({ rows }: Scope, sent: readonly RowId[] | undefined, others: Iterable<Scope>): void {
  for (const other of others) {
    if (other.rows === rows) continue;
    // A table may have many short scopes beside a long one.
    for (const id of other.rows.size < (sent?.length ?? rows.size) ? other.rows.keys() : (sent ?? rows.keys())) {
      const own = rows.get(id);
      const theirs = other.rows.get(id);
      if (!own?.cells || !theirs?.cells || (own.confirmed === theirs.confirmed && own.cells === theirs.cells)) continue;
      const { cells, confirmed } = theirs;
      if (own.cells.length !== cells.length || !own.cells.every((cell, at) => identical(cell, cells[at]))) continue;
      own.cells = cells;
      // An entry that the app has seen stays the same object, and a correction stays in its own query.
      const isPlain = own.confirmed?.state === "confirmed" && confirmed?.state === "confirmed";
      if (isPlain && own.confirmed !== own.listed && identical(own.confirmed?.value, confirmed.value)) {
        own.confirmed = confirmed;
      }
    }
  }
}
