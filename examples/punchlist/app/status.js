// The state of the connection, and of the writes that no row on screen speaks for.

import { db } from "./db.js";
import { byId, fromTemplate, keyedList, setText } from "./dom.js";
import { addNote } from "./note.js";
import { Synced } from "./sync/index.js";

const projects = db.query.my_projects();
let marked = new Set();

const drawStrays = keyedList(
  byId("strays"),
  () => {
    const element = fromTemplate("stray-row");
    const drawNote = addNote(element);
    return { element, draw: ({ failure }) => drawNote({ state: "failed", failure }) };
  },
  (write) => write.id,
);

/** Takes the entries that are on screen. */
export function drawMarked(entries) {
  marked = new Set(entries.map((entry) => entry.failure?.write));
  draw();
}

function draw() {
  const { queued, stored = queued.length, failed, dead } = db.writes.get();
  const waiting = stored ? ` · ${stored} to send` : "";
  const [state, text] = Synced.match(projects.get(), {
    idle: () => ["connecting", "Connecting"],
    loading: () => ["connecting", "Connecting"],
    refreshing: () => ["connecting", "Catching up"],
    failure: () => ["offline", `Offline${waiting}`],
    stale: () => ["offline", `Offline${waiting}`],
    success: () => ["live", "Live"],
  });
  byId("connection").dataset.state = state;
  setText(byId("connection"), text);
  drawStrays([...failed, ...dead].filter((write) => !marked.has(write.id)));
}

projects.subscribe(draw);
// This runs before the rows have been drawn, and so before it is known which failures they show.
db.writes.subscribe(() => queueMicrotask(draw));

// A write takes a moment to reach the disk.
addEventListener("beforeunload", (event) => {
  const { queued, stored = 0 } = db.writes.get();
  if (queued.length > stored) event.preventDefault();
});
