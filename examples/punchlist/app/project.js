// The open project: its heading, its items, its trash and its crew's stock.

import { db } from "./db.js";
import { drawDetail, followDetail } from "./detail.js";
import { byId } from "./dom.js";
import { followDefinitions } from "./field-editor.js";
import { Fields } from "./fields.js";
import { checkName, onSubmit } from "./forms.js";
import { drawHeading, followProgress } from "./heading.js";
import { itemView } from "./item.js";
import { enableMoving, sortKeyAt } from "./moving.js";
import { flatten, rowOf } from "./outline.js";
import { offerSettings } from "./settings.js";
import { offerLink } from "./sharing.js";
import { showStock } from "./stock.js";
import { Live } from "./sync/index.js";
import { showTrash } from "./trash.js";
import { followViewers } from "./viewers.js";
import { nameNotesBy } from "./wording.js";

let open;

/** With no entry, shows nothing. */
export function showProject(entry) {
  const project = entry && rowOf(entry);
  drawHeading(project);
  byId("van").hidden = !project;
  if (entry) {
    offerSettings(entry);
    offerLink(project);
  }
  if (open?.id === project?.id && open?.crew_id === project?.crew_id) return;
  for (const stop of open?.stops ?? []) stop();
  open = project && { ...project, stops: watch(project) };
}

function watch({ id, crew_id }) {
  const items = db.query.items_for_project({ project_id: id });
  const roots = db.tree.items.nodes(items);
  const lines = Live.derive(roots, flatten);
  const fields = new Fields(db, id);
  enableMoving(lines);
  nameNotesBy(items);
  showStock(db.query.stock_for_crew({ crew_id }));
  onSubmit(byId("add"), ({ title }) => {
    addItem(id, title, roots.get().data ?? []);
    byId("add").reset();
  });
  return [
    followProgress(items),
    followDefinitions(id, fields),
    followDetail(items, fields),
    fields.subscribe(() => {
      // A new view object has every row drawn again.
      byId("items").show(db, lines, itemView(fields));
      drawDetail();
    }),
    followViewers(id, items),
    showTrash(db.query.trash_for_project({ project_id: id })),
  ];
}

function addItem(project_id, title, siblings) {
  checkName("title", title);
  db.history.batch(`Add “${title}”`, () =>
    db.mutate.add_item({ id: crypto.randomUUID(), project_id, title, sort_key: sortKeyAt(siblings, siblings.length) }),
  );
}
