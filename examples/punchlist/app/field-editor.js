// Adding a field to a project, changing its name and its choices, removing it, and bringing it back.

import { db } from "./db.js";
import { byId } from "./dom.js";
import { fieldOf } from "./fields.js";
import { checkName, complain, onSubmit, openDialog, tidy } from "./forms.js";
import { staying } from "./outline.js";
import { html, render } from "./sync/elements.js";

const bag = db.properties.items;
const [adder, dialog] = [byId("add-field"), byId("field-editor")];
let [fields, removed] = [];

const hasChoices = (type) => type.endsWith("select");
const labelsIn = (text) => text.split(",").map(tidy).filter(Boolean);

/** Works on this project's fields, until the returned function is called. */
export function followDefinitions(project_id, current) {
  [fields, removed] = [current, db.query.removed_fields({ project_id })];
  adder.reset();
  onSubmit(adder, ({ name, type, choices }) => {
    const labels = hasChoices(type) ? labelsIn(choices) : [];
    check({ name, type }, labels);
    db.history.batch(`Add the field ${name}`, () => {
      const field = bag.define(project_id, { name, type });
      for (const label of labels) bag.addOption(field, label);
    });
    adder.reset();
  });
  byId("removed").show(db, removed, {
    label: "Removed fields",
    row: ({ name }) => html`
      <div class="trashed">
        <span>${name}</span>
        <button type="button" name="restore" aria-label="Restore the field ${name}">Restore</button>
      </div>`,
    on: { restore },
  });
  return removed.subscribe(({ data = [] }) => {
    byId("removed-fields").hidden = !data.length;
  });
}

/** Also a removed field, which an item's history may name. */
export function fieldWith(id) {
  return [...fields.all(), ...staying(removed.get().data ?? []).map(fieldOf)].find((field) => field.id === id);
}

export function editField(field) {
  const choice = ({ id, label }) => html`<input name="${id}" value="${label}" aria-label="Choice: ${label}">`;
  render(byId("old-choices"), html`${field.choices.map(choice)}`);
  byId("all-choices").hidden = !hasChoices(field.type);

  onSubmit(dialog.querySelector("form"), ({ name, choices, ...labels }) => {
    const added = labelsIn(choices);
    check({ ...field, name }, [...Object.values(labels).filter(Boolean), ...added]);
    db.history.batch(`Edit the field ${name}`, () => {
      if (name !== field.name) bag.rename(field, name);
      for (const { id, label } of field.choices) {
        if (!labels[id]) bag.archiveOption(field, id);
        else if (labels[id] !== label) bag.renameOption(field, id, labels[id]);
      }
      for (const label of added) bag.addOption(field, label);
    });
  });
  byId("remove-field").onclick = () => {
    if (!confirm(`Remove ${field.name} from every item in this project? You can restore it, with its values.`)) return;
    dialog.close();
    db.history.batch(`Remove the field ${field.name}`, () => bag.archive(field));
  };
  openDialog(dialog, { name: field.name });
}

function restore(field) {
  try {
    checkName("field name", field.name, namesBesides(field.id));
    db.history.batch(`Restore the field ${field.name}`, () => bag.restore(field));
    complain(byId("removed-fields"));
  } catch (error) {
    complain(byId("removed-fields"), error);
  }
}

function check({ id, name, type }, labels) {
  checkName("field name", name, namesBesides(id));
  if (hasChoices(type) && !labels.length) throw new Error("Enter at least one choice.");
  for (const [at, label] of labels.entries()) checkName("choice", label, labels.slice(0, at));
}

function namesBesides(id) {
  return fields.all().flatMap((field) => (field.id === id ? [] : field.name));
}
