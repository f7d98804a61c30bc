// The items that were put away, until someone wants one back.

import { db } from "./db.js";
import { byId, focusBeside, fromTemplate, keyedList, setText } from "./dom.js";
import { addNote } from "./note.js";
import { set } from "./sync/index.js";

const drawRows = keyedList(byId("trashed"), (id) => {
  const element = fromTemplate("trash-row");
  const [title, restore] = element.children;
  const drawNote = addNote(element);
  restore.onclick = () => {
    focusBeside(element, byId("add").elements.title);
    db.table.items.update(id, { archived_at: set(null) });
  };
  function draw(entry) {
    setText(title, entry.value.title);
    restore.ariaLabel = `Restore: ${entry.value.title}`;
    drawNote(entry);
  }
  return { element, draw };
});

export function drawTrash(entries) {
  byId("trash").hidden = entries.length === 0;
  setText(byId("trash").firstElementChild, `Trash (${entries.length})`);
  drawRows(entries);
}
