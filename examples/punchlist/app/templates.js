// The dialog that starts a project as a copy of a template.

import { db } from "./db.js";
import { byId } from "./dom.js";
import { html, render } from "./sync/elements.js";

/** `onMade` gets the new project. */
export function offerTemplates(projects, onMade) {
  const dialog = byId("new-project");
  const [form, problem] = ["form", "[role=alert]"].map((selector) => dialog.querySelector(selector));

  db.query.my_templates().subscribe(({ data = [] }) => {
    byId("from-template").hidden = !data.length;
    render(
      form.elements.source,
      data.map(({ value }) => html`<option value="${value.id}">${value.client_name}</option>`),
    );
  });

  byId("from-template").onclick = () => {
    form.reset();
    problem.textContent = "";
    dialog.showModal();
  };

  form.onsubmit = async (event) => {
    if (event.submitter?.formMethod === "dialog") return;
    event.preventDefault();
    const given = Object.fromEntries(Array.from(new FormData(form), ([name, text]) => [name, text.trim()]));
    try {
      if (projects.get().data?.some(({ value }) => value.code === given.code)) {
        throw new Error("Another project has that job code");
      }
      await db.history.batch(`Start ${given.code}`, () => db.fork.new_project({ ...given, is_template: false }));
      dialog.close();
      onMade(given);
    } catch (error) {
      problem.textContent = `${error.message}.`;
    }
  };
}
