// The items that were put away, until someone wants one back.

import { db } from "./db.js";
import { byId } from "./dom.js";
import { flatten, rowOf, staying } from "./outline.js";
import { html } from "./sync/elements.js";
import { Live } from "./sync/index.js";

const timeOf = (entry) => rowOf(entry).archived_at;

/** Each item that someone trashed, newest first, with the count of those that went along with it. */
function branchesOf(roots) {
  const tops = flatten(roots).filter((line) => !line.parent || timeOf(line) !== timeOf(line.parent));
  const branches = tops.map((line) => ({ ...line, followers: followersOf(line.node) }));
  return branches.sort((a, b) => Date.parse(timeOf(b)) - Date.parse(timeOf(a)));
}

function followersOf({ entry, children }) {
  const own = children.filter((child) => timeOf(child.entry) === timeOf(entry));
  return own.reduce((count, child) => count + 1 + followersOf(child), 0);
}

/** Returns the function that stops counting. */
export function showTrash(trash) {
  byId("trashed").show(db, Live.derive(db.tree.items.nodes(trash), branchesOf), {
    label: "Trash",
    words: { empty: "The trash is empty." },
    row: ({ title }, { followers }) => html`
      <div class="trashed">
        <span>${title}${followers > 0 && html`<small>with ${followers} under it</small>`}</span>
        <button type="button" name="restore" aria-label="Restore: ${title}">Restore</button>
      </div>`,
    on: {
      restore: ({ id, title }) => db.history.batch(`Restore “${title}”`, () => db.mutate.archive_item({ item_id: id })),
    },
  });
  return trash.subscribe(({ data = [] }) => {
    byId("trash").firstElementChild.textContent = `Trash (${staying(data).length})`;
  });
}
