// One project, for whoever has its link. There is no sign-in, and nothing to change.
// A link gives all that is under its project, apart from the trash, so this page shows notes and fields too.

import { byId } from "./dom.js";
import { Fields } from "./fields.js";
import { drawHeading, followProgress } from "./heading.js";
import { flatten } from "./outline.js";
import { html } from "./sync/elements.js";
import { connect, Live } from "./sync/index.js";

const BAD_LINK = "This link does not lead to a project. Ask the crew for a new one.";
const NO_CONNECTION = "The project will load when there is a connection.";
const LABELS = { open: "Open", blocked: "Blocked", done: "Done" };

const reportView = (fields) => ({
  label: "Items",
  row: ({ id, title, status, notes }, { depth }) => html`
    <div class="report" data-status="${status}" style="--depth: ${depth}">
      <span>${title}</span><span class="badge">${LABELS[status]}</span>
      ${notes && html`<p class="notes">${notes}</p>`}${fields.chipsOf(id)}
    </div>`,
});

function show(db) {
  let isFollowing = false;
  document.querySelector("ship-status").show(db);
  db.query.my_projects().subscribe(({ data, failure }) => {
    const project = data?.[0]?.value;
    drawHeading(project);
    byId("notice").hidden = project !== undefined;
    byId("notice").textContent = data ? BAD_LINK : failure ? NO_CONNECTION : "Loading…";
    // Without a project there is nothing to call live.
    document.querySelector("footer").hidden = !project;
    if (!project || isFollowing) return;
    isFollowing = true;
    follow(db, project.id);
  });
}

function follow(db, project_id) {
  const items = db.query.items_for_project({ project_id });
  const lines = Live.derive(db.tree.items.nodes(items), flatten);
  const fields = new Fields(db, project_id);
  fields.subscribe(() => byId("items").show(db, lines, reportView(fields)));
  followProgress(items);
}

const share = location.hash.slice(1);
if (share) show(connect({ url: location.origin, share }));
else byId("notice").textContent = BAD_LINK;
addEventListener("hashchange", () => location.reload());
