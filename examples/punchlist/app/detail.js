// The panel beside the list, with all that is known of one item.

import "./sync/editor.js";
import { db } from "./db.js";
import { byId } from "./dom.js";
import { editFields } from "./fields.js";
import { rowOf } from "./outline.js";
import { showPast } from "./past.js";
import { lookAt } from "./viewers.js";
import { nameOf } from "./wording.js";

let items;
/** The open item's id, the button that opened it, and the entry that was last drawn. */
let open;

/** Keeps the panel in step with a query of items, until the returned function is called. */
export function followDetail(source) {
  items = source;
  const stop = items.subscribe(draw);
  return () => {
    stop();
    close();
  };
}

export function openDetail(id, button) {
  open = { id, button };
  editFields(id);
  lookAt(id);
  byId("notes").show(db, db.text.items.notes(id), { label: "Notes", placeholder: "Write a note", name: nameOf });
  draw();
  byId("detail").focus();
}

function draw() {
  const entry = open && items.get().data?.find(({ value }) => value.id === open.id);
  if (!entry) return close();
  if (entry === open.entry) return;
  byId("detail").hidden = false;
  byId("detail-title").textContent = rowOf(entry).title;
  if (!open.entry || entry.state === "confirmed") showPast(open.id);
  open.entry = entry;
}

function close() {
  if (byId("detail").contains(document.activeElement)) open?.button.focus();
  if (open) lookAt(undefined);
  open = undefined;
  editFields(undefined);
  byId("detail").hidden = true;
}

byId("close-detail").onclick = close;
