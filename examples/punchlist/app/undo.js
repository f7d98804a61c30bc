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
  const key = (event.ctrlKey || event.metaKey) && !event.altKey && event.key.toLowerCase();
  if (event.defaultPrevented || (key !== "z" && key !== "y")) return;
  // Typing that is not saved yet is the browser's to undo.
  const { target } = event;
  if (target.matches("textarea, input:not([type=checkbox])") && target.value !== target.defaultValue) return;
  event.preventDefault();
  db.history[key === "y" || event.shiftKey ? "redo" : "undo"]();
});
