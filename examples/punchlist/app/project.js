// The open project: its heading, its items, its trash and its crew's stock.

import { db } from "./db.js";
import { byId } from "./dom.js";
import { drawHeading, followProgress } from "./heading.js";
import { itemView } from "./item.js";
import { showStock } from "./stock.js";
import { showTrash } from "./trash.js";
import { rememberTitles } from "./wording.js";

let open;

/** With no project, shows nothing. */
export function showProject(project) {
  drawHeading(project);
  byId("van").hidden = !project;
  // A fragment is never sent to a server, so the token stays out of logs.
  if (project) byId("share").href = `share.html#${project.share_token}`;
  if (open?.id === project?.id && open?.crew_id === project?.crew_id) return;
  const previous = open;
  open = project && { ...project, stops: watch(project) };
  for (const stop of previous?.stops ?? []) stop();
}

function watch({ id, crew_id }) {
  const items = db.query.items_for_project({ project_id: id });
  byId("items").show(db, items, itemView);
  showStock(db.query.stock_for_crew({ crew_id }));
  return [
    followProgress(items),
    showTrash(db.query.trash_for_project({ project_id: id })),
    items.subscribe(rememberTitles),
  ];
}

byId("add").onsubmit = (event) => {
  event.preventDefault();
  const title = new FormData(event.target).get("title").trim();
  // Keys made from the clock sort after the seeded ones, and after each other.
  const sort_key = `t${Date.now().toString(36)}`;
  if (title) db.mutate.add_item({ id: crypto.randomUUID(), project_id: open.id, title, sort_key });
  event.target.reset();
};
