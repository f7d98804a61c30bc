// The controls that set one item's fields.

import { db } from "./db.js";
import { byId } from "./dom.js";
import { editField } from "./field-editor.js";
import { fieldOf, textOf } from "./fields.js";
import { html } from "./sync/elements.js";

const bag = db.properties.items;

export function showValues(fields, item) {
  const valueIn = ({ id }) => fields.cellsOf(item.id)?.[id]?.value;

  function set(field, value) {
    const what = `${field.name} of “${item.title}”`;
    const label = value ? `Set ${what} to “${textOf(field, value)}”` : `Clear ${what}`;
    db.history.batch(label, () => bag.set(item.id, field, value || null));
  }

  function choose(field, how, ids) {
    const label = `${how === "add" ? "Tick" : "Untick"} “${textOf(field, ids)}” in ${field.name} of “${item.title}”`;
    db.history.batch(label, () => bag.choose(item.id, field, { [how]: ids }));
  }

  byId("fields").show(db, fields.definitions, {
    words: { empty: "" },
    // With the item in the key, a draft stays with the item that it was typed for.
    key: ({ id }) => `${item.id} ${id}`,
    row: (field, entry) => html`
      <div class="field">
        ${controlOf(fieldOf(entry), valueIn(field))}
        <button type="button" name="clear" aria-label="Clear ${field.name}" aria-disabled="${!valueIn(field)}">×</button>
        <button type="button" name="edit" aria-label="Edit the field ${field.name}">Edit</button>
      </div>`,
    on: {
      value: (_, text, _control, entry) => set(fieldOf(entry), text.trim()),
      tick: (field, _, { checked }) => set(field, checked),
      choice: (_, id, { checked }, entry) => choose(fieldOf(entry), checked ? "add" : "remove", [id]),
      clear(field, _, _button, entry) {
        const value = valueIn(field);
        if (Array.isArray(value)) choose(fieldOf(entry), "remove", value);
        else if (value) set(field, null);
      },
      edit: (_, _value, _button, entry) => editField(fieldOf(entry)),
    },
  });
}

function controlOf({ name, type, choices }, value) {
  if (type === "boolean") return html`<label><input type="checkbox" name="tick" ${value && "checked"}> ${name}</label>`;
  if (type === "multi_select") {
    const choice = ({ id, label }) => html`
      <label><input type="checkbox" name="choice" value="${id}" ${value?.includes(id) && "checked"}> ${label}</label>`;
    return html`<fieldset><legend>${name}</legend>${choices.map(choice)}</fieldset>`;
  }
  if (type === "select") {
    const choice = ({ id, label }) => html`<option value="${id}" ${id === value && "selected"}>${label}</option>`;
    return html`<label>${name} <select name="value"><option value="">None</option>${choices.map(choice)}</select></label>`;
  }
  return html`<label>${name} <input type="${type}" step="any" name="value" value="${value ?? ""}"></label>`;
}
