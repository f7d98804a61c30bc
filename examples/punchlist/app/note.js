// The line under a row that says what became of a write.

import { db } from "./db.js";
import { fromTemplate, setText } from "./dom.js";
import { Entry } from "./sync/index.js";

/** Adds a note to `row`, and returns the function that draws an entry's state on both. */
export function addNote(row) {
  const note = row.appendChild(fromTemplate("note"));
  let failure;
  for (const action of ["retry", "dismiss"]) {
    note.querySelector(`.${action}`).onclick = () => {
      // The button is about to go, and would take the keyboard's place with it.
      row.querySelector("input")?.focus();
      db.writes[action](failure.write);
    };
  }
  return (entry) => {
    failure = entry.failure;
    row.dataset.state = entry.state;
    note.querySelector(".retry").hidden = ["writes_lost", "contract_changed"].includes(failure?.code);
    setText(note.firstElementChild, describe(entry));
  };
}

/** A failed row shows what is true, with the note saying what was tried. */
export function shownValue(entry) {
  return entry.base ?? entry.value;
}

function describe(entry) {
  return Entry.match(entry, {
    confirmed: () => "",
    saving: () => "",
    pending: () => "Waiting for confirmation",
    corrected: () => "",
    failed: ({ failure, value, base }) => {
      if (failure.constraint === "stock_on_hand_check") return "Not closed: someone else took the last one.";
      const what = base && value.title !== base.title ? `Not renamed to “${value.title}”` : "Not saved";
      return `${what}: ${failure.message}.`;
    },
  });
}
