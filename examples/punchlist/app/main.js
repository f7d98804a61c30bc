import "./wording.js";
import "./undo.js";
import { db, user } from "./db.js";
import { byId } from "./dom.js";
import { showProject } from "./project.js";
import { html } from "./sync/elements.js";
import { Live } from "./sync/index.js";
import { installShell } from "./sync/shell.js";
import { offerTemplates } from "./templates.js";

const projects = Live.derive(db.query.my_projects(), (entries) =>
  entries.toSorted((a, b) => a.value.code.localeCompare(b.value.code)),
);

const linkTo = (project) => `#${encodeURIComponent(project.code)}`;

function draw() {
  const { data, failure } = projects.get();
  const all = (data ?? []).map(({ value }) => value);
  const open = all.find((project) => linkTo(project) === location.hash) ?? all[0];
  byId("projects").show(db, projects, {
    words: { loading: "", empty: "", unavailable: () => "" },
    row: (project) => html`
      <a href="${linkTo(project)}" aria-current="${project.id === open?.id ? "page" : "false"}">
        <strong>${project.client_name}</strong><small>${project.code}</small>
      </a>`,
  });
  showProject(open);
  byId("notice").hidden = open !== undefined;
  const waiting = failure ? `Cannot load your projects: ${failure.message}` : "Loading…";
  byId("notice").textContent = data ? "You have no projects yet." : waiting;
}

projects.subscribe(draw);
addEventListener("hashchange", draw);
offerTemplates(projects, (project) => location.assign(linkTo(project)));
for (const element of document.querySelectorAll("ship-status, ship-changes")) element.show(db);

db.query.my_crews().subscribe(({ data = [] }) => {
  byId("crew").textContent = data.map(({ value }) => value.name).join(", ") || "Projects";
});

const switcher = byId("user");
if (![...switcher.options].some(({ value }) => value === user)) switcher.add(new Option(user));
switcher.value = user;
switcher.onchange = () => {
  location.search = new URLSearchParams({ user: switcher.value });
  switcher.value = user;
};

installShell().then(
  () => document.documentElement.toggleAttribute("data-works-offline", true),
  (error) => console.warn(error),
);
