// What the crew's page and the shared one both say about a project.

import { byId } from "./dom.js";
import { rowOf, staying } from "./outline.js";
import { Live } from "./sync/index.js";

/** With no project, hides it. */
export function drawHeading(project) {
  byId("project").hidden = !project;
  document.title = project ? `${project.client_name} · Punchlist` : "Punchlist";
  byId("code").textContent = project?.code ?? "No job code";
  byId("client").textContent = project?.client_name ?? "";
}

/** Keeps the progress bar in step with a query of items, until the returned function is called. */
export function followProgress(items) {
  const tally = Live.derive(Live.derive(items, staying), (entries) => ({
    done: entries.filter((entry) => rowOf(entry).status === "done").length,
    total: entries.length,
  }));
  return tally.subscribe(({ data, failure }) => {
    Object.assign(document.querySelector("progress"), { max: data?.total || 1, value: data?.done ?? 0 });
    const waiting = failure ? "Cannot load the items" : "Loading…";
    byId("tally").textContent = data ? `${data.done} of ${data.total} done` : waiting;
  });
}
