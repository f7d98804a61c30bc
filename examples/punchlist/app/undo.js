// Undo and redo, from the header's buttons and from the keyboard, and what became of each.

import { db } from "./db.js";
import { byId } from "./dom.js";
import { rowOf } from "./outline.js";
import { linkTo, openProjectId, projectWith } from "./projects.js";
import { html, render } from "./sync/elements.js";
import { reasonFor } from "./wording.js";

const DONE = { undo: "undone", redo: "redone" };
const WHY_SKIPPED = {
  changed: "Someone else has worked on it since.",
  missing: "Part of it has been deleted since.",
  unknown: "It was too long ago.",
};

/** For each batch, the id of the project that was open when it was made. */
const places = new WeakMap();
/** What was last reversed, and what Postgres would not reverse. The second kind stays until the user closes it. */
let [latest, troubles] = [undefined, []];

/** Like `db.history.batch`, for work that is not inside the open project. */
export function crewWide(label, write) {
  const result = db.history.batch(label, write);
  const [batch] = db.history.get().undo;
  if (batch?.label === label) places.set(batch, undefined);
  return result;
}

async function reverse(verb) {
  const { batch, result } = db.history[verb]() || {};
  if (!batch) return;
  const done = DONE[verb];
  const news = html`${done[0].toUpperCase()}${done.slice(1)}${placeOf(batch)}: ${batch.label}`;
  say(news, troubles);
  const { state, skipped, failure } = await result;
  if (state === "applied") return;
  const why = failure ? reasonFor(failure) : WHY_SKIPPED[skipped[0].reason];
  const trouble = html`${state === "partial" ? "Only partly" : "Not"} ${done}${placeOf(batch)}: ${batch.label}. ${why}`;
  say(latest === news ? undefined : latest, [...troubles, trouble]);
}

/** Names the project that a batch belongs to, unless that is the open one. */
function placeOf(batch) {
  const id = places.get(batch);
  const entry = id !== openProjectId() && projectWith(id);
  return entry && html` in <a href="${linkTo(id)}">${rowOf(entry).client_name}</a>`;
}

function say(news, allTroubles) {
  [latest, troubles] = [news, allTroubles];
  const lines = latest ? [...troubles, latest] : troubles;
  render(byId("reversed"), html`${lines.map((line) => html`<p>${line}</p>`)}`);
}

byId("close-reversed").onclick = () => say(undefined, []);

db.history.subscribe((stacks) => {
  for (const verb of ["undo", "redo"]) {
    const [button, [next]] = [byId(verb), stacks[verb]];
    // A disabled button would lose the focus.
    button.ariaDisabled = !next;
    button.title = next ? `${button.textContent}: ${next.label}` : `Nothing to ${verb}`;
  }
  const [newest] = stacks.undo;
  if (!newest || places.has(newest)) return;
  places.set(newest, openProjectId());
  say(undefined, troubles);
});

for (const verb of ["undo", "redo"]) byId(verb).onclick = () => reverse(verb);

addEventListener("keydown", (event) => {
  // Only `keyCode` gives the letter of a shortcut on every layout, Latin or not.
  const key = (event.ctrlKey || event.metaKey) && !event.altKey && String.fromCharCode(event.keyCode);
  if (event.defaultPrevented || (key !== "Z" && key !== "Y")) return;
  // Typing that is not saved yet is the browser's to undo.
  const { target } = event;
  if (target.matches("textarea, input:not([type=checkbox])") && target.value !== target.defaultValue) return;
  event.preventDefault();
  reverse(key === "Y" || event.shiftKey ? "redo" : "undo");
});
