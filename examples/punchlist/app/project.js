// The open project: its heading, its items, its trash and its crew's stock.

import { db } from "./db.js";
import { followDetail } from "./detail.js";
import { byId } from "./dom.js";
import { followFields } from "./fields.js";
import { drawHeading, followProgress } from "./heading.js";
import { itemView } from "./item.js";
import { enableMoving, sortKeyAt } from "./moving.js";
import { flatten } from "./outline.js";
import { showStock } from "./stock.js";
import { Live } from "./sync/index.js";
import { showTrash } from "./trash.js";
import { followViewers } from "./viewers.js";
import { rememberTitles } from "./wording.js";

let open;

/** With no project, shows nothing. */
export function showProject(project) {
  drawHeading(project);
  byId("van").hidden = !project;
  // A fragment is never sent to a server, so the token stays out of logs. A new project has none until it is stored.
  byId("share").hidden = !project?.share_token;
  if (project) byId("share").href = `share.html#${project.share_token}`;
  if (open?.id === project?.id && open?.crew_id === project?.crew_id) return;
  for (const stop of open?.stops ?? []) stop();
  open = project && { ...project, stops: watch(project) };
}

function watch({ id, crew_id }) {
  const items = db.query.items_for_project({ project_id: id });
  const roots = db.tree.items.nodes(items);
  const lines = Live.derive(roots, flatten);
  // A new view object has every row drawn again.
  const draw = () => byId("items").show(db, lines, { ...itemView });
  draw();
  enableMoving(lines);
  showStock(db.query.stock_for_crew({ crew_id }));
  byId("add").onsubmit = (event) => {
    event.preventDefault();
    addItem(id, new FormData(event.target).get("title").trim(), roots.get().data ?? []);
    event.target.reset();
  };
  return [
    followProgress(items),
    followFields(id, draw),
    followDetail(items),
    followViewers(id, items),
    showTrash(db.query.trash_for_project({ project_id: id })),
    items.subscribe(rememberTitles),
    db.query.notes_for_project({ project_id: id }).subscribe(() => {}),
  ];
}

function addItem(project_id, title, siblings) {
  if (!title) return;
  db.history.batch(`Add “${title}”`, () =>
    db.mutate.add_item({ id: crypto.randomUUID(), project_id, title, sort_key: sortKeyAt(siblings, siblings.length) }),
  );
}
