// The items that were put away, until someone wants one back.

import { db } from "./db.js";
import { byId } from "./dom.js";
import { rowOf } from "./outline.js";
import { html } from "./sync/elements.js";
import { Live } from "./sync/index.js";

/** The keys of a node and of those under it that went to the trash with it. */
function branchOf(node, at = rowOf(node.entry).archived_at) {
  return rowOf(node.entry).archived_at === at ? [node.key, ...node.children.flatMap((it) => branchOf(it, at))] : [];
}

/** Returns the function that stops counting. */
export function showTrash(trash) {
  const branches = Live.derive(db.tree.items.nodes(trash), (roots) =>
    roots.map((node) => ({ ...node.entry, ids: branchOf(node) })),
  );
  byId("trashed").show(db, branches, {
    label: "Trash",
    words: { empty: "The trash is empty." },
    row: ({ title }, { ids }) => html`
      <div class="trashed">
        <span>${title}${ids.length > 1 && html`<small>with ${ids.length - 1} under it</small>`}</span>
        <button type="button" name="restore" aria-label="Restore: ${title}">Restore</button>
      </div>`,
    on: {
      restore({ title }, _value, _button, { ids }) {
        db.history.batch(`Restore “${title}”`, () => db.mutate.archive_items({ ids }));
      },
    },
  });
  return trash.subscribe(({ data = [] }) => {
    byId("trash").firstElementChild.textContent = `Trash (${data.length})`;
  });
}
