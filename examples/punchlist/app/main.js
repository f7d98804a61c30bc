import "./wording.js";
import "./undo.js";
import "./templates.js";
import { db, user } from "./db.js";
import { byId } from "./dom.js";
import { plain } from "./outline.js";
import { showProject } from "./project.js";
import { linkTo, openProjectId, projects, projectWith } from "./projects.js";
import { html } from "./sync/elements.js";
import { Live } from "./sync/index.js";
import { installShell } from "./sync/shell.js";

// A project's own page tells what became of the writes to it.
const links = Live.derive(projects, (entries) => entries.map(plain));

function draw() {
  const synced = projects.get();
  if (!openProjectId() && synced.data?.length) history.replaceState(null, "", linkTo(synced.data[0].value.id));
  byId("projects").show(db, links, {
    words: { loading: "", empty: "", unavailable: () => "" },
    row: ({ id, client_name, code }) => html`
      <a href="${linkTo(id)}" aria-current="${id === openProjectId() ? "page" : "false"}">
        <strong>${client_name}</strong><small>${code ?? "No job code"}</small>
      </a>`,
  });
  const open = projectWith(openProjectId());
  showProject(open);
  byId("notice").hidden = open !== undefined;
  byId("notice").textContent = noticeFor(synced);
}

/** Why no project is open. */
function noticeFor({ state, data }) {
  if (state === "failure") return "Your projects will load when there is a connection.";
  if (state === "stale") return "That project is not on this device. It may load when there is a connection.";
  if (state !== "success") return "Loading…";
  return data.length
    ? "Your crew has no project at this address. Choose one from the list."
    : "You have no projects yet.";
}

projects.subscribe(draw);
db.query.all_my_work().subscribe(() => {});
addEventListener("hashchange", draw);
for (const element of document.querySelectorAll("ship-status, ship-changes")) element.show(db);

db.query.my_crews().subscribe(({ data = [] }) => {
  byId("crew").textContent = data.map(({ value }) => value.name).join(", ") || "Projects";
});

const switcher = byId("user");
if (![...switcher.options].some(({ value }) => value === user)) switcher.add(new Option(user));
switcher.value = user;
switcher.onchange = () => {
  location.assign(`?${new URLSearchParams({ user: switcher.value })}`);
  switcher.value = user;
};

installShell().then(
  () => document.documentElement.toggleAttribute("data-works-offline", true),
  (error) => console.warn(error),
);
