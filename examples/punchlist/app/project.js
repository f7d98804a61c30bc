// The open project: its heading, its items, its trash and its crew's stock.

import { db } from "./db.js";
import { byId, keyedList } from "./dom.js";
import { drawHeading, followProgress } from "./heading.js";
import { itemRow } from "./item.js";
import { drawMarked } from "./status.js";
import { choosePart, drawStock } from "./stock.js";
import { drawTrash } from "./trash.js";

const drawItems = keyedList(byId("items"), (id) => itemRow(id, choosePart));
let open;

/** With no project, shows nothing. */
export function showProject(project) {
  drawHeading(project);
  // A fragment is never sent to a server, so the token stays out of logs.
  if (project) byId("share").href = `share.html#${project.share_token}`;
  if (open?.id === project?.id && open?.crew_id === project?.crew_id) return;
  const previous = open;
  open = project && { ...project, stop: watch(project) };
  previous?.stop();
  if (project) return;
  drawStock([]);
  drawMarked([]);
}

function watch({ id, crew_id }) {
  const items = db.query.items_for_project({ project_id: id });
  const trash = db.query.trash_for_project({ project_id: id });
  const stock = db.query.stock_for_crew({ crew_id });
  function draw() {
    const entries = items.get().data ?? [];
    const trashed = trash.get().data ?? [];
    drawItems(entries);
    drawTrash(trashed);
    drawStock(stock.get().data ?? []);
    drawMarked([...entries, ...trashed]);
  }
  const stops = [followProgress(items), ...[stock, trash, items].map((query) => query.subscribe(draw))];
  return () => {
    for (const stop of stops) stop();
  };
}

byId("add").onsubmit = (event) => {
  event.preventDefault();
  const title = new FormData(event.target).get("title").trim();
  // Keys made from the clock sort after the seeded ones, and after each other.
  const sort_key = `t${Date.now().toString(36)}`;
  if (title) db.mutate.add_item({ id: crypto.randomUUID(), project_id: open.id, title, sort_key });
  event.target.reset();
};
