// The fields that a project defines for its items: as chips in the list, and as controls beside it.

import { db } from "./db.js";
import { byId } from "./dom.js";
import { html } from "./sync/elements.js";

const bag = db.properties.items;
let [project, definitions, cells, edited] = [undefined, undefined, new Map(), undefined];

const optionsOf = ({ included }) => included.items_options.map(({ value }) => value).sort(bySortKey);
const bySortKey = (a, b) => (a.sort_key < b.sort_key ? -1 : 1);
const cellOf = (item, property) => cells.get(item)?.[property.id]?.value;

/** Calls `onChange` as definitions or values change, until the returned function is called. */
export function followFields(project_id, onChange) {
  [project, definitions, cells] = [project_id, bag.definitions(project_id), new Map()];
  let stopValues;
  const stopDefinitions = definitions.subscribe(({ data = [] }) => {
    stopValues?.();
    stopValues = bag.values(data.map(({ value }) => value)).subscribe((values) => {
      // The values that are known stay on show while those of a new field load.
      cells = values.data ?? cells;
      onChange();
      editFields(edited);
    });
  });
  return () => {
    stopDefinitions();
    stopValues();
  };
}

export function chipsOf(item) {
  const chips = (definitions?.get().data ?? []).flatMap((entry) => {
    const value = cellOf(item, entry.value);
    return value === undefined ? [] : html`<span>${entry.value.name}: ${textOf(value, entry)}</span>`;
  });
  return chips.length > 0 && html`<p class="chips">${chips}</p>`;
}

function textOf(value, entry) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (!entry.value.type.endsWith("select")) return value;
  const chosen = optionsOf(entry).filter(({ id }) => [value].flat().includes(id));
  return chosen.map(({ label }) => label).join(", ");
}

/** Shows the controls for one item. */
export function editFields(item) {
  edited = item;
  if (!item) return;
  const change = (property, write) => db.history.batch(`Set ${property.name}`, write);
  byId("fields").show(db, definitions, {
    words: { empty: "" },
    // With the item in the key, a draft stays with the item that it was typed for.
    key: ({ id }) => `${item} ${id}`,
    row: (property, entry) => html`
      <div class="field">
        ${controlOf(property, cellOf(item, property), optionsOf(entry))}
        <button type="button" name="remove" aria-label="Remove the field ${property.name}">×</button>
      </div>`,
    on: {
      value: (property, text) => change(property, () => bag.set(item, property, text || null)),
      tick: (property, _, { checked }) => change(property, () => bag.set(item, property, checked || null)),
      choice: (property, id, { checked }) =>
        change(property, () => bag.choose(item, property, { [checked ? "add" : "remove"]: [id] })),
      remove: (property) => db.history.batch(`Remove the field ${property.name}`, () => bag.archive(property)),
    },
  });
}

function controlOf({ name, type }, value, options) {
  if (type === "boolean") return html`<label><input type="checkbox" name="tick" ${value && "checked"}> ${name}</label>`;
  if (type === "multi_select") {
    const choice = ({ id, label }) => html`
      <label><input type="checkbox" name="choice" value="${id}" ${value?.includes(id) && "checked"}> ${label}</label>`;
    return html`<fieldset><legend>${name}</legend>${options.map(choice)}</fieldset>`;
  }
  if (type === "select") {
    const choice = ({ id, label }) => html`<option value="${id}" ${id === value && "selected"}>${label}</option>`;
    return html`<label>${name} <select name="value"><option value="">None</option>${options.map(choice)}</select></label>`;
  }
  return html`<label>${name} <input type="${type}" step="any" name="value" value="${value ?? ""}"></label>`;
}

byId("add-field").onsubmit = (event) => {
  event.preventDefault();
  const { name, type, choices } = Object.fromEntries(new FormData(event.target));
  db.history.batch(`Add the field ${name}`, () => {
    const property = bag.define(project, { name, type });
    const labels = type.endsWith("select") ? choices.split(",").map((label) => label.trim()) : [];
    for (const label of labels.filter(Boolean)) bag.addOption(property, label);
  });
  event.target.reset();
};
