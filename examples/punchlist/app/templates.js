// The dialog that starts a project as a copy of a template.

import { db } from "./db.js";
import { byId } from "./dom.js";
import { checkName, onSubmit, openDialog } from "./forms.js";
import { codesBesides, linkTo, templates } from "./projects.js";
import { setJobCode } from "./settings.js";
import { html, render } from "./sync/elements.js";
import { crewWide } from "./undo.js";

const dialog = byId("new-project");
const form = dialog.querySelector("form");

templates.subscribe(({ data = [] }) => {
  byId("from-template").hidden = !data.length;
  render(
    form.elements.source,
    data.map(({ value }) => html`<option value="${value.id}">${value.client_name}</option>`),
  );
});

byId("from-template").onclick = () => openDialog(dialog);

onSubmit(form, async ({ source, client_name, code }) => {
  checkName("client name", client_name);
  checkName("job code", code, codesBesides());
  const id = await crewWide(`Start “${client_name}”`, () =>
    db.fork.new_project({ source, client_name, is_template: false }),
  );
  location.assign(linkTo(id));
  // The code is a write of its own. If another crew turns out to have it, only that write is refused.
  setJobCode({ id, client_name, code });
});
