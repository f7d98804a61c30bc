// The dialog that renames a project, and corrects a job code that Postgres has refused.

import { db } from "./db.js";
import { byId } from "./dom.js";
import { checkName, onSubmit, openDialog } from "./forms.js";
import { rowOf } from "./outline.js";
import { codesBesides } from "./projects.js";

const dialog = byId("settings");

export function offerSettings(entry) {
  const project = rowOf(entry);
  const isCodeTaken = entry.failure?.constraint === "projects_code_key";
  byId("code-taken").hidden = !isCodeTaken;
  byId("code-taken").firstElementChild.textContent = isCodeTaken
    ? `Another project has the job code “${entry.value.code}”. Your work here is kept.`
    : "";
  byId("edit-project").onclick = byId("change-code").onclick = () =>
    openDialog(dialog, { client_name: project.client_name, code: entry.value.code ?? "" });

  onSubmit(dialog.querySelector("form"), ({ client_name, code }) => {
    checkName("client name", client_name);
    checkName("job code", code, codesBesides(project.id));
    for (const { id, name, args } of db.writes.get().failed) {
      if (name === "set_job_code" && args.project_id === project.id) db.writes.dismiss(id);
    }
    if (client_name !== project.client_name) {
      db.history.batch(`Rename “${project.client_name}” to “${client_name}”`, () =>
        db.mutate.rename_project({ project_id: project.id, new_name: client_name }),
      );
    }
    if (code !== project.code) setJobCode({ id: project.id, client_name, code });
  });
}

export function setJobCode({ id, client_name, code }) {
  db.history.batch(`Give “${client_name}” the job code ${code}`, () =>
    db.mutate.set_job_code({ project_id: id, new_code: code }),
  );
}
