import { db, user } from "./db.js";
import { byId, fromTemplate, keyedList, setText } from "./dom.js";
import { showProject } from "./project.js";

const projects = db.query.my_projects();

const drawLinks = keyedList(
  byId("projects"),
  () => {
    const element = fromTemplate("project-row");
    const link = element.firstElementChild;
    function draw({ project, isOpen }) {
      link.href = linkTo(project);
      link.ariaCurrent = isOpen ? "page" : null;
      setText(link.querySelector("strong"), project.client_name);
      setText(link.querySelector("small"), project.code);
    }
    return { element, draw };
  },
  ({ project }) => project.id,
);

function linkTo(project) {
  return `#${encodeURIComponent(project.code)}`;
}

function draw() {
  const { data, failure } = projects.get();
  const all = (data ?? []).map(({ value }) => value).sort((a, b) => a.code.localeCompare(b.code));
  const open = all.find((project) => linkTo(project) === location.hash) ?? all[0];
  drawLinks(all.map((project) => ({ project, isOpen: project === open })));
  showProject(open);
  byId("notice").hidden = open !== undefined;
  const waiting = failure ? `Cannot load your projects: ${failure.message}` : "Loading…";
  setText(byId("notice"), data ? "You have no projects yet." : waiting);
}

projects.subscribe(draw);
addEventListener("hashchange", draw);

db.query.my_crews().subscribe(({ data = [] }) => {
  setText(byId("crew"), data.map(({ value }) => value.name).join(", ") || "Projects");
});

const switcher = byId("user");
if (![...switcher.options].some(({ value }) => value === user)) switcher.add(new Option(user));
switcher.value = user;
switcher.onchange = () => {
  location.search = new URLSearchParams({ user: switcher.value });
  switcher.value = user;
};
