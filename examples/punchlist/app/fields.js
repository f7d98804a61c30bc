// The fields that a project defines for its items, and their values as text.

import { rowOf, staying } from "./outline.js";
import { html } from "./sync/elements.js";

export class Fields {
  /** The live query of the definitions. */
  definitions;
  #bag;
  #cells = new Map();

  constructor(db, project_id) {
    this.#bag = db.properties.items;
    this.definitions = this.#bag.definitions(project_id);
  }

  /** Calls `onChange` as definitions or values change, until the returned function is called. */
  subscribe(onChange) {
    let stopValues;
    const stopDefinitions = this.definitions.subscribe(({ data = [] }) => {
      stopValues?.();
      stopValues = this.#bag.values(data.map(({ value }) => value)).subscribe((values) => {
        this.#cells = values.data ?? new Map();
        onChange();
      });
    });
    return () => {
      stopDefinitions();
      stopValues();
    };
  }

  all() {
    return staying(this.definitions.get().data ?? []).map(fieldOf);
  }

  /** An item's cells, by the id of their field. */
  cellsOf(item_id) {
    return this.#cells.get(item_id);
  }

  chipsOf(item_id) {
    const cells = this.cellsOf(item_id);
    const chips = (cells ? this.all() : []).flatMap((field) => {
      const text = textOf(field, cells[field.id]?.value);
      return text ? html`<span>${field.name}: ${text}</span>` : [];
    });
    return chips.length > 0 && html`<p class="chips">${chips}</p>`;
  }
}

/** A definition with its `choices`, in order. */
export function fieldOf(entry) {
  const choices = staying(entry.included.items_options).map(rowOf);
  return { ...rowOf(entry), choices: choices.sort((a, b) => (a.sort_key < b.sort_key ? -1 : 1)) };
}

/** It is empty if there is no value. */
export function textOf({ type, choices }, value) {
  if (type === "boolean") return value ? "yes" : "";
  if (!type.endsWith("select")) return value ?? "";
  const chosen = choices.filter(({ id }) => [value].flat().includes(id));
  return chosen.map(({ label }) => label).join(", ");
}
