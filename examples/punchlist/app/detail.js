// The panel beside the list, with all that is known of one item.

import "./sync/editor.js";
import { db } from "./db.js";
import { byId } from "./dom.js";
import { showValues } from "./field-values.js";
import { rowOf } from "./outline.js";
import { showPast } from "./past.js";
import { lookAt } from "./viewers.js";
import { nameOf } from "./wording.js";

let [items, fields] = [];
/** The open item's id, the button that opened it, and what the panel was last drawn from. */
let open;

/** Keeps the panel in step with a query of items, until the returned function is called. */
export function followDetail(itsItems, itsFields) {
  [items, fields] = [itsItems, itsFields];
  const stops = [items.subscribe(drawDetail), db.status.subscribe(drawDetail), close];
  return () => {
    for (const stop of stops) stop();
  };
}

export function openDetail(id, button) {
  open = { id, button };
  lookAt(id);
  byId("notes").show(db, db.text.items.notes(id), { label: "Notes", placeholder: "Write a note", name: nameOf });
  drawDetail();
  byId("detail").scrollTop = 0;
  byId("detail").focus({ preventScroll: true });
}

export function drawDetail() {
  const entry = open && items.get().data?.find(({ value }) => value.id === open.id);
  if (!entry) return close();
  // A change to any of these may have added to the item's history, or made it possible to load.
  const sources = [entry, fields.cellsOf(open.id), fields.definitions.get().data, db.status.get().connection];
  if (open.sources?.every((source, at) => source === sources[at])) return;
  open.sources = sources;
  byId("detail").hidden = false;
  byId("detail-title").textContent = rowOf(entry).title;
  showValues(fields, rowOf(entry));
  showPast(open.id);
}

function close() {
  if (byId("detail").contains(document.activeElement)) open?.button.focus({ preventScroll: true });
  if (open) lookAt(undefined);
  open = undefined;
  byId("detail").hidden = true;
}

byId("close-detail").onclick = close;

for (const button of byId("marks").children) {
  // The notes keep the focus, and so their selection.
  button.onpointerdown = (event) => event.preventDefault();
  button.onclick = () => byId("notes").toggle(button.value);
}
