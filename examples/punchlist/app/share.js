// One project, for whoever has its link. There is no sign-in, and nothing to change.

import { byId, fromTemplate, keyedList, setText } from "./dom.js";
import { drawHeading, followProgress } from "./heading.js";
import { connect } from "./sync/index.js";

const BAD_LINK = "This link does not lead to a project. Ask the crew for a new one.";
const LABELS = { open: "Open", blocked: "Blocked", done: "Done" };

const drawItems = keyedList(byId("items"), () => {
  const element = fromTemplate("shared-row");
  const [title, badge] = element.children;
  function draw({ value }) {
    element.dataset.status = value.status;
    setText(title, value.title);
    setText(badge, LABELS[value.status]);
  }
  return { element, draw };
});

function show(db) {
  let items;
  db.query.my_projects().subscribe(({ state, data, failure }) => {
    const project = data?.[0]?.value;
    drawHeading(project);
    byId("connection").dataset.state = failure ? "offline" : state === "success" ? "live" : "connecting";
    setText(byId("connection"), failure ? "Offline" : "Read only");
    byId("notice").hidden = project !== undefined;
    setText(byId("notice"), data ? BAD_LINK : failure ? `Cannot load the project: ${failure.message}` : "Loading…");
    if (!project || items) return;
    items = db.query.items_for_project({ project_id: project.id });
    items.subscribe(({ data = [] }) => drawItems(data));
    followProgress(items);
  });
}

const share = location.hash.slice(1);
if (share) show(connect({ url: location.origin, share }));
else setText(byId("notice"), BAD_LINK);
addEventListener("hashchange", () => location.reload());
