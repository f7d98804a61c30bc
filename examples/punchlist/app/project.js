// The open project: its heading, its items and its crew's stock.

import { db } from "./db.js";
import { byId, keyedList, setText } from "./dom.js";
import { itemRow } from "./item.js";
import { shownValue } from "./note.js";
import { drawMarked } from "./status.js";
import { choosePart, drawStock } from "./stock.js";

const drawItems = keyedList(byId("items"), (id) => itemRow(id, choosePart));
let open;

/** With no project, shows nothing. */
export function showProject(project) {
  byId("project").hidden = !project;
  document.title = project ? `${project.client_name} · Punchlist` : "Punchlist";
  setText(byId("code"), project?.code ?? "");
  setText(byId("client"), project?.client_name ?? "");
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
  const stock = db.query.stock_for_crew({ crew_id });
  function draw() {
    const entries = items.get().data ?? [];
    drawItems(entries);
    drawTally(items.get());
    drawStock(stock.get().data ?? []);
    drawMarked(entries);
  }
  const stops = [stock.subscribe(draw), items.subscribe(draw)];
  return () => {
    for (const stop of stops) stop();
  };
}

function drawTally({ data, failure }) {
  const done = data?.filter((entry) => shownValue(entry).status === "done").length ?? 0;
  Object.assign(document.querySelector("progress"), { max: data?.length || 1, value: done });
  const waiting = failure ? `Cannot load the items: ${failure.message}` : "Loading…";
  setText(byId("tally"), data ? `${done} of ${data.length} done` : waiting);
}

byId("add").onsubmit = (event) => {
  event.preventDefault();
  const title = new FormData(event.target).get("title").trim();
  // Keys made from the clock sort after the seeded ones, and after each other.
  const sort_key = `t${Date.now().toString(36)}`;
  if (title) db.mutate.add_item({ id: crypto.randomUUID(), project_id: open.id, title, sort_key });
  event.target.reset();
};
