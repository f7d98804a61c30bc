// One project, for whoever has its link. There is no sign-in, and nothing to change.

import { byId } from "./dom.js";
import { drawHeading, followProgress } from "./heading.js";
import { flatten } from "./outline.js";
import { html } from "./sync/elements.js";
import { connect, Live } from "./sync/index.js";

const BAD_LINK = "This link does not lead to a project. Ask the crew for a new one.";
const LABELS = { open: "Open", blocked: "Blocked", done: "Done" };

const view = {
  label: "Items",
  row: ({ title, status }, { depth }) => html`
    <div class="report" data-status="${status}" style="margin-left: ${1.5 * depth}rem"><span>${title}</span><span class="badge">${LABELS[status]}</span></div>`,
};

function show(db) {
  let items;
  document.querySelector("ship-status").show(db);
  db.query.my_projects().subscribe(({ data, failure }) => {
    const project = data?.[0]?.value;
    drawHeading(project);
    byId("notice").hidden = project !== undefined;
    byId("notice").textContent = data ? BAD_LINK : failure ? `Cannot load the project: ${failure.message}` : "Loading…";
    if (!project || items) return;
    items = db.query.items_for_project({ project_id: project.id });
    byId("items").show(db, Live.derive(db.tree.items.nodes(items), flatten), view);
    followProgress(items);
  });
}

const share = location.hash.slice(1);
if (share) show(connect({ url: location.origin, share }));
else byId("notice").textContent = BAD_LINK;
addEventListener("hashchange", () => location.reload());
