// The items that were put away, until someone wants one back.

import { db } from "./db.js";
import { byId } from "./dom.js";
import { html } from "./sync/elements.js";
import { set } from "./sync/index.js";

/** Returns the function that stops counting. */
export function showTrash(trash) {
  byId("trashed").show(db, trash, {
    label: "Trash",
    words: { empty: "The trash is empty." },
    row: ({ title }) => html`
      <div class="trashed">
        <span>${title}</span>
        <button type="button" name="restore" aria-label="Restore: ${title}">Restore</button>
      </div>`,
    on: { restore: ({ id }) => db.table.items.update(id, { archived_at: set(null) }) },
  });
  return trash.subscribe(({ data = [] }) => {
    byId("trash").firstElementChild.textContent = `Trash (${data.length})`;
  });
}
