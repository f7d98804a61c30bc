// Undo and redo, from the header's buttons and from the keyboard.

import { db } from "./db.js";
import { byId } from "./dom.js";

for (const verb of ["undo", "redo"]) {
  const button = byId(verb);
  button.onclick = () => db.history[verb]();
  db.history.subscribe(({ [verb]: [next] }) => {
    // A disabled button would lose the focus.
    button.ariaDisabled = !next;
    button.title = next ? `${button.textContent}: ${next.label}` : `Nothing to ${verb}`;
  });
}

addEventListener("keydown", (event) => {
  // Only `keyCode` gives the letter of a shortcut on every layout, Latin or not.
  const key = (event.ctrlKey || event.metaKey) && !event.altKey && String.fromCharCode(event.keyCode);
  if (event.defaultPrevented || (key !== "Z" && key !== "Y")) return;
  // Typing that is not saved yet is the browser's to undo.
  const { target } = event;
  if (target.matches("textarea, input:not([type=checkbox])") && target.value !== target.defaultValue) return;
  event.preventDefault();
  db.history[key === "Y" || event.shiftKey ? "redo" : "undo"]();
});
